#include "tools/driver/planning.h"

#include <bit>

#include "ir/base/limits.h"
#include "ir/base/wording.h"
#include "ir/plan/verify.h"
#include "ir/target/description.h"
#include "passes/graph/passes.h"
#include "passes/lower/program_size.h"
#include "passes/quantise/formats.h"
#include "passes/quantise/widths.h"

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

/// For passes that are run by name, which may have left out the widths and formats, or given them for another chip.
void prepare_for_chip(Graph& graph, const Chip& chip) {
  const bool is_fused = std::ranges::any_of(graph.nodes, [](const Node& node) { return node.fused_into != kNoValue; });
  if (!suits_formats_of(graph, chip)) {
    for (Node& node : graph.nodes) node.fused_into = kNoValue;
    strip_formats(graph, chip);
    assign_widths(graph, chip);
    if (chip.rules.number_formats) assign_formats(graph, chip);
    if (is_fused) fuse_tails(graph);
  }
  assign_widths(graph, chip);
}

FirstMapping map_on_fewest_chips(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  for (const int64_t count : chip_counts(graph, chip)) {
    try {
      if (count < chip.chips) return {map_or_refuse(graph, chip.with_chips(count), options), count};
    } catch (const DoesNotFit&) {
      continue;  // what the user asks for takes more
    }
  }
  return {map_or_refuse(graph, chip, options), chip.chips};
}

}  // namespace

void make_plan(Compilation& compilation) {
  auto& graph = std::get<Graph>(compilation.ir);
  const CompileOptions& options = compilation.options;
  prepare_for_chip(graph, compilation.chip);
  const Chip& chip = compilation.chip = with_needed_chips(graph, compilation.chip);
  compilation.layers = find_weight_layers(graph, chip);
  if (!compilation.bounds) compilation.bounds = model_bounds(graph, chip, options);
  if (options.plan) {
    compilation.plan = complete_plan(*options.plan, graph, chip, options);
    return;
  }
  compilation.first = map_on_fewest_chips(graph, chip, options);
  compilation.plan = on_first_chips(compilation.first->mapping.plan, compilation.first->chips, chip);
  list_nodes(*compilation.plan, graph);
}

std::vector<int64_t> chip_counts(const Graph& graph, const Chip& chip) {
  if (chip.chips == 1) return {1};
  const int64_t fewest = chip.has_rewritable_kind() ? 1 : smallest_footprint(graph, chip).chips;
  std::vector<int64_t> counts{std::min(fewest, chip.chips)};
  // 2, 3, 4, 6, 8, 12 and so on.
  for (uint64_t count = 2; std::cmp_less_equal(count, chip.chips); count += std::bit_floor(count) / 2) {
    if (std::cmp_greater(count, fewest)) counts.push_back(static_cast<int64_t>(count));
  }
  return counts;
}

Plan on_first_chips(Plan plan, int64_t count, const Chip& chip) {
  if (count < chip.chips && plan.region_cores == 0) plan.region_cores = count * chip.cores_per_chip();
  return plan;
}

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
  if (chip.kind_count() == 1 && chip.crossbar.rewritable && smallest_footprint(graph, chip).cores > chip.cores)
    return map_with_rewriting(graph, chip, options);
  try {
    return map_layers(graph, chip, options);
  } catch (const ChipTooSmall& error) {
    does_not_fit("{}; {}. As to a larger chip: {}", error.what(), other_remedies(graph, chip),
                 larger_chip(graph, chip, options));
  } catch (const DoesNotFit&) {
    if (!chip.has_rewritable_kind()) throw;
    return map_with_rewriting(graph, chip, options);  // there is no room for what the user asks
  }
}

}  // namespace pimcc
