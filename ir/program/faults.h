// The faults of a program that both engines report, in the same words.
#pragma once

#include <vector>

#include "ir/program/operands.h"

namespace pimcc {

constexpr int64_t kFinished = -1;

/// `blocked_at` has each core's send, recv or wait, or kFinished.
[[noreturn]] void fail_deadlock(const Program& program, const std::vector<int64_t>& blocked_at);
[[noreturn]] void fail_message_sizes(const Program& program, int64_t sender, int64_t send, int64_t receiver,
                                     int64_t recv);
[[noreturn]] void fail_local_range(const Program& program, const Chip& chip, int64_t core, int64_t index,
                                   const Operands& operands);

/// Refuses a pipe that the instruction, or the chip, has no stage for, and a loop that its accumulator cannot hold.
void check_stream(const Program& program, const Chip& chip, int64_t core, int64_t index, const ScalarState& state,
                  const Operands& operands);

/// `operands` span all repeats.
inline void check_local_range(const Program& program, const Chip& chip, int64_t core, int64_t index,
                              const Operands& operands) {
  const int64_t bytes = chip.local_memory.bytes;
  if (!operands.first.within(bytes) || !operands.second.within(bytes) || !operands.result.within(bytes)) {
    fail_local_range(program, chip, core, index, operands);
  }
}

}  // namespace pimcc
