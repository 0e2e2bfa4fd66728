#include "backend/link/emit.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/parallel.h"
#include "ir/target/fields.h"

namespace pimcc {
namespace {

constexpr uint8_t kCachedRegisters = 28;  // the rest have fixed uses
constexpr uint8_t kIndexRegister = 28;
constexpr uint8_t kRowRegister = 29;
constexpr uint8_t kGlobalLow = 30;
constexpr uint8_t kGlobalHigh = 31;

/// The cached registers from the least to the most recently used, as a ring through one entry that is no register.
class UseOrder {
 public:
  UseOrder() {
    for (uint8_t entry = 0; entry <= kEnds; ++entry) link(entry, entry == kEnds ? 0 : entry + 1);
  }

  uint8_t oldest() const { return newer_[kEnds]; }
  void touch(uint8_t reg) {
    link(older_[reg], newer_[reg]);
    link(older_[kEnds], reg);
    link(reg, kEnds);
  }

 private:
  static constexpr uint8_t kEnds = kCachedRegisters;

  void link(uint8_t older, uint8_t newer) {
    newer_[older] = newer;
    older_[newer] = older;
  }

  std::array<uint8_t, kEnds + 1> older_{};
  std::array<uint8_t, kEnds + 1> newer_{};
};

class Emitter {
 public:
  Emitter(const CoreCode& source, const Program& image, bool reuse_registers, CoreProgram& core)
      : source_(source), chip_(*image.chip), windows_(image.windows), reuse_registers_(reuse_registers), core_(core) {}

  void run() {
    if (source_.ops.empty()) return;
    core_.code.reserve(3 * source_.ops.size());
    core_.begin_layer(source_.ops.front().layer);
    // pimsim-nn starts with widths of 0, so even the default is set.
    set_widths(chip_.precision.activation, chip_.precision.activation);
    for (const Op& op : source_.ops) {
      core_.begin_layer(op.layer);
      set_lag(op.lag);
      if (op.computes()) set_widths(op.in_bits, op.out_bits);
      if (op.code == Opcode::Sld || opcode_info(op.code).follows_window()) set_window(op.window);
      if (opcode_info(op.code).repeats()) set_repeat(op.repeat);
      if (op.code == Opcode::Send && std::exchange(joins_, op.joins) != op.joins)
        core_.code.push_back({.code = Opcode::Sjoin, .a = op.joins ? 1 : 0});
      Instruction instruction = select(op);
      if (op.window != kNoWindow) fit_to_window(instruction, op);
      core_.code.push_back(instruction);
    }
    core_.code.shrink_to_fit();
  }

 private:
  void set_widths(int64_t in_bits, int64_t out_bits) {
    const Instruction wanted{
        .code = Opcode::Setbw, .b = static_cast<int32_t>(in_bits), .c = static_cast<int32_t>(out_bits)};
    if (std::exchange(widths_, wanted) != wanted) core_.code.push_back(wanted);
  }

  void set_lag(int32_t lag) {
    if (std::exchange(lag_, lag) != lag) core_.code.push_back({.code = Opcode::Slag, .a = lag});
  }

  void set_repeat(const Repeat& repeat) {
    if (std::exchange(repeat_, repeat) == repeat) return;
    core_.code.push_back(
        {.code = Opcode::Srepeat, .a = repeat.count, .b = repeat.result, .c = repeat.first, .d = repeat.second});
  }

  void set_window(int32_t id) {
    Instruction wanted{.code = Opcode::Swin};
    if (id != kNoWindow) {
      const RowWindow& window = windows_[id - 1];
      wanted = {.code = Opcode::Swin, .a = window.first, .b = window.sequence, .c = window.count, .d = window.rows};
    }
    if (std::exchange(window_, wanted) != wanted) core_.code.push_back(wanted);
  }

  /// Under a window, an instruction has the size of one row.
  void fit_to_window(Instruction& instruction, const Op& op) {
    const RowWindow& window = windows_[op.window - 1];
    const auto first_row = [&](uint8_t reg, int64_t address, int64_t bytes) {
      const auto stride = static_cast<int32_t>(bytes / window.most_rows());
      core_.code.push_back({.code = Opcode::Srow, .rd = reg, .a = static_cast<int32_t>(address), .c = stride});
      return reg;
    };
    const auto address_of = [&](Ref ref) { return source_.buffers[ref.buffer].operand_address() + ref.offset; };
    (instruction.info().form == Form::VectorRows ? instruction.b : instruction.d) /= window.most_rows();
    if (window.moves == RowWindow::Moves::Result && op.dst.used())
      instruction.rd = first_row(kRowRegister, address_of(op.dst), written_range(op).size());
    if (window.moves == RowWindow::Moves::SecondSource && op.b.used())
      instruction.a = first_row(kRowRegister, address_of(op.b), read_range(op, &Op::b).size());
    if (window.moves != RowWindow::Moves::GlobalAddress || op.code != Opcode::St) return;
    // srow does not carry into the high word, but the instruction's offset does.
    const bool carries = op.address() >> 32 != (op.address() + op.len - 1) >> 32;
    if (carries) std::tie(instruction.b, instruction.c) = std::pair(kOffsetRd, op.len);
    first_row(kGlobalLow, op.address() - instruction.c, op.len);
  }

  void load(uint8_t reg, int32_t value) {
    core_.code.push_back({.code = Opcode::Sldi, .rd = reg, .a = value});
    values_[reg] = value;
  }

  /// A register that holds what `key` stands for. If none does, the least recently used gets it by `setter`.
  uint8_t holding(int64_t key, Instruction setter) {
    auto reg =
        static_cast<uint8_t>(std::find(values_.begin(), values_.begin() + kCachedRegisters, key) - values_.begin());
    if (reg == kCachedRegisters || !reuse_registers_) {
      reg = setter.rd = uses_.oldest();
      core_.code.push_back(setter);
      values_[reg] = key;
    }
    uses_.touch(reg);
    return reg;
  }
  uint8_t holding(int32_t value) { return holding(value, {.code = Opcode::Sldi, .a = value}); }

  uint8_t local(Ref ref) {
    const Buffer& buffer = source_.buffers[ref.buffer];
    const auto address = static_cast<int32_t>(buffer.operand_address() + ref.offset);
    if (buffer.slots <= 1) return holding(address);
    // Each lag sees another slot, so it is part of the key.
    return holding((int64_t{lag_ + 1} << 32) + address,
                   {.code = Opcode::Sring, .a = address, .c = static_cast<int32_t>(buffer.bytes), .d = buffer.slots});
  }

  /// The same, but the instruction's offset stands in for loading a register, if it is still free. pimsim-nn mistreats
  /// most offsets, so this is for chips with loops.
  uint8_t local(Ref ref, const Op& op, int64_t bits, int32_t selector, Instruction& instruction) {
    const Buffer& buffer = source_.buffers[ref.buffer];
    const int64_t address = buffer.operand_address() + ref.offset;
    const bool has_room = has_offset(op.code) && op.code != Opcode::Sld && instruction.b == 0 && op.window == kNoWindow;
    const bool is_held = std::count(values_.begin(), values_.begin() + kCachedRegisters, address) > 0;
    if (!chip_.has_loops() || !reuse_registers_ || !has_room || is_held || buffer.slots > 1 || buffer.is_pipe)
      return local(ref);
    const int64_t width = op.computes() ? bytes_for_bits(bits) : 1;
    const int64_t elements = floor_div(address, width);
    if (elements == 0) return local(ref);
    instruction.b = selector;
    instruction.c = static_cast<int32_t>(elements);
    return holding(static_cast<int32_t>(address - elements * width));
  }

  uint8_t global(int64_t address) {
    const auto high = static_cast<int32_t>(address >> 32);
    if (values_[kGlobalHigh] != high) load(kGlobalHigh, high);
    load(kGlobalLow, static_cast<int32_t>(address));
    return kGlobalLow;
  }

  /// The address of the table row whose index is in global memory. No step has rd equal to rs1, for pimsim-nn's sake.
  uint8_t table_row(const Op& op) {
    core_.code.push_back({.code = Opcode::Sld, .rd = kIndexRegister, .rs1 = global(op.table_row().index_address)});
    core_.code.push_back({.code = Opcode::Smuli, .rd = kRowRegister, .rs1 = kIndexRegister, .a = op.len});
    core_.code.push_back(
        {.code = Opcode::Saddi, .rd = kGlobalLow, .rs1 = kRowRegister, .a = op.table_row().table_address});
    return kGlobalLow;
  }

  /// Emits the register loads that the op needs, and returns its instruction.
  Instruction select(const Op& op) {
    Instruction out{.code = op.code, .d = op.len};
    if (!op.computes() && op.in_bits < kByteBits) out.element_bits = op.in_bits;
    if (op.unit() == Unit::Vector) out.element_bits = op.weight_bits;
    const int32_t source_selector = op.code == Opcode::Send ? kOffsetRd : kOffsetRs1;
    // The results of these take no offset.
    if (op.dst.used())
      out.rd = opcode_info(op.code).has(kReduces) ? local(op.dst) : local(op.dst, op, op.result_bits(), kOffsetRd, out);
    if (op.a.used()) out.rs1 = local(op.a, op, op.in_bits, source_selector, out);
    switch (opcode_info(op.code).form) {
      case Form::MatrixLoop:
        out.b = op.nest;
        [[fallthrough]];
      case Form::Matrix:
        out.a = op.weight_bits;
        out.c = op.matrix().group;
        out.d = 0;
        break;
      case Form::MatrixWrite:
        out.a = op.weight_bits;
        out.b = op.write().first_row;
        out.c = op.group();
        out.d = op.write().rows;
        break;
      case Form::VectorBinary:
        out.a = local(op.b, op, op.in_bits, kOffsetRs2, out);
        break;
      case Form::VectorRows:
        out.a = local(op.b);
        out.b = op.rows();
        out.c = op.code_bits();
        break;
      case Form::VectorWithScalar:
        out.a = holding(opcode_info(op.code).has(kStrided) ? op.stride() : op.value());
        break;
      case Form::ScalarLoad:
        out.code = Opcode::Ld;
        out.rs1 = table_row(op);
        break;
      case Form::Load:
        out.rs1 = global(op.address());
        break;
      case Form::Store:
        out.rd = global(op.address());
        break;
      case Form::Send:
        out.rd = out.rs1;
        [[fallthrough]];
      case Form::Receive:
        out.a = op.message().peer;
        break;
      case Form::Fill:
        out.a = op.value();
        break;
      default:
        break;
    }
    return out;
  }

  const CoreCode& source_;
  const Chip& chip_;
  const std::vector<RowWindow>& windows_;
  bool reuse_registers_;
  CoreProgram& core_;
  Instruction widths_;
  Instruction window_{.code = Opcode::Swin};
  Repeat repeat_;
  bool joins_ = false;
  int32_t lag_ = 0;
  std::array<int64_t, kRegisters> values_{};
  UseOrder uses_;
};

}  // namespace

Program emit_program(const CoreModule& module, bool reuse_registers) {
  if (!module.coalesced) bug("instructions were asked for before buffers had addresses");
  Program program = module.image;
  program.windows.clear();
  parallel_for(std::ssize(module.cores), [&](int64_t core) {
    Emitter(module.cores[core], module.image, reuse_registers, program.cores[core]).run();
  });
  if (program.instruction_count() > limits::kInstructions) {
    does_not_fit("the program has {} instructions, and the limit is {}; use a smaller input or batch",
                 program.instruction_count(), limits::kInstructions);
  }
  return program;
}

}  // namespace pimcc
