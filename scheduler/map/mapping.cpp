#include "scheduler/map/mapping.h"

#include <algorithm>
#include <bit>
#include <map>

#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/tokens.h"
#include "ir/plan/cut.h"
#include "ir/plan/verify.h"
#include "ir/target/region.h"
#include "scheduler/map/catalog.h"
#include "scheduler/map/chip_cuts.h"
#include "scheduler/map/core_kinds.h"
#include "scheduler/map/phase_dealer.h"
#include "scheduler/map/phases.h"
#include "scheduler/map/placement.h"
#include "scheduler/map/select.h"
#include "scheduler/map/stages.h"

namespace pimcc {
namespace {

void check_layer_names(const Graph& graph, const WeightLayers& layers, const CompileOptions& options) {
  std::vector<std::string> names;
  for (const WeightLayer& layer : layers.list) {
    for (const ValueId node : layer.nodes) names.push_back(graph.layers[graph[node].layer]);
  }
  const auto check = [&](const std::string& name) {
    if (std::find(names.begin(), names.end(), name) != names.end()) return;
    fail("the model has no layer with weights named '{}'{}; {} lists the layers", name, did_you_mean(name, names),
         command_ref("inspect"));
  };
  for (const LayerRule& rule : options.layers) {
    if (rule.is_exact) check(rule.pattern);
  }
  if (!options.explain.empty()) check(options.explain);
}

/// `vector_ns` tells layers apart too, by the work that follows them.
std::vector<Family> group_layers(const Graph& graph, const WeightLayers& layers, const std::vector<double>& vector_ns,
                                 const Chip& chip, const CompileOptions& options) {
  std::vector<Family> families;
  std::map<std::pair<std::string, std::vector<int64_t>>, size_t> known;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    const CandidateLimits limits = layer_limits(graph, layer, chip, options);
    std::vector<int64_t> key = layer.signature();
    key.insert(key.end(), {layer.uses, limits.replicas, static_cast<int64_t>(vector_ns[index])});
    key.insert(key.end(), {layer.tail.operations, layer.tail.functions, layer.overlapping_layers});
    const auto [entry, is_new] = known.try_emplace({limits.lowering, key}, families.size());
    if (is_new) families.push_back({.limits = limits});
    families[entry->second].members.push_back(index);
  }
  return families;
}

/// Returns a family that has no candidate, if there is one.
const Family* enumerate(std::vector<Family>& families, int64_t part_crossbars, const WeightLayers& layers,
                        const Chip& chip, const CompileOptions& options, const Recipe& recipe, Catalog& catalog) {
  for (Family& family : families) {
    family.limits.part_crossbars = part_crossbars;
    family.limits.recipe = recipe;
  }
  catalog.fill(families, layers, chip, options);
  const auto empty =
      std::find_if(families.begin(), families.end(), [](const Family& family) { return family.candidates.empty(); });
  return empty == families.end() ? nullptr : &*empty;
}

/// Smaller parts cost time but pack better, and parts of one crossbar always pack.
std::vector<int64_t> part_limits(const Chip& chip) {
  std::vector<int64_t> sizes{chip.crossbar.count};
  while (sizes.back() > 1) sizes.push_back(std::max<int64_t>(1, sizes.back() / guess::kPartShrink));
  return sizes;
}

std::optional<Draft> map_for_latency(const Graph& graph, const WeightLayers& layers,
                                     const std::vector<Family>& families, const Chip& chip,
                                     const CompileOptions& options, const Recipe& recipe) {
  std::vector<double> shares(guess::kCrossbarShares.begin(), guess::kCrossbarShares.end());
  if (chip.chips > 1) shares.insert(shares.begin(), guess::kSeveralChipsShare);
  for (const double share : shares) {
    const auto crossbars = static_cast<int64_t>(share * recipe.crossbar_share * real(chip.cores * chip.crossbar.count));
    const std::optional<Allotment> allotment = select_for_latency(families, crossbars, chip, recipe.estimate);
    if (!allotment) continue;
    Draft draft = make_draft(layers, families, allotment->choices, chip);
    if (chip.chips > 1) assign_chips(draft, graph, layers, chip);
    draft.overlaps_samples = recipe.samples_in_flight > 1;
    draft.loader_factor = recipe.loader_factor;
    if (place_parts(draft, graph, layers, chip, options.uses(Optimization::Placement))) return draft;
  }
  return std::nullopt;
}

/// On a chip of one kind.
Footprint footprint_of(const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  Footprint footprint;
  for (const Family& family : group_layers(graph, layers, std::vector<double>(layers.list.size()), chip, {})) {
    footprint.crossbars += fewest_crossbars(layers.list[family.members[0]], chip) * std::ssize(family.members);
  }
  footprint.cores = std::max<int64_t>(1, ceil_div(footprint.crossbars, chip.crossbar.count));
  footprint.chips = ceil_div(footprint.cores, chip.cores_per_chip());
  return footprint;
}

[[noreturn]] void refuse_size(const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  const Footprint footprint = footprint_of(graph, layers, chip);
  const int64_t available = chip.cores * chip.crossbar.count;
  if (footprint.crossbars <= available) {
    does_not_fit(
        "the model does not fit with the given {}, {} or {}: the chip has {} crossbars, and the model needs {} without "
        "them; ask for fewer replicas or add cores",
        option_ref("lowering"), option_ref("replicas"), option_ref("disable"), available, footprint.crossbars);
  }
  throw ChipTooSmall(fmt::format(
      "the model does not fit: its weights need {} crossbars of {}x{}, and chip '{}' has {} ({} of {}{})",
      footprint.crossbars, chip.crossbar.rows, chip.crossbar.columns, chip.name, available, counted(chip.cores, "core"),
      chip.crossbar.count, chip.chips > 1 ? fmt::format(", on {} chips", chip.chips) : ""));
}

[[noreturn]] void refuse_overrides(const WeightLayer& layer) {
  does_not_fit("layer '{}' has no mapping with the given {} and {}; {} without them lists its candidates", layer.name,
               option_ref("lowering"), option_ref("replicas"), command_ref("compile", "explain"));
}

Draft choose_draft(const Graph& graph, const WeightLayers& layers, std::vector<Family>& families,
                   const std::vector<double>& vector_ns, const Chip& chip, const CompileOptions& options,
                   const Recipe& recipe, Catalog& catalog) {
  if (recipe.working_crossbars > 0) {
    if (const Family* impossible =
            enumerate(families, recipe.working_crossbars, layers, chip, options, recipe, catalog))
      refuse_overrides(layers.list[impossible->members[0]]);
    return map_in_phases(graph, layers, families, chip, options, recipe);
  }
  // Even full crossbars might not hold them; this spares a search the enumeration.
  int64_t weights = 0;
  int64_t weights_per_row = 1;
  for (const WeightLayer& layer : layers.list) {
    if (!layer.shape.depthwise()) weights += layer.shape.weights();
    weights_per_row = std::max(weights_per_row, layer.weights_per_row(chip));
  }
  const bool is_lesser = recipe.region_cores != 0 || recipe.core_crossbars != 0;
  if (is_lesser && weights / chip.crossbar.rows / weights_per_row > chip.cores * chip.crossbar.count) {
    does_not_fit("the weights do not fit a region of {}", counted(chip.cores, "core"));
  }
  for (const int64_t part_crossbars : part_limits(chip)) {
    if (const Family* impossible = enumerate(families, part_crossbars, layers, chip, options, recipe, catalog)) {
      if (part_crossbars < chip.crossbar.count) break;
      refuse_overrides(layers.list[impossible->members[0]]);
    }
    std::optional<Draft> draft;
    if (recipe.staged) draft = map_in_stages(layers, families, vector_ns, chip, recipe.stages);
    if (!draft) draft = map_for_latency(graph, layers, families, chip, options, recipe);
    if (draft) return std::move(*draft);
  }
  refuse_size(graph, layers, chip);
}

/// Each kind of core rewrites its crossbars if it must, or if it can and the recipe asks for it.
Recipe recipe_for(const KindShare& share, const Graph& graph, Recipe recipe) {
  const Crossbar& array = share.chip.crossbar;
  if (!array.rewritable) {
    recipe.working_crossbars = 0;
  } else if (recipe.working_crossbars > 0 || footprint_of(graph, share.layers, share.chip).cores > share.chip.cores) {
    recipe.working_crossbars = array.count;
  }
  return recipe;
}

[[noreturn]] void refuse_share(const KindShare& share, const Graph& graph) {
  const Footprint footprint = footprint_of(graph, share.layers, share.chip);
  does_not_fit(
      "the model does not fit: its layers on '{}' cores need {} crossbars, and those have {}; give that kind a "
      "'core.count' "
      "of {} or make it 'crossbar.rewritable', use {}, or move layers with {}",
      share.chip.kind_name(0), footprint.crossbars, share.chip.crossbar_total(),
      ceil_div(footprint.cores, share.chip.chips), option_ref("chips", footprint.chips),
      option_ref("layer", "NAME core=KIND"));
}

/// Replaces each core that the plan names by `change(core)`.
template <typename Change>
void change_cores(Plan& plan, Change change) {
  for (LayerPlan& layer : plan.layers) std::ranges::transform(layer.cores, layer.cores.begin(), change);
  std::ranges::transform(plan.loaders, plan.loaders.begin(), change);
}

void adopt(Plan& plan, Draft draft, const WeightLayers& layers) {
  plan.layers.clear();
  for (size_t index = 0; index < layers.list.size(); ++index) {
    DraftLayer& layer = draft.layers[index];
    plan.layers.push_back(
        {layers.list[index].name, layer.choice.lowering, std::move(layer.cores), std::move(layer.phases)});
  }
  plan.loaders = std::move(draft.loaders);
}

/// A language model's sequences follow each other through the layers, and one tall box would hold them all up. The
/// estimate sees a layer at a time, and does not know that.
void let_sequences_follow(Plan& plan, const Graph& graph) {
  if (tokens_in_run(graph) < 2 || plan.rewrites() || !plan.uses(Optimization::Pipelining)) return;
  for (LayerPlan& layer : plan.layers) {
    Lowering& lowering = layer.lowering;
    lowering.box[0] = std::min(lowering.box[0], lowering.form.pack[0] * lowering.copies);
  }
}

void record_method(Plan& plan, const CompileOptions& options) {
  plan.scheduler = options.scheduler;
  plan.dcp_window = options.dcp_window;
  plan.disabled = options.disabled;
  plan.states = options.states;
  plan.cache = options.cache;
}

/// An option that only the mapper reads would have no effect on a given plan, so it has to hold there already.
void check_options_hold(const Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip,
                        const CompileOptions& options) {
  using enum Optimization;
  for (const Optimization optimization : {Packing, Kn2row, Replication, Pipelining, Placement, SharedPhases}) {
    if (options.uses(optimization) || !plan.uses(optimization)) continue;
    const std::string option = option_ref("disable", kOptimizationNames[static_cast<size_t>(optimization)]);
    fail("it was made without {}; leave the option out, or export a plan with it", option);
  }
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    const auto& [name, lowering, cores, phases] = plan.layers[index];
    const CandidateLimits limits = layer_limits(graph, layers.list[index], chip, options);
    const std::string form = lowering.on_vector ? lowering.name() : lowering.form.kind();
    if (!limits.lowering.empty() && limits.lowering != form && limits.lowering != lowering.name()) {
      fail("layer '{}': its lowering is {}, but {} asks for {}; leave the option out, or edit the plan", name,
           lowering.name(), option_ref("lowering"), limits.lowering);
    }
    const int64_t replicas = lowering.on_vector ? 0 : lowering.replicas();
    if (limits.replicas != 0 && limits.replicas != replicas) {
      fail("layer '{}': it has {}, but {} asks for {}; leave the option out, or edit the plan", name,
           counted(replicas, "replica"), option_ref("replicas"), limits.replicas);
    }
  }
}

void place_open_parts(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  Draft draft{.loaders = plan.loaders, .overlaps_samples = plan.samples_in_flight > 1};
  int64_t crossbars = 0;
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    const Lowering& lowering = plan.layers[index].lowering;
    draft.layers.push_back({LayerEstimator(layer, chip).estimate(lowering), part_crossbars(layer, lowering, chip),
                            plan.layers[index].cores, plan.layers[index].phases});
    crossbars += draft.layers.back().choice.crossbars;
  }
  const bool is_placed = plan.rewrites() ? deal_open_layers(draft, chip)
                                         : place_parts(draft, graph, layers, chip, plan.uses(Optimization::Placement));
  if (is_placed) return adopt(plan, std::move(draft), layers);
  const auto unplaced = std::find_if(draft.layers.rbegin(), draft.layers.rend(), [](const DraftLayer& layer) {
    return std::ssize(layer.cores) < layer.choice.parts;
  });
  does_not_fit(
      "layer '{}': no core has room left for its parts, and the plan takes {} of the chip's {} crossbars; use fewer "
      "lanes or copies, or smaller parts",
      plan.layers[draft.layers.rend() - unplaced - 1].name, crossbars, chip.cores * chip.crossbar.count);
}

/// `own` is a plan for the share alone. The first share gives the loaders.
void merge_share(Plan& plan, Plan own, const KindShare& share) {
  change_cores(own, [&](int32_t core) { return share.cores[core]; });
  for (size_t index = 0; index < own.layers.size(); ++index)
    plan.layers[share.members[index]] = std::move(own.layers[index]);
  if (plan.loaders.empty()) plan.loaders = std::move(own.loaders);
}

void place_open_parts_by_kind(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  if (chip.kind_count() == 1) return place_open_parts(plan, graph, layers, chip);
  for (const KindShare& share : share_by_kind(layers, chip)) {
    Plan own = plan;
    own.loaders.clear();
    own.layers.clear();
    for (const size_t member : share.members) own.layers.push_back(plan.layers[member]);
    change_cores(own, [&](int32_t core) {
      return static_cast<int32_t>(std::ranges::lower_bound(share.cores, core) - share.cores.begin());
    });
    place_open_parts(own, graph, share.layers, share.chip);
    merge_share(plan, std::move(own), share);
  }
}

void map_share(Mapping& mapping, Shortlists& shortlists, const KindShare& share, const Graph& graph,
               const CompileOptions& options, const Recipe& recipe) {
  const auto& [chip, layers, members, cores] = share;
  const std::vector<double> vector_ns = recipe.staged
                                            ? following_vector_ns(graph, layers, chip, recipe.stages.vector_weight)
                                            : std::vector<double>(layers.list.size());
  std::vector<Family> families = group_layers(graph, layers, vector_ns, chip, options);
  CompileOptions narrowed = options;
  narrowed.disabled |= recipe.avoided;
  Plan own;
  adopt(own, choose_draft(graph, layers, families, vector_ns, chip, narrowed, recipe, *mapping.catalog), layers);
  merge_share(mapping.plan, std::move(own), share);
  for (const Family& family : families) {
    mapping.estimates += family.estimates;
    for (const size_t member : family.members) shortlists[members[member]] = family.candidates;
  }
}

/// The chip that the recipe plans for. Its plans hold on the true one too.
Chip lesser_chip(Chip chip, const Recipe& recipe) {
  if (recipe.core_crossbars > 0) chip.crossbar.count = std::min(chip.crossbar.count, recipe.core_crossbars);
  if (recipe.rob_size > 0) chip.rob_size = std::min(chip.rob_size, recipe.rob_size);
  return chip;
}

}  // namespace

CandidateLimits layer_limits(const Graph& graph, const WeightLayer& layer, const Chip& chip,
                             const CompileOptions& options) {
  CandidateLimits limits{.part_crossbars = chip.parts_of_kind(layer.setup.core_kind).crossbar.count};
  // A pattern that also covers a digital layer is not meant for it.
  LayerRules rules = options.layers;
  if (layer.setup.unit == LayerUnit::Digital) std::erase_if(rules, std::not_fn(&LayerRule::is_exact));
  for (const ValueId node : layer.nodes) {
    const LayerSettings settings = settings_for(rules, graph.layers[graph[node].layer]);
    if (!settings.lowering.empty()) limits.lowering = settings.lowering;
    if (settings.replicas != 0) limits.replicas = settings.replicas;
  }
  return limits;
}

Mapping map_layers(const Graph& graph, const Chip& whole_chip, const CompileOptions& options, const Recipe& recipe,
                   std::shared_ptr<Catalog> catalog) {
  const CoreRegion region(whole_chip, recipe.region_cores);
  const Chip chip = lesser_chip(region.chip(), recipe);
  const WeightLayers layers = find_weight_layers(graph, chip);
  check_layer_names(graph, layers, options);
  Mapping mapping{{.region_cores = recipe.region_cores,
                   .buffer_bytes = buffer_budget(chip, recipe),
                   .task_elements = std::max<int64_t>(1, static_cast<int64_t>(recipe.estimate.task_elements)),
                   .window_tasks_per_core = recipe.stages.window_tasks_per_core,
                   .samples_in_flight = recipe.samples_in_flight}};
  mapping.catalog = catalog ? std::move(catalog) : std::make_shared<Catalog>();
  record_method(mapping.plan, options);
  mapping.plan.layers.resize(layers.list.size());
  Shortlists shortlists(layers.list.size());
  for (const KindShare& share : share_by_kind(layers, chip)) {
    const bool is_whole = chip.kind_count() == 1;
    try {
      map_share(mapping, shortlists, share, graph, options, is_whole ? recipe : recipe_for(share, graph, recipe));
    } catch (const ChipTooSmall&) {
      if (is_whole) throw;
      refuse_share(share, graph);
    }
  }
  for (LayerPlan& layer : mapping.plan.layers) {
    Pacing& pacing = layer.lowering.pacing;
    if (recipe.batches_mvmuls) pacing.batch = std::max(pacing.batch, pacing.lag);
  }
  mapping.plan.staged = recipe.staged && !mapping.plan.rewrites();
  mapping.plan.refine_placement = mapping.plan.can_refine_placement() && options.uses(Optimization::Placement);
  mapping.recipe = recipe;
  change_cores(mapping.plan, [&](int32_t place) { return region.cores()[place]; });
  mapping.shortlists = std::make_shared<const Shortlists>(std::move(shortlists));
  let_sequences_follow(mapping.plan, graph);
  return mapping;
}

std::optional<Plan> sketch_plan(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  const WeightLayers layers = find_weight_layers(graph, chip);
  std::vector<Family> families = group_layers(graph, layers, std::vector<double>(layers.list.size()), chip, options);
  Catalog catalog;
  if (enumerate(families, chip.crossbar.count, layers, chip, options, {}, catalog) != nullptr) return std::nullopt;
  const std::optional<Allotment> allotment = select_for_latency(families, chip.cores * chip.crossbar.count, chip, {});
  if (!allotment) return std::nullopt;
  Plan plan{.buffer_bytes = buffer_budget(chip)};
  adopt(plan, make_draft(layers, families, allotment->choices, chip), layers);
  return plan;
}

void fill_plan(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  verify_plan(plan, layers, chip);
  const auto is_open = [](const LayerPlan& layer) { return layer.cores.empty() && !layer.lowering.on_vector; };
  if (!plan.loaders.empty() && std::none_of(plan.layers.begin(), plan.layers.end(), is_open)) return;
  // Open parts go into the region, unless the plan has left it already.
  const CoreRegion region(chip, plan.region_cores);
  Plan inside = plan;
  bool has_left = false;
  change_cores(inside, [&](int32_t core) {
    has_left = has_left || region.place_of(core) == CoreRegion::kOutside;
    return region.place_of(core);
  });
  if (has_left) return place_open_parts_by_kind(plan, graph, layers, chip);
  place_open_parts_by_kind(inside, graph, layers, region.chip());
  change_cores(inside, [&](int32_t place) { return region.cores()[place]; });
  plan = std::move(inside);
}

Plan complete_plan(Plan plan, const Graph& graph, const Chip& chip, const CompileOptions& options) {
  const WeightLayers layers = find_weight_layers(graph, chip);
  check_layer_names(graph, layers, options);
  try {
    order_layers(plan, layers);
    list_nodes(plan, graph);
    fill_plan(plan, graph, layers, chip);
    check_options_hold(plan, graph, layers, chip, options);
    record_method(plan, options);
  } catch (const UserError& error) {
    fail("the plan is refused: {}", error.what());
  }
  return plan;
}

Footprint smallest_footprint(const Graph& graph, const Chip& chip) {
  Footprint footprint;
  for (const KindShare& share : share_by_kind(find_weight_layers(graph, chip), chip)) {
    const Footprint own = footprint_of(graph, share.layers, share.chip);
    footprint.crossbars += own.crossbars;
    // The kind that is shortest of cores decides, and the others grow with it.
    footprint.cores = std::max(footprint.cores, ceil_div(own.cores * chip.cores, share.chip.cores));
    footprint.chips = std::max(footprint.chips, own.chips);
  }
  return footprint;
}

std::vector<int64_t> working_sizes(int64_t footprint_crossbars, const Chip& chip) {
  const int64_t count = chip.crossbar.count;
  std::vector<int64_t> sizes{count};
  if (chip.kind_count() > 1 || footprint_crossbars > guess::kNearChipSize * chip.cores * count) return sizes;
  // Powers of two, so that a chip with more crossbars tries what one with fewer did, and keeps more for good.
  for (auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(count) / 2); size > 0; size /= 2) sizes.push_back(size);
  sizes.resize(std::min(sizes.size(), guess::kWorkingSizesTried));
  return sizes;
}

}  // namespace pimcc
