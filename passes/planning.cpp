#include "passes/planning.h"

#include "ir/chip/chip_file.h"
#include "ir/support/limits.h"
#include "ir/support/wording.h"
#include "passes/tiling/program_size.h"

namespace pimcc {
namespace {

/// Throws the refusal that the larger chip would meet, as far as that is known without compiling.
void try_chip(const Graph& graph, const Chip& larger, const CompileOptions& options) {
  const std::optional<Plan> plan = sketch_plan(graph, larger, options);
  if (!plan) {
    fail("the given {}, {} or {} would need more; leave them out", option_ref("lowering"), option_ref("replicas"),
         option_ref("disable"));
  }
  check_program_size(graph, find_weight_layers(graph, larger), *plan, larger);
}

std::string larger_chip(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  const Footprint footprint = smallest_footprint(graph, chip);
  // A table of the network's latencies has no room for more cores.
  const bool adds_cores = footprint.cores <= limits::kCores && !chip.network.table;
  const int64_t count = adds_cores ? footprint.cores : ceil_div(footprint.crossbars, chip.cores);
  try {
    Chip larger = chip;
    set_chip_key(larger, adds_cores ? "core.count" : "crossbar.count", std::to_string(count));
    try_chip(graph, larger, options);
  } catch (const UserError& error) {
    return fmt::format("{} {} would hold them, but then {}", count, adds_cores ? "cores" : "crossbars in each core",
                       error.what());
  }
  return fmt::format("it fits with {}", option_ref(adds_cores ? "core-count" : "crossbar-count", count));
}

}  // namespace

Mapping map_or_refuse(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  try {
    return map_layers(graph, chip, options);
  } catch (const ChipTooSmall& error) {
    fail("{}; {}", error.what(), larger_chip(graph, chip, options));
  }
}

}  // namespace pimcc
