// Checks how cores meet, without values and on one thread, so that what it reports never depends on the threads.
#pragma once

#include <vector>

#include "sim/values/survey.h"

namespace pimcc::values {

struct Ordering {
  bool shares_global_memory = false;  // some address is stored by one core and touched by another
  bool has_racing_stores = false;     // which is no error, but the winner must not vary
};

/// Refuses a deadlock, a message whose sizes disagree, a ld of what another chip stored, and a ld and another
/// core's st that nothing orders.
/// In a stream of several `rounds`, the two may be of different samples, and so may two such sts. A core's contacts are
/// those of one round, or of all rounds.
Ordering check_ordering(const Program& program, const Chip& chip,
                        const std::vector<const std::vector<Contact>*>& contacts, int64_t rounds = 1);

}  // namespace pimcc::values
