#include "passes/pass_table.h"

#include <chrono>

#include "ir/graph/verify.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "passes/core/passes.h"
#include "passes/graph/passes.h"
#include "passes/report.h"
#include "passes/spatial/passes.h"
#include "passes/spatial/program_size.h"
#include "scheduler/refine_placement.h"
#include "scheduler/task_graph.h"

namespace pimcc {
namespace {

template <void (*kPass)(Graph&)>
constexpr Pass graph_pass(std::string_view name, std::string_view summary) {
  return {name, Level::Graph, Level::Graph,
          [](Compilation& compilation) {
            auto& graph = std::get<Graph>(compilation.ir);
            // Fusion holds only for the graph that it was found on.
            for (Node& node : graph.nodes) node.fused_into = kNoValue;
            kPass(graph);
          },
          summary};
}

void split_rows(Compilation& compilation) {
  split_gathers(std::get<Graph>(compilation.ir), buffer_elements(compilation.chip));
}

void assign_widths(Compilation& compilation) {
  Graph& graph = std::get<Graph>(compilation.ir);
  for (Node& node : graph.nodes) node.type.bits = static_cast<int32_t>(compilation.chip.precision.activation);
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Conv && node.prim != Prim::Dense) continue;
    graph.nodes[node.operands[1]].type.bits = static_cast<int32_t>(compilation.chip.precision.weight);
  }
}

void fuse(Compilation& compilation) {
  if (compilation.options.uses(Optimization::Fusion)) fuse_tails(std::get<Graph>(compilation.ir));
}

void tile(Compilation& compilation) {
  const Graph graph = std::move(std::get<Graph>(compilation.ir));
  const Mapping mapping = choose_mapping(graph, compilation.chip, compilation.options);
  report_mapping(compilation.report, graph, mapping, compilation.options);
  check_program_size(graph, mapping, compilation.chip);
  compilation.ir = tile_graph(graph, mapping, compilation.chip, compilation.options);
}

void prune(Compilation& compilation) { eliminate_dead_tasks(std::get<SpatialModule>(compilation.ir)); }

void place(Compilation& compilation) {
  auto& spatial = std::get<SpatialModule>(compilation.ir);
  if (compilation.options.uses(Optimization::Placement) && !spatial.staged) refine_placement(spatial);
}

void schedule(Compilation& compilation) {
  schedule_tasks(std::get<SpatialModule>(compilation.ir), compilation.options);
}

void channels(Compilation& compilation) {
  const auto& spatial = std::get<SpatialModule>(compilation.ir);
  if (spatial.schedule.empty() && !spatial.tasks.empty())
    fail("insert-channels needs a schedule; run the pass 'schedule' first");
  report_schedule(compilation.report, spatial);
  const std::vector<Slot> slots = verify_schedule(build_task_graph(spatial), spatial.schedule);
  compilation.ir = insert_channels(spatial, slots, compilation.options);
}

void coalesce(Compilation& compilation) {
  auto& core = std::get<CoreModule>(compilation.ir);
  report_memory_demand(compilation.report, core);
  coalesce_memory(core, compilation.options);
}

// clang-format off
constexpr std::array kPasses = {
    graph_pass<fold_constants>("fold-constants", "Compute what does not depend on an input"),
    Pass{"split-gathers",   Level::Graph,   Level::Graph,   split_rows,    "Cut table rows that no buffer holds into pieces"},
    graph_pass<eliminate_common_subexpressions>("cse", "Merge equal nodes"),
    graph_pass<to_channels_last>("channels-last", "Sink and cancel transposes, so that a pixel is contiguous"),
    graph_pass<replace_constant_division>("constant-division", "Multiply by the reciprocal of a constant divisor"),
    graph_pass<fold_pads>("fold-pads", "Fold padding into the window that reads it"),
    graph_pass<fold_scales>("fold-scales", "Fold batch norms and other scales into weights"),
    graph_pass<expand_quantization>("expand-quantization", "Turn quantize and dequantize into arithmetic"),
    graph_pass<eliminate_common_subexpressions>("cse", "Merge equal nodes"),
    graph_pass<eliminate_dead_code>("dce", "Drop what no output needs"),
    Pass{"assign-widths",   Level::Graph,   Level::Graph,   assign_widths, "Give every value the chip's stored width"},
    Pass{"fuse-tails",      Level::Graph,   Level::Graph,   fuse,          "Fuse element-wise nodes into their producer"},
    Pass{"tile",            Level::Graph,   Level::Spatial, tile,          "Map layers to array groups, and cut the work into tasks"},
    Pass{"dead-tasks",      Level::Spatial, Level::Spatial, prune,         "Drop tasks that no output needs"},
    Pass{"place",           Level::Spatial, Level::Spatial, place,         "Move parts that exchange much data near each other"},
    Pass{"schedule",        Level::Spatial, Level::Spatial, schedule,      "Merge the tasks into one list for each core"},
    Pass{"insert-channels", Level::Spatial, Level::Core,    channels,      "Add sends and receives, from one global order"},
    Pass{"coalesce",        Level::Core,    Level::Core,    coalesce,      "Give buffers addresses, and spill what does not fit"},
};
// clang-format on

void verify_any_schedule(const Module& ir) {
  const auto* spatial = std::get_if<SpatialModule>(&ir);
  if (spatial != nullptr && !spatial->schedule.empty()) verify_schedule(build_task_graph(*spatial), spatial->schedule);
}

/// What a pass leaves is its own work, so a broken rule is a bug.
void verify_result(const Module& ir, const Pass& pass) {
  try {
    if (const auto* graph = std::get_if<Graph>(&ir)) verify_graph(*graph);
    if (const auto* core = std::get_if<CoreModule>(&ir)) verify_core(*core);
    if (const auto* spatial = std::get_if<SpatialModule>(&ir)) verify_spatial(*spatial);
    verify_any_schedule(ir);
  } catch (const UserError& error) {
    bug("after pass '{}': {}", pass.name, error.what());
  }
}

}  // namespace

std::span<const Pass> pass_table() { return kPasses; }

const Pass& find_pass(std::string_view name) {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.name == name) return pass;
    names.emplace_back(pass.name);
  }
  fail("there is no pass '{}'{} (`pimcc opt --list` names them all)", name, did_you_mean(name, names));
}

std::vector<Pass> remaining_passes(const Module& ir, Level last) {
  const auto* spatial = std::get_if<SpatialModule>(&ir);
  const bool scheduled = spatial != nullptr && !spatial->schedule.empty();
  std::vector<Pass> passes;
  for (const Pass& pass : kPasses) {
    if (pass.reads >= level_of(ir) && pass.leaves <= last && !(scheduled && pass.leaves == Level::Spatial))
      passes.push_back(pass);
  }
  return passes;
}

void run_passes(Compilation& compilation, std::span<const Pass> passes, const PassObserver& observer) {
  // A parser cannot check the schedule that it reads, and a fault in it is the user's.
  if (!passes.empty()) verify_any_schedule(compilation.ir);
  for (const Pass& pass : passes) {
    if (pass.reads != level_of(compilation.ir)) {
      fail("pass '{}' works on the {} level, but the IR is at the {} level; `pimcc opt --list` gives the order",
           pass.name, kLevelNames[static_cast<size_t>(pass.reads)], kLevelNames[compilation.ir.index()]);
    }
    const auto start = std::chrono::steady_clock::now();
    pass.run(compilation);
    verify_result(compilation.ir, pass);
    if (observer)
      observer(pass, compilation, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

}  // namespace pimcc
