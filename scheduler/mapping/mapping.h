// The mapper: makes a plan for a graph whose values have their widths, or completes a user's.
#pragma once

#include "scheduler/cost/guesses.h"
#include "scheduler/mapping/candidates.h"

namespace pimcc {

/// The weights need more crossbars than the chip has.
class ChipTooSmall : public UserError {
 public:
  using UserError::UserError;
};

/// Throws a UserError, which may be a ChipTooSmall, if the weights do not fit.
Plan choose_plan(const Graph& graph, const Chip& chip, const CompileOptions& options,
                 const guess::StageGuesses& stages = {});

/// The lowerings that choose_plan() tries first for latency, without their cores. Nothing if they cannot fit.
std::optional<Plan> sketch_plan(const Graph& graph, const Chip& chip, const CompileOptions& options);

/// Verifies a user's plan, also against the options, and chooses the cores that it leaves open.
Plan complete_plan(Plan plan, const Graph& graph, const Chip& chip, const CompileOptions& options);

/// What the options demand of a layer, with parts as large as a core.
CandidateLimits layer_limits(const Graph& graph, const WeightLayer& layer, const Chip& chip,
                             const CompileOptions& options);

/// What the weights need without replication, on chips like `chip` with any number of cores.
struct Footprint {
  int64_t crossbars = 0;
  int64_t cores = 1;
};
Footprint smallest_footprint(const Graph& graph, const Chip& chip);

}  // namespace pimcc
