// The local ranges by which the front end orders instructions, under either set of rules.
#pragma once

#include "ir/program/operands.h"

namespace pimcc::timing {

/// Half open. The default overlaps nothing.
struct Range {
  int64_t begin = INT64_MAX;
  int64_t end = INT64_MIN;

  /// 1 or 0.
  int overlaps(const Range& other) const { return int{begin < other.end} & int{other.begin < end}; }
};

struct Footprint {
  Range first;
  Range second;
  Range written;

  bool conflicts(const Footprint& other, bool write_after_write) const {
    // Counted, without branches: a processor cannot guess which comparison fails.
    return written.overlaps(other.first) + written.overlaps(other.second) + other.written.overlaps(first) +
               other.written.overlaps(second) + write_after_write * written.overlaps(other.written) >
           0;
  }
};

/// A slot's crossbars conflict as memory does. They stand below every address.
inline void add_slots(Footprint& footprint, Range crossbars, bool in_second_set, bool is_written) {
  const int64_t first = INT64_MIN / 2 + (in_second_set ? INT32_MAX : 0);
  footprint.second = {first + crossbars.begin, first + crossbars.end};
  if (is_written) footprint.written = footprint.second;
}

inline Footprint exact_footprint(const Operands& operands) {
  const auto range = [](const Elements& elements) {
    return elements.count == 0 || elements.is_piped() ? Range{} : Range{elements.begin(), elements.end()};
  };
  return {range(operands.first), range(operands.second), range(operands.result)};
}

/// pimsim-nn's ranges include their end, and some instructions get theirs wrong.
inline Footprint pimsim_footprint(const Instruction& instruction, const Operands& operands, const ScalarState& state,
                                  const Chip& chip) {
  const auto from = [](int64_t address, int64_t bytes) { return Range{address, address + bytes + 1}; };
  const auto whole = [&](const Elements& elements) {
    return elements.count == 0 ? Range{} : from(elements.address, elements.bytes());
  };
  const Elements& first = operands.first;
  const Elements& result = operands.result;
  Footprint footprint{whole(first), whole(operands.second), whole(result)};
  switch (instruction.code) {
    case Opcode::Mvmul:
      footprint.first = from(first.address, chip.crossbar.rows * first.width);
      break;
    case Opcode::Lmv:
      return {from(first.address, 0), {}, from(result.address, 0)};
    case Opcode::Lldi:
      return {{}, {}, from(result.address, 1)};
    case Opcode::Vmv:
      return {};
    case Opcode::Ld:
      return {{}, {}, from(ScalarState::offset(instruction, kOffsetRd), instruction.d)};
    case Opcode::St:
      return {from(ScalarState::offset(instruction, kOffsetRs1), instruction.d), {}, {}};
    case Opcode::Send:
      return {from(state.registers[instruction.rs1], instruction.d), {}, {}};
    case Opcode::Vrsu:
    case Opcode::Vrsl:
      footprint.second = from(state.registers[instruction.a], first.bytes());
      break;
    case Opcode::Vvdmul:
    case Opcode::Vrelu:
      footprint.written = from(result.address, instruction.d * bytes_for_bits(state.output_bits));
      break;
    default:
      break;
  }
  return footprint;
}

}  // namespace pimcc::timing
