// The ways to put one layer on the chip, each with its estimated cost.
#pragma once

#include <string>
#include <vector>

#include "ir/plan/options.h"
#include "scheduler/cost/layer_estimate.h"
#include "scheduler/map/recipe.h"

namespace pimcc {

struct CandidateLimits {
  int64_t part_crossbars = 1;
  std::string lowering;  // empty: any
  int64_t replicas = 0;  // 0: any
  Recipe recipe;
};

/// The mapper's choice of Plan::buffer_bytes.
int64_t buffer_budget(const Chip& chip, const Recipe& recipe = {});

/// The candidates that no other beats in crossbars, span, and delay plus work together. Empty if the limits allow none.
/// `estimates` gains the number of lowerings that were looked at.
std::vector<Candidate> layer_candidates(const WeightLayer& layer, const Chip& chip, const CompileOptions& options,
                                        const CandidateLimits& limits, int64_t* estimates = nullptr);

/// With no replication and whatever the time.
int64_t fewest_crossbars(const WeightLayer& layer, const Chip& chip);

}  // namespace pimcc
