#include "tools/driver/pass_table.h"

#include <chrono>

#include "backend/memory/coalesce_memory.h"
#include "backend/weights/idle_groups.h"
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/macs.h"
#include "ir/graph/verify.h"
#include "ir/plan/verify.h"
#include "passes/channels/insert_channels.h"
#include "passes/graph/passes.h"
#include "passes/lower/tile_graph.h"
#include "passes/pipeline/dead_tasks.h"
#include "passes/pipeline/lags.h"
#include "passes/pipeline/node_cores.h"
#include "passes/pipeline/unmet_wishes.h"
#include "passes/quantise/formats.h"
#include "passes/quantise/layer_settings.h"
#include "passes/quantise/passes.h"
#include "passes/quantise/widths.h"
#include "scheduler/map/core_kinds.h"
#include "scheduler/map/mapping.h"
#include "scheduler/order/schedulers.h"
#include "scheduler/place/refine_placement.h"
#include "scheduler/place/state_blocks.h"
#include "tools/driver/compile_report.h"
#include "tools/driver/planning.h"
#include "tools/driver/trials.h"

namespace pimcc {
namespace {

/// Fusion and a plan hold only for the graph that they were found on.
Graph& graph_to_fuse(Compilation& compilation) {
  auto& graph = std::get<Graph>(compilation.ir);
  for (Node& node : graph.nodes) node.fused_into = kNoValue;
  compilation.first.reset();
  compilation.plan.reset();
  return graph;
}

/// So do formats.
Graph& graph_to_change(Compilation& compilation) {
  Graph& graph = graph_to_fuse(compilation);
  strip_formats(graph, compilation.chip);
  return graph;
}

template <void (*kRewrite)(Graph&)>
void optimise(Compilation& compilation) {
  optimise_keeping_widths(graph_to_change(compilation), compilation.chip, kRewrite);
}

template <void (*kRewrite)(Graph&)>
void legalise(Compilation& compilation) {
  legalise_keeping_widths(graph_to_change(compilation), compilation.chip, kRewrite);
}

void split_rows(Compilation& compilation) {
  const Chip& chip = compilation.chip;
  const int64_t longest_row = buffer_budget(chip) / bytes_for_bits(chip.precision.activation);
  legalise_keeping_widths(graph_to_change(compilation), chip, [&](Graph& graph) { split_gathers(graph, longest_row); });
}

void attention(Compilation& compilation) {
  if (compilation.options.uses(Optimization::RowProducts)) optimise<fuse_attention>(compilation);
}

void digital(Compilation& compilation) {
  LayerRules& rules = compilation.options.layers;
  Graph& graph = graph_to_change(compilation);
  rules = match_layer_rules(std::move(rules), graph);
  if (!has_digital_layers(graph, rules)) return;
  legalise_keeping_widths(graph, compilation.chip, [&](Graph& plain) { expand_digital_layers(plain, rules); });
}

void settings(Compilation& compilation) {
  apply_layer_settings(graph_to_change(compilation), compilation.options.layers, compilation.chip);
}

void core_kinds(Compilation& compilation) {
  choose_core_kinds(graph_to_change(compilation), compilation.options.layers, compilation.chip);
}

void drop_unused(Compilation& compilation) { eliminate_dead_code(graph_to_change(compilation)); }

void experts(Compilation& compilation) {
  Graph& graph = graph_to_change(compilation);
  const MacsByLayer ungated = count_macs(graph);
  const int64_t count = gate_experts(graph);
  MacsByLayer gated = count_macs(graph);
  for (const auto& [layer, macs] : ungated) compilation.macs[layer] -= macs - gated[layer];
  if (count == 0 || !compilation.options.note) return;
  compilation.options.note(
      fmt::format("{} matrices are experts, whose arrays spend energy only when they are chosen; without values, even "
                  "routing is assumed",
                  count));
}

void widths(Compilation& compilation) { assign_widths(std::get<Graph>(compilation.ir), compilation.chip); }

void formats(Compilation& compilation) {
  Graph& graph = graph_to_change(compilation);
  assign_widths(graph, compilation.chip);
  if (compilation.chip.rules.number_formats) assign_formats(graph, compilation.chip);
}

void fuse(Compilation& compilation) {
  if (compilation.options.uses(Optimization::Fusion)) fuse_tails(graph_to_fuse(compilation));
}

void record_macs(const MacsByLayer& by_layer, Program& image) {
  image.macs = total_macs(by_layer);
  for (ProgramLayer& layer : image.layers) {
    if (const auto found = by_layer.find(layer.name); found != by_layer.end()) layer.macs = found->second;
  }
}

void tile(Compilation& compilation) {
  if (!compilation.plan) make_plan(compilation);
  const auto& graph = std::get<Graph>(compilation.ir);
  const CompileOptions& options = compilation.options;
  Plan& plan = *compilation.plan;
  list_nodes(plan, graph);
  choose_state_cores(plan, graph, compilation.layers, compilation.chip);
  report_candidates(compilation);
  TiledGraph tiled = tile_graph(graph, compilation.layers, plan, compilation.chip, options.stores_outputs);
  assign_lags(tiled, plan);
  SpatialModule& spatial = tiled.module;
  assign_node_cores(spatial, plan);
  if (options.plan && options.note) std::ranges::for_each(unmet_wishes(graph, spatial, plan), options.note);
  record_macs(compilation.macs, spatial.image);
  spatial.image.batch = graph.batch;
  compilation.ir = std::move(spatial);
}

void prune(Compilation& compilation) {
  eliminate_dead_tasks(std::get<SpatialModule>(compilation.ir));
  compilation.tasks = {};
}

void place(Compilation& compilation) {
  auto& spatial = std::get<SpatialModule>(compilation.ir);
  if (spatial.placed || spatial.staged || !compilation.options.uses(Optimization::Placement)) return;
  refine_placement(spatial, compilation.tasks.graph(spatial), schedule_peft);
  compilation.tasks.schedule_changed();
  if (compilation.plan) record_placement(*compilation.plan, spatial);
}

void schedule(Compilation& compilation) {
  auto& spatial = std::get<SpatialModule>(compilation.ir);
  schedule_tasks(spatial, compilation.tasks.graph(spatial), compilation.options);
  compilation.tasks.schedule_changed();
}

void channels(Compilation& compilation) {
  const auto& spatial = std::get<SpatialModule>(compilation.ir);
  if (spatial.schedule.empty() && !spatial.tasks.empty())
    fail("insert-channels needs a schedule; run the pass 'schedule' first");
  compilation.ir = insert_channels(spatial, compilation.tasks.bookings(spatial), compilation.options);
  compilation.tasks = {};
}

void drop_groups(Compilation& compilation) { drop_idle_groups(std::get<CoreModule>(compilation.ir)); }

void coalesce(Compilation& compilation) { coalesce_memory(std::get<CoreModule>(compilation.ir), compilation.options); }

// clang-format off
constexpr std::array kPasses = {
    Pass{"fold-constants",      Level::Graph,   Level::Graph,   legalise<fold_constants>,                  "Compute what does not depend on an input"},
    Pass{"split-gathers",       Level::Graph,   Level::Graph,   split_rows,                                "Cut table rows that no buffer holds into pieces"},
    Pass{"cse",                 Level::Graph,   Level::Graph,   optimise<eliminate_common_subexpressions>, "Merge equal nodes"},
    Pass{"fuse-attention",      Level::Graph,   Level::Graph,   attention,                                 "Join the two products and the softmax of attention"},
    Pass{"channels-last",       Level::Graph,   Level::Graph,   optimise<to_channels_last>,                "Sink and cancel transposes, so that a pixel is contiguous"},
    Pass{"constant-division",   Level::Graph,   Level::Graph,   optimise<replace_constant_division>,       "Multiply by the reciprocal of a constant divisor"},
    Pass{"fold-pads",           Level::Graph,   Level::Graph,   optimise<fold_pads>,                       "Fold padding into the window that reads it"},
    Pass{"expand-quantization", Level::Graph,   Level::Graph,   legalise<expand_quantization>,             "Turn quantize and dequantize into arithmetic"},
    Pass{"simplify-levels",     Level::Graph,   Level::Graph,   optimise<simplify_levels>,                 "Keep quantised values as whole numbers between layers"},
    Pass{"fold-scales",         Level::Graph,   Level::Graph,   optimise<fold_scales>,                     "Fold batch norms and other scales into weights"},
    Pass{"digital-layers",      Level::Graph,   Level::Graph,   digital,                                   "Turn the digital layers into dot products"},
    Pass{"cse",                 Level::Graph,   Level::Graph,   optimise<eliminate_common_subexpressions>, "Merge equal nodes"},
    Pass{"dce",                 Level::Graph,   Level::Graph,   drop_unused,                               "Drop what no output needs"},
    Pass{"gate-experts",        Level::Graph,   Level::Graph,   experts,                                   "Give an expert only the inputs that its router chooses"},
    Pass{"core-kinds",          Level::Graph,   Level::Graph,   core_kinds,                                "Choose a kind of core for each layer"},
    Pass{"layer-settings",      Level::Graph,   Level::Graph,   settings,                                  "Give layers the widths of the user's rules and of a quantised model"},
    Pass{"assign-widths",       Level::Graph,   Level::Graph,   widths,                                    "Give every value without a width the chip's"},
    Pass{"assign-formats",      Level::Graph,   Level::Graph,   formats,                                   "Give every value a number format, and add the conversions"},
    Pass{"fuse-tails",          Level::Graph,   Level::Graph,   fuse,                                      "Fuse element-wise nodes into their producer"},
    Pass{"map",                 Level::Graph,   Level::Graph,   make_plan,                                 "Make a plan by estimates, or verify the user's"},
    Pass{"search",              Level::Graph,   Level::Graph,   search_plan,                               "Time other plans, and keep the best"},
    Pass{"tile",                Level::Graph,   Level::Spatial, tile,                                      "Cut the work into tasks, as the plan says"},
    Pass{"dead-tasks",          Level::Spatial, Level::Spatial, prune,                                     "Drop tasks that no output needs"},
    Pass{"place",               Level::Spatial, Level::Spatial, place,                                     "Move parts that exchange much data near each other"},
    Pass{"schedule",            Level::Spatial, Level::Spatial, schedule,                                  "Merge the tasks into one list for each core"},
    Pass{"insert-channels",     Level::Spatial, Level::Core,    channels,                                  "Add sends and receives, from one global order", report_schedule},
    Pass{"idle-groups",         Level::Core,    Level::Core,    drop_groups,                               "Free the crossbars that no product uses"},
    Pass{"coalesce",            Level::Core,    Level::Core,    coalesce,                                  "Give buffers addresses, and spill what does not fit", report_memory_demand},
};
// clang-format on

void verify_any_schedule(Compilation& compilation) {
  const auto* spatial = std::get_if<SpatialModule>(&compilation.ir);
  if (spatial != nullptr && !spatial->schedule.empty()) compilation.tasks.bookings(*spatial);
}

}  // namespace

void verify_result(Compilation& compilation, const Pass& pass) {
  const Module& ir = compilation.ir;
  try {
    if (const auto* graph = std::get_if<Graph>(&ir)) verify_graph(*graph);
    if (const auto* core = std::get_if<CoreModule>(&ir)) verify_core(*core);
    if (const auto* spatial = std::get_if<SpatialModule>(&ir)) verify_spatial(*spatial);
    verify_any_schedule(compilation);
    if (compilation.plan) verify_plan(*compilation.plan, compilation.layers, compilation.chip);
  } catch (const UserError& error) {
    bug("after pass '{}': {}", pass.name, error.what());
  }
}

Level Pass::goal() const { return run == make_plan || run == search_plan ? Level::Spatial : leaves; }

std::span<const Pass> pass_table() { return kPasses; }

const Pass& find_pass(std::string_view name) {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.name == name) return pass;
    names.emplace_back(pass.name);
  }
  fail("there is no pass '{}'{} ({} names them all)", name, did_you_mean(name, names), command_ref("opt", "list"));
}

std::vector<Pass> remaining_passes(const Module& ir, Level last) {
  const auto* spatial = std::get_if<SpatialModule>(&ir);
  const bool scheduled = spatial != nullptr && !spatial->schedule.empty();
  std::vector<Pass> passes;
  for (const Pass& pass : kPasses) {
    const bool done = comes_before(pass.reads, level_of(ir)) || (scheduled && pass.leaves == Level::Spatial);
    if (!done && !comes_before(last, pass.goal())) passes.push_back(pass);
  }
  return passes;
}

std::vector<Pass> mapping_and_lowering_passes(const Module& ir, Level last) {
  std::vector<Pass> passes = remaining_passes(ir, last);
  std::erase_if(passes, [](const Pass& pass) { return pass.goal() == Level::Graph; });
  return passes;
}

std::vector<Pass> lowering_passes(const Module& ir, Level last) {
  std::vector<Pass> passes = remaining_passes(ir, last);
  std::erase_if(passes, [](const Pass& pass) { return pass.leaves == Level::Graph; });
  return passes;
}

void run_passes_unchecked(Compilation& compilation, std::span<const Pass> passes) {
  for (const Pass& pass : passes) pass.run(compilation);
}

void run_passes(Compilation& compilation, std::span<const Pass> passes, const PassObserver& observer) {
  // A parser cannot check the schedule that it reads, and a fault in it is the user's.
  if (!passes.empty()) verify_any_schedule(compilation);
  for (const Pass& pass : passes) {
    if (pass.reads != level_of(compilation.ir)) {
      fail("pass '{}' works on the {} level, but the IR is at the {} level; {} gives the order", pass.name,
           level_name(pass.reads), level_name(level_of(compilation.ir)), command_ref("opt", "list"));
    }
    const auto start = std::chrono::steady_clock::now();
    if (pass.report_input != nullptr) pass.report_input(compilation);
    pass.run(compilation);
    verify_result(compilation, pass);
    if (observer)
      observer(pass, compilation, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

}  // namespace pimcc
