// What can be known of a core's program before any value exists: programs have no branches.
#pragma once

#include <vector>

#include "ir/program/operands.h"
#include "ir/program/program.h"

namespace pimcc::values {

constexpr int32_t kLargestBatch = 48;

/// A batch is computed when its first mvmul is reached: the inputs of the others are final by then.
struct BatchedMvmul {
  int32_t instruction = 0;
  int32_t input = 0;  // local address
  int32_t next = -1;  // in the batch, as an index into CoreSurvey::mvmuls
  bool leads = true;
};

/// An instruction that concerns other cores: a message, an event, or an access to the global memory.
struct Contact {
  int32_t instruction = 0;
  int32_t bytes = 0;  // of global memory; 0 for messages and events, and while the address is unknown
  int64_t address = 0;
  int32_t lag = 0;
};

struct CoreSurvey {
  int64_t pipe_addresses = 0;
  int64_t local_bytes = 0;  // the end of the addresses that it touches
  std::vector<BatchedMvmul> mvmuls;
  std::vector<Contact> contacts;
  bool has_windows = false;             // so the survey holds for one position
  bool has_computed_addresses = false;  // they depend on sld
};

/// Refuses addresses outside a memory, values from sld that go anywhere but into global addresses, and those from sring
/// that go there. The contacts are the same in every round.
CoreSurvey survey_core(const Program& program, const Chip& chip, int64_t core, const Round& round = {});

/// The bytes of a ld, st or sld, once they are known to be within the global memory.
Contact global_contact(const Program& program, const Chip& chip, int64_t core, int64_t index, const ScalarState& state,
                       bool computed);

}  // namespace pimcc::values
