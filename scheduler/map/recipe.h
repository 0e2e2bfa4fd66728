// What the mapper is told besides the user's options. No one recipe suits all models, so the search tries several.
#pragma once

#include "ir/plan/switches.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

struct Recipe {
  int64_t region_cores = 0;                            // 0: the whole chip
  int64_t buffer_bytes = guess::kLargestUsefulBuffer;  // at most
  int64_t core_crossbars = 0;                          // the plan is that of a chip with so many in a core; 0: all
  int64_t rob_size = 0;                                // likewise
  double crossbar_share = 1;                           // that may be spent
  double loader_factor = 1;                            // on the usual number of cores that load the inputs
  bool batches_mvmuls = false;                         // whatever the estimate says: see Pacing
  bool keeps_to_loops = true;                          // on a chip that has them, no other lowering is offered
  Optimizations avoided;                               // kinds of lowering, as if the user had switched them off
  guess::Estimate estimate;
  int64_t working_crossbars = 0;  // of each core, that phases take turns at; 0: nothing is rewritten
  int64_t samples_in_flight = 1;
  bool staged = false;
  guess::StageGuesses stages;

  bool operator==(const Recipe&) const = default;
};

}  // namespace pimcc
