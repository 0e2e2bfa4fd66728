// The mapper: makes a plan for a graph whose values have their widths, or completes a user's.
#pragma once

#include "scheduler/cost/guesses.h"
#include "scheduler/map/candidates.h"

namespace pimcc {

/// The weights need more crossbars than the chip has.
class ChipTooSmall : public DoesNotFit {
 public:
  using DoesNotFit::DoesNotFit;
};

/// For each layer with weights, the candidates that its lowering was chosen from.
using Shortlists = std::vector<std::vector<Candidate>>;

class Catalog;  // catalog.h

struct Mapping {
  Plan plan;
  std::shared_ptr<const Shortlists> shortlists;
  int64_t estimates = 0;  // that it took
  Recipe recipe;
  std::shared_ptr<Catalog> catalog;
};

/// Throws DoesNotFit, which may be a ChipTooSmall, if the weights do not fit. The `catalog` of an earlier mapping, for
/// the same graph, chip and options, saves listing candidates again.
Mapping map_layers(const Graph& graph, const Chip& chip, const CompileOptions& options, const Recipe& recipe = {},
                   std::shared_ptr<Catalog> catalog = nullptr);

/// The lowerings that map_layers() tries first for latency, without their cores. Nothing if they cannot fit.
/// The chip has one kind of core.
std::optional<Plan> sketch_plan(const Graph& graph, const Chip& chip, const CompileOptions& options);

/// Verifies a plan, and chooses the cores that it leaves open.
void fill_plan(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip);
/// The same for a user's plan, whose layers may come in any order, and which the options must not contradict.
Plan complete_plan(Plan plan, const Graph& graph, const Chip& chip, const CompileOptions& options);

/// What the options demand of a layer, with parts as large as a core.
CandidateLimits layer_limits(const Graph& graph, const WeightLayer& layer, const Chip& chip,
                             const CompileOptions& options);

/// The sizes worth trying for Recipe::working_crossbars, the most promising first.
std::vector<int64_t> working_sizes(int64_t footprint_crossbars, const Chip& chip);

/// What the weights need without replication, on chips like `chip` with any number of cores, or on any number of those
/// chips.
struct Footprint {
  int64_t crossbars = 0;
  int64_t cores = 1;
  int64_t chips = 1;
};
Footprint smallest_footprint(const Graph& graph, const Chip& chip);

}  // namespace pimcc
