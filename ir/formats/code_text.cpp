#include "ir/formats/code_text.h"

#include <fmt/format.h>

#include "ir/base/limits.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/manifest.h"
#include "ir/formats/number_fields.h"
#include "ir/formats/setup_text.h"
#include "ir/plan/weights.h"

namespace pimcc {
namespace {

constexpr int64_t kLargestSize = int64_t{1} << 56;
constexpr int64_t kLargestLayer = (1 << 23) - 1;  // that an op's field holds

void print_place(std::string& out, std::string_view keyword, const TensorPlace& place) {
  out += fmt::format("{} {} {} {} at {} strides {}\n", keyword, quote(place.name), dtype_name(place.dtype),
                     print_integers(place.shape), place.address, print_integers(place.strides));
}

TensorPlace parse_place(TextReader& reader) {
  TensorPlace place{reader.quoted()};
  const std::string_view name = reader.word();
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) reader.error("'{}' is not a dtype", name);
  place.dtype = *dtype;
  place.shape = reader.integers();
  reader.expect("at");
  place.address = reader.integer(0, kLargestSize);
  reader.expect("strides");
  place.strides = reader.integers();
  return place;
}

void parse_group(TextReader& reader, Program& image) {
  const auto field = [&](std::string_view name, int64_t lowest) {
    reader.expect(name);
    return read_int32(reader, lowest);
  };
  reader.expect("core");
  std::vector<ArrayGroup>& groups = image.cores[reader.integer(0, std::ssize(image.cores) - 1)].groups;
  ArrayGroup group{field("crossbars", 1), field("rows", 1), field("cols", 1)};
  reader.expect("offset");
  group.offset = reader.integer(0, kLargestSize);
  group.layer = field("layer", kNoLayer);
  group.tile = field("tile", 0);
  group.replica = field("replica", 0);
  if (reader.accept("slot")) group.slot = read_int32(reader, 0);
  group.setup = read_setup(reader);
  groups.push_back(group);
}

void print_state(std::string& out, const Program& image) {
  if (image.context > 0) out += fmt::format("context {} tokens_per_run {}\n", image.context, image.tokens_per_run);
  if (image.sequences > 1) out += fmt::format("sequences {}\n", image.sequences);
  if (image.packed_state_bits != 0) out += fmt::format("packed_state {}\n", image.packed_state_bits);
  if (const auto [address, bytes] = image.global_state; bytes > 0)
    out += fmt::format("global_state {} at {}\n", bytes, address);
  for (size_t core = 0; core < image.cores.size(); ++core) {
    if (const int64_t bytes = image.cores[core].state_bytes; bytes > 0)
      out += fmt::format("state core {} bytes {}\n", core, bytes);
  }
  for (const auto& [first, count, rows, moves, sequence] : image.windows) {
    out += fmt::format("window {} count {} rows {} moves {}", first, count, rows, static_cast<int>(moves));
    out += sequence != 0 ? fmt::format(" sequence {}\n", sequence) : "\n";
  }
}

void parse_state(TextReader& reader, Program& image) {
  const auto field = [&](std::string_view name, int64_t least, int64_t most) {
    reader.expect(name);
    return reader.integer(least, most);
  };
  if (reader.accept("context")) {
    image.context = reader.integer(1, limits::kContext);
    image.tokens_per_run = field("tokens_per_run", 1, image.context);
  }
  if (reader.accept("sequences")) image.sequences = reader.integer(1, limits::kSequences);
  if (reader.accept("packed_state")) image.packed_state_bits = static_cast<int32_t>(reader.integer(1, kByteBits - 1));
  if (reader.accept("global_state")) {
    image.global_state.bytes = reader.integer(1, kLargestSize);
    image.global_state.address = field("at", 0, kLargestSize);
  }
  while (reader.accept("state")) {
    CoreProgram& core = image.cores[field("core", 0, std::ssize(image.cores) - 1)];
    core.state_bytes = field("bytes", 1, INT32_MAX);
  }
  while (reader.accept("window")) {
    RowWindow& window = image.windows.emplace_back(RowWindow{read_int32(reader)});
    window.count = static_cast<int32_t>(field("count", 1, INT32_MAX));
    window.rows = static_cast<int32_t>(field("rows", 1, INT32_MAX));
    window.moves = static_cast<RowWindow::Moves>(field("moves", 0, static_cast<int>(RowWindow::Moves::GlobalAddress)));
    if (reader.accept("sequence")) window.sequence = static_cast<int32_t>(reader.integer(0, image.sequences - 1));
  }
}

/// The text writes the arguments of every format as two numbers, which docs/ir.md explains.
struct ArgsText {
  int32_t imm = 0;
  int64_t wide = 0;
  bool operator==(const ArgsText&) const = default;
};

constexpr int64_t kRowsRadix = 100'000;

struct ArgsToText {
  ArgsText operator()(std::monostate /*none*/) const { return {}; }
  ArgsText operator()(MatrixArgs args) const { return {args.group, args.results}; }
  ArgsText operator()(WriteArgs args) const { return {args.group, args.first_row * kRowsRadix + args.rows}; }
  ArgsText operator()(StrideArgs args) const { return {args.stride}; }
  ArgsText operator()(RowsArgs args) const { return {args.rows, args.code_bits}; }
  ArgsText operator()(ValueArgs args) const { return {args.value}; }
  ArgsText operator()(GlobalArgs args) const { return {0, args.address()}; }
  ArgsText operator()(TableRowArgs args) const { return {args.index_address, args.table_address}; }
  ArgsText operator()(MessageArgs args) const { return {args.peer, args.order}; }
};

struct ArgsFromText {
  ArgsText text;

  int32_t narrowed() const { return static_cast<int32_t>(text.wide); }
  OpArgs operator()(std::monostate none) const { return none; }
  OpArgs operator()(MatrixArgs /*format*/) const { return MatrixArgs{text.imm, narrowed()}; }
  OpArgs operator()(WriteArgs /*format*/) const {
    return WriteArgs{text.imm, static_cast<uint16_t>(text.wide / kRowsRadix),
                     static_cast<uint16_t>(text.wide % kRowsRadix)};
  }
  OpArgs operator()(StrideArgs /*format*/) const { return StrideArgs{text.imm}; }
  OpArgs operator()(RowsArgs /*format*/) const { return RowsArgs{text.imm, narrowed()}; }
  OpArgs operator()(ValueArgs /*format*/) const { return ValueArgs{text.imm}; }
  OpArgs operator()(GlobalArgs /*format*/) const { return GlobalArgs(text.wide); }
  OpArgs operator()(TableRowArgs /*format*/) const { return TableRowArgs{text.imm, narrowed()}; }
  OpArgs operator()(MessageArgs /*format*/) const { return MessageArgs{text.imm, narrowed()}; }
};

int64_t usual_weight_bits(const Op& op, const Chip& chip) {
  return op.unit() == Unit::Matrix ? chip.precision.weight : 0;
}

void print_op(std::string& out, const Op& op, const Chip& chip) {
  auto text = std::back_inserter(out);
  fmt::format_to(text, "  {}", opcode_info(op.code).name);
  for (const auto& [name, ref] : {std::pair("dst", op.dst), std::pair("a", op.a), std::pair("b", op.b)}) {
    if (ref.used()) fmt::format_to(text, " {}=%{}[{}]", name, ref.buffer, ref.offset);
  }
  fmt::format_to(text, " len={}", op.len);
  const ArgsText args = std::visit(ArgsToText{}, op.args);
  if (args.imm != 0) fmt::format_to(text, " imm={}", args.imm);
  if (args.wide != 0) fmt::format_to(text, " wide={}", args.wide);
  if (op.computes() || op.in_bits != kByteBits) fmt::format_to(text, " bits={}:{}", op.in_bits, op.out_bits);
  if (op.weight_bits != usual_weight_bits(op, chip)) fmt::format_to(text, " weight_bits={}", op.weight_bits);
  if (op.layer != kNoLayer) fmt::format_to(text, " layer={}", op.layer);
  if (op.lag != 0) fmt::format_to(text, " lag={}", op.lag);
  if (op.window != kNoWindow) fmt::format_to(text, " window={}", op.window);
  if (op.joins) out += " joins=1";
  if (op.code == Opcode::Mloop) fmt::format_to(text, " nest={}", int32_t{op.nest});
  if (const Repeat& repeat = op.repeat; repeat.count > 1)
    fmt::format_to(text, " repeat={}:{}:{}:{}", repeat.count, repeat.result, repeat.first, repeat.second);
  if (const steps::Pipes pipes = op.pipes; pipes.any())
    fmt::format_to(text, " pipes={:d}:{:d}:{:d}", bool{pipes.result}, bool{pipes.first}, bool{pipes.second});
  out += '\n';
}

Op parse_op(TextReader& reader, const Chip& chip) {
  const std::string_view name = reader.word();
  const std::optional<Opcode> code = parse_opcode(name);
  if (!code) reader.error("'{}' is not an instruction", name);
  const auto has = [&](std::string_view field) {
    if (!reader.accept(field)) return false;
    reader.expect("=");
    return true;
  };
  const auto ref = [&](std::string_view field) {
    if (!has(field)) return Ref{};
    reader.expect("%");
    const BufferId buffer = read_int32(reader, 0);
    reader.expect("[");
    const int32_t offset = read_int32(reader, 0);
    reader.expect("]");
    return Ref{buffer, offset};
  };
  Op op{.code = *code, .dst = ref("dst"), .a = ref("a"), .b = ref("b")};
  if (has("len")) op.len = read_int32(reader);
  ArgsText args;
  if (has("imm")) args.imm = read_int32(reader);
  if (has("wide")) args.wide = reader.integer(0, kLargestSize);
  op.args = std::visit(ArgsFromText{args}, default_args(op.code));
  if (std::visit(ArgsToText{}, op.args) != args)
    reader.error("'{}' cannot take imm={} wide={}", name, args.imm, args.wide);
  if (has("bits")) {
    op.in_bits = static_cast<uint8_t>(reader.integer(1, 32));
    reader.expect(":");
    op.out_bits = static_cast<uint8_t>(reader.integer(1, 32));
  } else if (!op.computes()) {
    op.in_bits = op.out_bits = kByteBits;
  }
  op.weight_bits = static_cast<uint8_t>(has("weight_bits") ? reader.integer(1, 32) : usual_weight_bits(op, chip));
  if (has("layer")) op.layer = static_cast<int32_t>(reader.integer(kNoLayer, kLargestLayer));
  if (has("lag")) op.lag = static_cast<int32_t>(reader.integer(0, limits::kSamplesInFlight - 1));
  if (has("window")) op.window = read_int32(reader, 1);
  const auto next = [&](int64_t least, int64_t most) {
    reader.expect(":");
    return static_cast<int32_t>(reader.integer(least, most));
  };
  if (has("joins")) op.joins = reader.integer(1, 1) != 0;
  if (has("nest")) op.nest = static_cast<int32_t>(reader.integer(0, Op::kMostNests - 1));
  if (has("repeat"))
    op.repeat = {read_int32(reader, 2), next(INT32_MIN, INT32_MAX), next(INT32_MIN, INT32_MAX),
                 next(INT32_MIN, INT32_MAX)};
  if (has("pipes")) {
    op.pipes.result = reader.integer(0, 1) != 0;
    op.pipes.first = next(0, 1) != 0;
    op.pipes.second = next(0, 1) != 0;
  }
  return op;
}

}  // namespace

void print_image(std::string& out, Program image) {
  pack_weights(image);
  out += fmt::format("chip {}\nglobal_bytes {}\n", quote(chip_to_line(*image.chip)), image.global_bytes.value_or(0));
  if (image.macs) out += fmt::format("macs {}\n", *image.macs);
  if (image.batch) out += fmt::format("batch {}\n", *image.batch);
  if (image.overlaps_samples()) out += fmt::format("samples_in_flight {}\n", image.samples_in_flight);
  print_state(out, image);
  for (const ProgramLayer& layer : image.layers) {
    const std::string macs = layer.macs > 0 ? fmt::format(" macs {}", layer.macs) : "";
    out += fmt::format("layer {} {}{}\n", quote(layer.name), quote(layer.op), macs);
  }
  for (const TensorPlace& place : image.inputs) print_place(out, "input", place);
  for (const TensorPlace& place : image.outputs) print_place(out, "output", place);
  for (size_t core = 0; core < image.cores.size(); ++core) {
    for (const ArrayGroup& group : image.cores[core].groups) {
      out += fmt::format("group core {} crossbars {} rows {} cols {} offset {} layer {} tile {} replica {}", core,
                         group.crossbars, group.rows, group.cols, group.offset, group.layer, group.tile, group.replica);
      if (group.is_slot()) out += fmt::format(" slot {}", group.slot);
      print_setup(out, group.setup);
      out += '\n';
    }
  }
  for (const VectorWeights& weights : image.vector_weights) {
    out += fmt::format("vector_weights at {}", weights.address);
    print_fields(out, weights, kVectorWeightsFields);
    print_setup(out, weights.setup);
    out += '\n';
  }
  for (size_t id = 0; id < image.formats.size(); ++id) {
    out += fmt::format("format {}", id);
    print_fields(out, image.formats[id], kNumberFormatFields);
    out += '\n';
  }
  if (!image.nests.empty() || !image.homes.empty())
    out += fmt::format("tables {}\n", quote(nests_and_homes_to_json(image).dump()));
  if (image.weights_missing) out += "weights_missing\n";
  out += "constants ";
  append_floats(out, image.constants.values());
  out += "\nweights ";
  append_floats(out, image.weights.values());
  out += '\n';
}

Program parse_image(TextReader& reader) {
  Program image;
  reader.expect("chip");
  const std::string chip = reader.quoted();
  try {
    image.chip = chip_from_json(with_version_of_holder(Json::parse(chip, "the chip"), reader.version()));
  } catch (const UserError& error) {
    reader.error("{}", error.what());
  }
  image.differential = image.chip->device.differential;
  image.cores.resize(image.chip->cores);
  reader.expect("global_bytes");
  image.global_bytes = reader.integer(0, kLargestSize);
  if (reader.accept("macs")) image.macs = reader.integer(0, INT64_MAX);
  if (reader.accept("batch")) image.batch = reader.integer(1, INT64_MAX);
  if (reader.accept("samples_in_flight")) image.samples_in_flight = reader.integer(1, limits::kSamplesInFlight);
  parse_state(reader, image);
  while (reader.accept("layer")) {
    image.layers.push_back({reader.quoted(), reader.quoted()});
    if (reader.accept("macs")) image.layers.back().macs = reader.integer(0, INT64_MAX);
  }
  while (reader.accept("input")) image.inputs.push_back(parse_place(reader));
  while (reader.accept("output")) image.outputs.push_back(parse_place(reader));
  while (reader.accept("group")) parse_group(reader, image);
  while (reader.accept("vector_weights")) {
    reader.expect("at");
    VectorWeights& weights = image.vector_weights.emplace_back(VectorWeights{reader.integer(0, kLargestSize)});
    read_fields(reader, weights, kVectorWeightsFields);
    weights.setup = read_setup(reader);
  }
  while (reader.accept("format")) {
    reader.integer(std::ssize(image.formats), std::ssize(image.formats));
    read_fields(reader, image.formats.emplace_back(), kNumberFormatFields);
  }
  if (reader.accept("tables")) read_nests_and_homes(Json::parse(reader.quoted(), "the tables"), image);
  image.weights_missing = reader.accept("weights_missing");
  reader.expect("constants");
  image.constants = FloatBuffer(reader.floats());
  reader.expect("weights");
  image.weights = FloatBuffer(reader.floats());
  return image;
}

void print_code(std::string& out, const std::vector<Buffer>& buffers, const std::vector<Op>& ops, const Chip& chip) {
  out += " {\n";
  for (size_t id = 0; id < buffers.size(); ++id) {
    fmt::format_to(std::back_inserter(out), "  %{} bytes {}", id, buffers[id].bytes);
    if (buffers[id].address != kNoAddress) fmt::format_to(std::back_inserter(out), " at {}", buffers[id].address);
    if (buffers[id].is_pipe) out += " pipe";
    if (buffers[id].packed_bits != 0) fmt::format_to(std::back_inserter(out), " packed {}", buffers[id].packed_bits);
    if (buffers[id].is_ring()) fmt::format_to(std::back_inserter(out), " slots {}", buffers[id].slots);
    out += '\n';
  }
  for (const Op& op : ops) print_op(out, op, chip);
  out += "}\n";
}

CoreCode parse_code(TextReader& reader, const Chip& chip) {
  CoreCode code;
  reader.expect("{");
  while (reader.accept("%")) {
    reader.integer(std::ssize(code.buffers), std::ssize(code.buffers));
    reader.expect("bytes");
    const int64_t bytes = read_int32(reader, 1);
    code.add_buffer(bytes, reader.accept("at") ? reader.integer(0, INT32_MAX - bytes) : kNoAddress);
    code.buffers.back().is_pipe = reader.accept("pipe");
    if (reader.accept("packed"))
      code.buffers.back().packed_bits = static_cast<int32_t>(reader.integer(1, kByteBits - 1));
    if (reader.accept("slots"))
      code.buffers.back().slots = static_cast<int32_t>(reader.integer(1, limits::kSamplesInFlight));
  }
  while (!reader.accept("}")) code.ops.push_back(parse_op(reader, chip));
  return code;
}

std::string print_core(const CoreModule& module) {
  std::string out = fmt::format("pimcc core {}\n", newest_version(Format::LoweredText));
  print_image(out, module.image);
  if (module.coalesced) out += "coalesced\n";
  for (size_t core = 0; core < module.cores.size(); ++core) {
    if (module.cores[core].ops.empty()) continue;
    out += fmt::format("core {}", core);
    print_code(out, module.cores[core].buffers, module.cores[core].ops, module.chip());
  }
  return out;
}

CoreModule parse_core(TextReader& reader) {
  CoreModule module{parse_image(reader)};
  module.coalesced = reader.accept("coalesced");
  module.cores.resize(module.image.cores.size());
  for (int64_t core = 0; !reader.at_end(); ++core) {
    reader.expect("core");
    core = reader.integer(core, std::ssize(module.cores) - 1);
    module.cores[core] = parse_code(reader, module.chip());
  }
  return module;
}

}  // namespace pimcc
