#include "ir/code/verify_op.h"

#include "ir/base/error.h"

namespace pimcc {
namespace {

struct Operands {
  bool dst, a, b;
  bool operator==(const Operands&) const = default;
};

Operands operands_of(Form form) {
  switch (form) {
    case Form::VectorBinary:
    case Form::VectorRows:
      return {true, true, true};
    case Form::Matrix:
    case Form::MatrixLoop:
    case Form::VectorUnary:
    case Form::VectorWithScalar:
    case Form::Move:
      return {true, true, false};
    case Form::ScalarLoad:
    case Form::Load:
    case Form::Fill:
    case Form::Receive:
      return {true, false, false};
    case Form::MatrixWrite:
    case Form::Store:
    case Form::Send:
      return {false, true, false};
    default:
      return {false, false, false};
  }
}

bool suits_window(const Op& op, const Program& image) {
  const OpcodeInfo& info = opcode_info(op.code);
  if (op.window < 1 || op.window > std::ssize(image.windows) || !info.follows_window()) return false;
  const RowWindow& window = image.windows[op.window - 1];
  if (window.most_rows() < 1) return false;
  return (info.form == Form::VectorRows ? op.rows() : op.len) % window.most_rows() == 0;
}

bool suits_pipes(const Op& op, const Chip& chip) {
  if (op.pipes.second && !op.b.used()) return false;
  if (op.code == Opcode::Mloop) return !op.pipes.first;
  const std::optional<StageKind> stage = stage_for(op.code);
  return stage && chip.has_stage(*stage);
}

bool suits_nest(const Op& op, const Program& image) {
  if (!image.chip->has_loops() || op.nest >= std::ssize(image.nests)) return false;
  return op.len == image.nests[op.nest].inputs() && op.matrix().results == image.nests[op.nest].results();
}

bool inside(BufferId buffer, ByteRange range, std::span<const Buffer> buffers) {
  return buffer >= 0 && buffer < std::ssize(buffers) && range.begin >= 0 && range.end <= buffers[buffer].bytes;
}

}  // namespace

std::string_view op_fault(const Op& op, std::span<const Buffer> buffers, const std::vector<bool>& written,
                          const Program& image) {
  const Operands wanted = operands_of(opcode_info(op.code).form);
  if (!wanted.dst && !wanted.a) return "the back end alone may use this instruction";
  if (wanted != Operands{op.dst.used(), op.a.used(), op.b.used()}) return "it has the wrong operands";
  if (op.len < 1) return "its length is not positive";
  if (op.args.index() != default_args(op.code).index()) return "it has the arguments of another instruction";
  if (op.layer < kNoLayer || op.layer >= std::ssize(image.layers)) return "its layer does not exist";
  if (op.lag < 0 || op.lag >= image.samples_in_flight) return "its lag is not below the samples in flight";
  if (op.in_bits < 1 || op.in_bits > 32 || op.out_bits < 1 || op.out_bits > 32) {
    return "its widths are not from 1 to 32 bits";
  }
  if (!op.computes() && op.in_bits != op.out_bits) return "a transfer cannot change the width";
  if (op.unit() == Unit::Matrix && (op.weight_bits < 1 || op.weight_bits > 32))
    return "its weights are not from 1 to 32 bits";
  if (op.unit() != Unit::Matrix && op.weight_bits != 0 && !opcode_info(op.code).has(kTakesWeights))
    return "it takes no weights";
  if (opcode_info(op.code).has(kStrided) && std::abs(int64_t{op.stride()}) * op.len > (int64_t{1} << 40)) {
    return "its stride is out of range";
  }
  if (opcode_info(op.code).form == Form::VectorRows && (op.rows() < 1 || int64_t{op.rows()} * op.len > INT32_MAX))
    return "its rows are out of range";
  if (op.code_bits() < 0 || op.code_bits() > 32) return "its codes are not from 1 to 32 bits";
  if (op.repeat.count > 1 && (!image.chip->has_loops() || !opcode_info(op.code).repeats() || op.window != kNoWindow))
    return "it cannot be repeated";
  if (op.pipes.any() && !suits_pipes(op, *image.chip)) return "no stage takes its pipes";
  if (op.code == Opcode::Mloop && !suits_nest(op, image)) return "it does not suit its nest";
  if (op.window != kNoWindow && !suits_window(op, image)) return "it does not suit its window";
  if (wanted.dst && !inside(op.dst.buffer, written_range(op), buffers)) return "it writes outside its buffer";
  for (const OpSource which : kOpSources) {
    const Ref source = op.*which;
    if (source.used() && !inside(source.buffer, read_range(op, which), buffers)) return "it reads outside its buffer";
    if (source.used() && !written[source.buffer]) return "it reads a buffer that nothing wrote";
  }
  const bool global = op.code == Opcode::Ld || op.code == Opcode::St;
  if (global && (op.address() < 0 || op.address() > image.global_bytes.value_or(0) - op.len)) {
    return "it is outside the global memory";
  }
  return {};
}

bool matches_group(const Op& op, int64_t first_group, int64_t core_id, const Program& image) {
  const Chip& chip = *image.chip;
  const CoreProgram& core = image.cores[core_id];
  const int32_t kind = chip.kind_of(core_id);
  const int64_t index = first_group + op.group();
  if (op.code == Opcode::Mloop)
    return chip.has_product_loops(kind) && index >= 0 &&
           index + image.nests[op.nest].groups() <= std::ssize(core.groups);
  if (index < 0 || index >= std::ssize(core.groups)) return false;
  const ArrayGroup& group = core.groups[index];
  const int64_t weights_per_row = chip.weights_per_row(op.weight_bits, chip.device.differential, kind);
  if (op.code == Opcode::Mwrite) {
    const WriteArgs& write = op.write();
    return chip.parts_of_kind(kind).crossbar.rewritable && group.is_slot() &&
           write.first_row + write.rows <= group.rows && op.len == int64_t{write.rows} * group.cols &&
           group.cols <= group.crossbars * weights_per_row;
  }
  return op.len == group.rows && op.matrix().results == group.crossbars * weights_per_row &&
         group.cols <= op.matrix().results;
}

void verify_image(const Program& image) {
  if (!image.chip) fail("the IR names no chip");
  if (std::ssize(image.cores) != image.chip->cores) {
    fail("the IR has {} cores, but its chip has {}", image.cores.size(), image.chip->cores);
  }
  validate(image, *image.chip);
}

}  // namespace pimcc
