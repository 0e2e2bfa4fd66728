// What the mapper is told besides the user's options. No one recipe suits all models, so the search tries several.
#pragma once

#include "ir/plan/switches.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

struct Recipe {
  int64_t region_cores = 0;                            // 0: the whole chip
  int64_t buffer_bytes = guess::kLargestUsefulBuffer;  // at most
  double crossbar_share = 1;                           // that may be spent
  Optimizations avoided;                               // kinds of lowering, as if the user had switched them off
  guess::Estimate estimate;
  int64_t working_crossbars = 0;  // of each core, that phases take turns at; 0: nothing is rewritten
  int64_t samples_in_flight = 1;
  bool staged = false;
  guess::StageGuesses stages;

  bool operator==(const Recipe&) const = default;
};

}  // namespace pimcc
