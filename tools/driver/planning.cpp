#include "tools/driver/planning.h"

#include "ir/base/limits.h"
#include "ir/base/wording.h"
#include "ir/formats/chip_file.h"
#include "passes/lower/program_size.h"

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
  const int64_t count = adds_cores ? ceil_div(footprint.cores, chip.chips) : ceil_div(footprint.crossbars, chip.cores);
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

std::string other_remedies(const Graph& graph, const Chip& chip) {
  const int64_t chips = smallest_footprint(graph, chip).chips;
  std::string rewriting = "rewrite the crossbars with " + setting_ref("crossbar.rewritable", "true");
  if (chips * chip.cores_per_chip() > limits::kCores) return rewriting;
  return fmt::format("use several chips with {}, or {}", option_ref("chips", chips), rewriting);
}

}  // namespace

Chip with_needed_chips(const Graph& graph, const Chip& chip) {
  if (!chip.chips_as_needed) return chip;
  Chip several = chip.with_chips(smallest_footprint(graph, chip).chips);
  validate(several);
  return several;
}

Mapping map_with_rewriting(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  return map_layers(graph, chip, options, {.working_crossbars = chip.crossbar.count});
}

Mapping map_or_refuse(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  if (chip.crossbar.rewritable && smallest_footprint(graph, chip).cores > chip.cores)
    return map_with_rewriting(graph, chip, options);
  try {
    return map_layers(graph, chip, options);
  } catch (const ChipTooSmall& error) {
    fail("{}; {}. As to a larger chip: {}", error.what(), other_remedies(graph, chip),
         larger_chip(graph, chip, options));
  } catch (const UserError&) {
    if (!chip.crossbar.rewritable) throw;
    return map_with_rewriting(graph, chip, options);  // there is no room for what the user asks
  }
}

}  // namespace pimcc
