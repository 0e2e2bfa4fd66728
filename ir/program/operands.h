// A core's scalar state, and the local addresses that an instruction reads and writes. Both engines use it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ir/base/arithmetic.h"
#include "ir/program/program.h"
#include "ir/target/packed_address.h"
#include "ir/target/steps.h"

namespace pimcc {

/// `count` elements of `width` bytes, whose addresses are `step` apart.
struct Elements {
  int64_t address = 0;
  int64_t count = 0;
  int64_t step = 1;
  int64_t width = 1;

  int64_t bytes() const { return count * width; }
  bool is_piped() const { return count > 0 && PipeAddress::is_one(address); }
  bool is_packed() const { return PackedAddress::is_one(address); }
  /// The bytes of the memory in which they lie.
  int64_t begin() const { return is_packed() ? floor_div(bit_of(lowest()), 8) : lowest(); }
  int64_t end() const { return is_packed() ? ceil_div(bit_of(beyond()), 8) : beyond(); }
  bool within(int64_t memory_bytes) const {
    if (count == 0) return true;
    if (is_piped()) return lowest() >= PipeAddress::kFirst && beyond() <= PipeAddress::kFirst + PipeAddress::kCount;
    // The index of a packed element must not run over into its width.
    const bool has_index =
        !is_packed() || PackedAddress::decoded(address).index + beyond() - address < 1 << PackedAddress::kIndexBits;
    return has_index && begin() >= 0 && end() <= memory_bytes;
  }

  Elements moved(int64_t by) const { return {address + by, count, step, width}; }
  /// The addresses that so many repeats span.
  Elements spanned(int64_t repeats, int64_t stride) const {
    if (count == 0) return *this;
    const int64_t reach = (repeats - 1) * stride;
    // Named from its own address, so that it stays of the same kind.
    const int64_t below = address - lowest() - std::min<int64_t>(reach, 0);
    const int64_t above = beyond() - address + std::max<int64_t>(reach, 0);
    return {address - below, below + above};
  }

 private:
  int64_t last() const { return count == 0 ? address : address + (count - 1) * step; }
  int64_t lowest() const { return std::min(address, last()); }
  int64_t beyond() const { return count == 0 ? address : std::max(address, last()) + width; }
  int64_t bit_of(int64_t other) const {
    constexpr int64_t kFarOutside = int64_t{1} << 40;  // keeps the product within 64 bits
    const auto [bits, index] = PackedAddress::decoded(address);
    return (index + std::clamp(other - address, -kFarOutside, kFarOutside)) * bits;
  }
};

/// Those that an instruction lacks are empty.
struct Operands {
  Elements first;
  Elements second;
  Elements result;

  Operands repeated(const Repeat& repeat, int64_t index) const {
    return {first.moved(index * repeat.first), second.moved(index * repeat.second),
            result.moved(index * repeat.result)};
  }
  Operands spanned(const Repeat& repeat) const {
    if (repeat.count == 1) return *this;
    return {first.spanned(repeat.count, repeat.first), second.spanned(repeat.count, repeat.second),
            result.spanned(repeat.count, repeat.result)};
  }
  steps::Pipes pipes() const { return {first.is_piped(), second.is_piped(), result.is_piped()}; }
};

/// One pass through the code, in a stream of so many samples.
struct Round {
  static constexpr int64_t kEndless = INT32_MAX;
  int64_t index = 0;
  int64_t samples = 1;
  Positions position;  // of the run's first token, which windows follow

  /// Counted from the first in which every lag has a sample.
  static Round of_full_pipeline(const Program& program, int64_t index, const Positions& position) {
    return {index + program.samples_in_flight - 1, kEndless, position};
  }
};

class ScalarState {
 public:
  ScalarState(const Program& program, const Chip& chip, int64_t core)
      : chip_(&chip),
        kind_(chip.kind_of(core)),
        groups_(&program.cores[core].groups),
        nests_(&program.nests),
        differential_(program.differential) {}

  void restart(Round round) {
    registers.fill(0);
    input_bits = output_bits = 8;
    round_ = std::move(round);
    repeat_ = {};
    joins = false;
    set_window({});
    set_lag(0);
  }

  Repeat repeat(const Instruction& instruction) const { return instruction.info().repeats() ? repeat_ : Repeat{}; }
  int32_t lag() const { return lag_; }
  /// That the core is working on.
  int64_t sample() const { return round_.index - lag_; }
  /// While the stream has no such sample, only the registers and widths are kept up. An empty window leaves nothing to
  /// do either.
  bool skips(const Instruction& instruction) const {
    if (window_rows_ == 0 && instruction.info().follows_window()) return true;
    return lacks_sample_ && (instruction.info().unit() != Unit::Scalar || instruction.code == Opcode::Sld);
  }

  /// Its `len` or `size` under the window; of a vdots or a vmix, its rows.
  int64_t extent(const Instruction& instruction) const {
    const int64_t own = instruction.info().form == Form::VectorRows ? instruction.b : instruction.d;
    return window_rows_ == 1 || !instruction.info().follows_window() ? own
                                                                     : std::min(own * window_rows_, kBeyondMemory);
  }

  /// Any scalar instruction but sld.
  void execute(const Instruction& instruction) {
    const auto left = static_cast<uint32_t>(registers[instruction.rs1]);
    const auto right = [&] { return static_cast<uint32_t>(registers[instruction.a]); };
    const auto constant = static_cast<uint32_t>(instruction.a);
    const auto set = [&](uint32_t value) { registers[instruction.rd] = static_cast<int32_t>(value); };
    switch (instruction.code) {
      case Opcode::Sldi:
        return set(constant);
      case Opcode::Sadd:
        return set(left + right());
      case Opcode::Ssub:
        return set(left - right());
      case Opcode::Smul:
        return set(left * right());
      case Opcode::Saddi:
        return set(left + constant);
      case Opcode::Smuli:
        return set(left * constant);
      case Opcode::Slag:
        return set_lag(instruction.a);
      case Opcode::Sring: {
        const auto slot = static_cast<uint32_t>(lacks_sample_ ? 0 : sample() % instruction.d);
        return set(constant + slot * static_cast<uint32_t>(instruction.c));
      }
      case Opcode::Srepeat:
        repeat_ = {instruction.a, instruction.b, instruction.c, instruction.d};
        return;
      case Opcode::Sjoin:
        joins = instruction.a != 0;
        return;
      case Opcode::Swin:
        return set_window(instruction);
      case Opcode::Srow:
        return set(constant + static_cast<uint32_t>(window_first_) * static_cast<uint32_t>(instruction.c));
      case Opcode::Setbw:
        input_bits = instruction.b;
        output_bits = instruction.c;
        return;
      default:
        return;
    }
  }

  static int64_t offset(const Instruction& instruction, int32_t selector) {
    return (instruction.b & selector) != 0 && instruction.code != Opcode::Vmv ? instruction.c : 0;
  }

  /// Of ld, st and sld. Addresses that no memory has stay out of range, without overflowing.
  int64_t global_address(const Instruction& instruction) const {
    const bool stores = instruction.code == Opcode::St;
    const int low = stores ? instruction.rd : instruction.rs1;
    const int64_t high = std::clamp(registers[(low + 1) % kRegisters], -(1 << 30), 1 << 30);
    const int64_t base = high * (int64_t{1} << 32) + static_cast<uint32_t>(registers[low]);
    return base +
           (instruction.code == Opcode::Sld ? instruction.c : offset(instruction, stores ? kOffsetRd : kOffsetRs1));
  }

  [[gnu::always_inline]] Operands operands(const Instruction& instruction) const {
    const auto bytes_at = [&](int reg, int32_t selector) {
      return Elements{registers[reg] + offset(instruction, selector), extent(instruction)};
    };
    switch (instruction.info().form) {
      case Form::Matrix:
        return matrix_operands(instruction);
      case Form::MatrixLoop: {
        const LoopNest& nest = (*nests_)[instruction.b];
        const int64_t narrow = bytes_for_bits(input_bits);
        const int64_t wide = bytes_for_bits(output_bits);
        return {{registers[instruction.rs1], nest.inputs(), narrow, narrow},
                {},
                {registers[instruction.rd], nest.results(), wide, wide}};
      }
      case Form::MatrixWrite: {
        const int64_t width = bytes_for_bits(input_bits);
        return {{registers[instruction.rs1], int64_t{instruction.d} * (*groups_)[instruction.c].cols, width, width}};
      }
      case Form::VectorUnary:
      case Form::VectorBinary:
      case Form::VectorWithScalar:
        return vector_operands(instruction);
      case Form::VectorRows:
        return rows_operands(instruction);
      case Form::Load:
      case Form::Fill:
      case Form::Receive:
        return {{}, {}, bytes_at(instruction.rd, kOffsetRd)};
      case Form::Store:
        return {bytes_at(instruction.rs1, kOffsetRs1), {}, {}};
      case Form::Send:
        return {bytes_at(instruction.rd, kOffsetRd), {}, {}};
      case Form::Move:
        return {bytes_at(instruction.rs1, kOffsetRs1), {}, bytes_at(instruction.rd, kOffsetRd)};
      default:
        return {};
    }
  }

  std::array<int32_t, kRegisters> registers{};
  int32_t input_bits = 8;
  int32_t output_bits = 8;
  bool joins = false;  // a send's data travels with that of the next

 private:
  static constexpr int64_t kBeyondMemory = (int64_t{1} << 31) + 1;

  void set_window(const Instruction& swin) {
    const int64_t first = round_.position.of(swin.b) + swin.a;
    window_first_ = std::clamp<int64_t>(first, 0, swin.d);
    window_rows_ = swin.d == 0 ? 1 : std::clamp<int64_t>(first + swin.c, 0, swin.d) - window_first_;
  }

  Operands rows_operands(const Instruction& instruction) const {
    const int64_t narrow = bytes_for_bits(input_bits);
    const int64_t wide = bytes_for_bits(output_bits);
    const int64_t stored = instruction.c != 0 ? bytes_for_bits(instruction.c) : narrow;
    const int64_t rows = extent(instruction);
    const bool dots = instruction.code == Opcode::Vdots;
    return {{registers[instruction.rs1], dots ? instruction.d : rows, narrow, narrow},
            {registers[instruction.a], std::min(rows * instruction.d, kBeyondMemory), stored, stored},
            {registers[instruction.rd], dots ? rows : instruction.d, wide, wide}};
  }

  void set_lag(int32_t lag) {
    lag_ = lag;
    lacks_sample_ = sample() < 0 || sample() >= round_.samples;
  }

  Operands matrix_operands(const Instruction& mvmul) const {
    const ArrayGroup& group = (*groups_)[mvmul.c];
    const int64_t narrow = bytes_for_bits(input_bits);
    const int64_t wide = bytes_for_bits(output_bits);
    return {
        {registers[mvmul.rs1], group.rows > 0 ? group.rows : chip_->parts_of_kind(kind_).crossbar.rows, narrow, narrow},
        {},
        {registers[mvmul.rd], group.crossbars * chip_->weights_per_row(mvmul.a, differential_, kind_), wide, wide}};
  }

  [[gnu::always_inline]] Operands vector_operands(const Instruction& instruction) const {
    constexpr int64_t kLongestStep = int64_t{1} << 31;  // past any local memory; keeps products within 64 bits
    const OpcodeInfo& info = instruction.info();
    const int64_t narrow = bytes_for_bits(input_bits);
    const int64_t wide = info.has(kKeepsWidth) ? narrow : bytes_for_bits(output_bits);
    const auto elements_at = [&](int reg, int32_t selector, int64_t width) {
      return Elements{registers[reg] + offset(instruction, selector) * width, extent(instruction), width, width};
    };
    Operands operands{
        elements_at(instruction.rs1, kOffsetRs1, narrow), {}, elements_at(instruction.rd, kOffsetRd, wide)};
    if (info.form == Form::VectorBinary) operands.second = elements_at(instruction.a, kOffsetRs2, narrow);
    if (info.has(kStrided))
      operands.first.step = std::clamp(registers[instruction.a] * narrow, -kLongestStep, kLongestStep);
    if (info.has(kReduces)) operands.result = {registers[instruction.rd], 1, wide, wide};
    return operands;
  }

  const Chip* chip_;
  int32_t kind_;
  const std::vector<ArrayGroup>* groups_;
  const std::vector<LoopNest>* nests_;
  bool differential_;
  Repeat repeat_;
  Round round_;
  int32_t lag_ = 0;
  bool lacks_sample_ = false;
  int64_t window_first_ = 0;
  int64_t window_rows_ = 1;
};

}  // namespace pimcc
