#include "ir/plan/verify.h"

#include <algorithm>
#include <deque>
#include <map>

#include "ir/base/json.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/plan/crossbar_room.h"
#include "ir/plan/cut.h"
#include "ir/target/region.h"

namespace pimcc {
namespace {

constexpr int64_t kLargestBuffer = int64_t{1} << 24;
constexpr int64_t kLargestBox = int64_t{1} << 30;  // bytes; offsets within a buffer have 32 bits
constexpr int64_t kMostOutstanding = int64_t{1} << 20;
constexpr int64_t kMostWritten = int64_t{1} << 22;  // crossbars, for one layer
constexpr double kMostWindowTasks = 1024;
constexpr std::array<std::string_view, 2> kAxisNames = {"height", "width"};

void require_range(std::string_view key, int64_t value, int64_t lowest, int64_t highest, std::string_view limit) {
  if (value < lowest || value > highest) {
    fail("'{}' is {}, but must be from {} to {} ({})", key, value, lowest, highest, limit);
  }
}

void verify_cores(std::string_view key, const std::vector<int32_t>& cores, const Chip& chip) {
  for (const int32_t core : cores) {
    if (core < 0 || core >= chip.cores)
      fail("'{}' names core {}, but the chip has cores 0 to {}", key, core, chip.cores - 1);
  }
}

void verify_box(const WeightLayer& layer, const Lowering& lowering, const Chip& chip) {
  const Extent& out = layer.shape.out;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t side = lowering.box[axis];
    require_range("box", side, 1, out[axis], fmt::format("the output's {}", kAxisNames[axis]));
    if (side != out[axis] && side % lowering.form.pack[axis] != 0) {
      fail("the box's {} is {}, but must be a multiple of the pack ({}) or the whole output ({})", kAxisNames[axis],
           side, lowering.form.pack[axis], out[axis]);
    }
  }
  const int64_t elements = lowering.box[0] * lowering.box[1] * lowering.block_filters;
  const int64_t bytes = elements * layer.bits.box_bytes();
  const int64_t room = std::min(chip.local_memory.bytes, kLargestBox);
  // A memory too small for the smallest buffer is the chip's fault, and is reported as that later.
  if (elements > kSmallestBuffer && bytes > room) {
    fail("a box takes {} bytes, but a core has room for {}; make 'box' or 'block_filters' smaller", bytes, room);
  }
}

void verify_lowering(const WeightLayer& layer, const Lowering& lowering, const Chip& chip, int64_t crossbars) {
  const ConvShape& shape = layer.shape;
  require_range("tile_rows", lowering.tile_rows, 1, chip.crossbar.rows, "a crossbar's rows");
  if (layer.setup.scale_rows % lowering.tile_rows != 0)
    fail("'tile_rows' is {}, but must divide the {} inputs that share a scale", lowering.tile_rows,
         layer.setup.scale_rows);
  require_range("block_filters", lowering.block_filters, 1, shape.filters, "the layer's filters");
  if (legal_block_size(shape, lowering.block_filters) != lowering.block_filters) {
    fail("'block_filters' is {}, but must divide the {} filters of a group, or be a multiple of them",
         lowering.block_filters, shape.group_filters());
  }
  require_range("copies", lowering.copies, 1, chip.crossbar.count, "a core's crossbars");
  for (int axis = 0; axis < 2; ++axis) {
    require_range("lanes", lowering.lanes[axis], 1, crossbars, "the chip's crossbars");
    require_range("pack", lowering.form.pack[axis], 1, kMostPackedPixels, "the limit");
  }
  require_range("pack", lowering.form.packed_pixels(), 1, kMostPackedPixels, "the limit");
  require_range("batch", lowering.pacing.batch, 1, kMostOutstanding, "the limit");
  require_range("lag", lowering.pacing.lag, 0, kMostOutstanding, "the limit");
  verify_box(layer, lowering, chip);
}

/// Before all blocks are cut, which takes time and memory for each part.
void verify_size(const ConvShape& shape, const Lowering& lowering, int64_t crossbars) {
  const int64_t channels = filter_block(shape, lowering.block_filters, 0).channels;
  const int64_t fewest_rows = lowering.form.packed_pixels() * channels;
  if (ceil_div(fewest_rows, lowering.tile_rows) > crossbars) {
    fail("it needs more than the chip's {} crossbars; raise 'tile_rows', or pack less", crossbars);
  }
  const int64_t tiles = std::ssize(cut_tiles(shape, lowering.form, channels, lowering.tile_rows));
  require_range("splits", lowering.splits, 1, tiles, "the tiles of a block");

  // Each part takes a crossbar, except that the last block may have fewer tiles than splits.
  const int64_t full_blocks = ceil_div(shape.filters, lowering.block_filters) - 1;
  const int64_t lanes = checked_mul(lowering.lanes[0], lowering.lanes[1]);
  if (checked_mul(lanes, checked_mul(full_blocks, lowering.splits) + 1) > crossbars) {
    fail("it has more parts than the chip has crossbars ({}); use fewer lanes or splits, or larger blocks", crossbars);
  }
}

/// Takes the crossbars of the layer's parts from the room.
void verify_parts(const WeightLayer& layer, const LayerPlan& planned, const Chip& chip, CrossbarRoom& room) {
  const int32_t kind = layer.setup.core_kind;
  const int64_t count = chip.parts_of_kind(kind).crossbar.count;
  const std::vector<PartCut> lane = cut_lane(layer, planned.lowering, chip);
  for (const PartCut& part : lane) {
    if (part.crossbars > count) {
      fail("a part takes {} crossbars, but a core has {}; use more splits, or fewer copies or block_filters",
           part.crossbars, count);
    }
  }
  if (planned.cores.empty()) return;
  const int64_t lanes = planned.lowering.lane_count();
  if (std::ssize(planned.cores) != lanes * std::ssize(lane)) {
    fail(
        "'cores' has {} entries, but the layer has {} parts ({} in each of {} lanes); list a core for each, or leave "
        "'cores' out to have them placed",
        planned.cores.size(), lanes * std::ssize(lane), lane.size(), lanes);
  }
  if (!planned.phases.empty() && planned.phases.size() != planned.cores.size())
    fail("'phases' has {} entries, but the layer has {} parts", planned.phases.size(), planned.cores.size());
  verify_cores("cores", planned.cores, chip);
  for (size_t part = 0; part < planned.cores.size(); ++part) {
    const int32_t core = planned.cores[part];
    if (chip.kind_of(core) != kind) {
      fail(
          "part {} is on core {}, which is '{}', but the layer is for '{}' cores; move it, or give the layer 'core={}' "
          "with {}",
          part, core, chip.kind_name(chip.kind_of(core)), chip.kind_name(kind), chip.kind_name(chip.kind_of(core)),
          option_ref("layer"));
    }
    const int64_t crossbars = lane[part % lane.size()].crossbars;
    const int64_t free = room.free(core, planned.phase_of(part));
    if (crossbars > free) {
      fail("part {} takes {} crossbars, but core {} has only {} of its {} left; move it, or another part there", part,
           crossbars, core, free, count);
    }
    room.take(core, planned.phase_of(part), crossbars);
  }
}

void verify_layer(const WeightLayer& layer, const LayerPlan& planned, const Chip& chip, CrossbarRoom& room) {
  if (layer.setup.unit == (planned.lowering.on_vector ? LayerUnit::Crossbar : LayerUnit::Digital))
    fail("its lowering is {}, which contradicts its 'unit'", planned.lowering.name());
  if (planned.lowering.on_vector) {
    if (!layer.shape.depthwise())
      fail("only a depthwise layer can run on the vector unit; choose a lowering such as im2col");
    if (!planned.cores.empty() || !planned.phases.empty())
      fail("a layer on the vector unit has no parts; leave 'cores' out");
    return;
  }
  const Chip own = chip.of_kind(layer.setup.core_kind);
  const int64_t crossbars = planned.phases.empty() ? own.crossbar_total() : kMostWritten;
  verify_lowering(layer, planned.lowering, own, crossbars);
  if (!planned.phases.empty() && !own.crossbar.rewritable)
    fail("it has 'phases', but the crossbars cannot be written; give {}", setting_ref("crossbar.rewritable", "true"));
  verify_size(layer.shape, planned.lowering, crossbars);
  verify_parts(layer, planned, chip, room);
}

void verify_node(const NodePlan& node, const Plan& plan, const Chip& chip) try {
  verify_cores("cores", node.cores, chip);
  if (node.lag) require_range("lag", *node.lag, 0, plan.samples_in_flight - 1, "below 'samples_in_flight'");
} catch (const UserError& error) {
  fail("node '{}': {}", node.name, error.what());
}

void verify_settings(const Plan& plan, const Chip& chip) {
  const int64_t largest_buffer = std::clamp(chip.local_memory.bytes / 2, kSmallestBuffer, kLargestBuffer);
  require_range("buffer_bytes", plan.buffer_bytes, kSmallestBuffer, largest_buffer, "half of the local memory");
  if (!(plan.window_tasks_per_core >= 1 / kMostWindowTasks && plan.window_tasks_per_core <= kMostWindowTasks)) {
    fail("'window_tasks_per_core' is {}, but must be from 1/{} to {}", plan.window_tasks_per_core, kMostWindowTasks,
         kMostWindowTasks);
  }
  require_range("task_elements", plan.task_elements, 1, kLargestBuffer, "the limit");
  const CoreRegion region(chip, plan.region_cores);
  if (plan.dcp_window < 0) fail("'dcp_window' is {}, but cannot be negative", plan.dcp_window);
  require_range("samples_in_flight", plan.samples_in_flight, 1, limits::kSamplesInFlight, "the limit");
  if (plan.refine_placement && !plan.can_refine_placement()) {
    fail(
        "with 'staged', 'phases' or 'attends_on_crossbars', the parts stay where they are; set 'refine_placement' to "
        "false");
  }
  if (plan.attends_on_crossbars && !chip.crossbar.rewritable)
    fail("'attends_on_crossbars' needs rewritable crossbars; give {}", setting_ref("crossbar.rewritable", "true"));
  verify_cores("loaders", plan.loaders, chip);
  verify_cores("state_cores", plan.state_cores, chip);
}

}  // namespace

void order_layers(Plan& plan, const WeightLayers& layers) {
  // Names are compared as the plan's file spells them, since JSON cannot hold every byte of a node's name.
  std::map<std::string, std::deque<LayerPlan>> entries;
  std::map<std::string, size_t> wanted;
  std::vector<std::string> names;
  for (const WeightLayer& layer : layers.list) {
    ++wanted[json_quote(layer.name)];
    names.push_back(layer.name);
  }
  for (LayerPlan& entry : plan.layers) {
    const std::string key = json_quote(entry.name);
    if (!wanted.contains(key)) {
      fail("layer '{}': the model has no layer with weights of this name{}", entry.name,
           did_you_mean(entry.name, names));
    }
    entries[key].push_back(std::move(entry));
  }
  plan.layers.clear();
  for (const WeightLayer& layer : layers.list) {
    const std::string key = json_quote(layer.name);
    std::deque<LayerPlan>& named = entries[key];
    if (named.size() != wanted[key]) {
      fail("layer '{}': it is listed {} times instead of {}; give one entry for each of its weight matrices",
           layer.name, named.size(), wanted[key]);
    }
    plan.layers.push_back(std::move(named.front()));
    plan.layers.back().name = layer.name;
    named.pop_front();
    --wanted[key];
  }
}

void list_nodes(Plan& plan, const Graph& graph) {
  std::map<std::string, std::deque<NodePlan>> entries;
  for (NodePlan& entry : plan.nodes) entries[json_quote(entry.name)].push_back(std::move(entry));
  std::vector<bool> has_work(graph.layers.size());
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Constant) has_work[node.layer] = true;
  }
  plan.nodes.clear();
  for (int32_t layer = 0; layer < std::ssize(graph.layers); ++layer) {
    if (!has_work[layer]) continue;
    NodePlan& node = plan.nodes.emplace_back();
    if (std::deque<NodePlan>& named = entries[json_quote(graph.layers[layer])]; !named.empty()) {
      node = std::move(named.front());
      named.pop_front();
    }
    node.name = graph.layers[layer];
    node.layer = layer;
  }
  for (const auto& [key, left] : entries) {
    const auto decided = std::ranges::find_if_not(left, &NodePlan::is_open);
    if (decided == left.end()) continue;
    fail("node '{}': no node of this name is left with work to do{}; {} lists them", decided->name,
         did_you_mean(decided->name, graph.layers), option_ref("export-plan"));
  }
}

void verify_plan(const Plan& plan, const WeightLayers& layers, const Chip& chip) {
  if (plan.layers.size() != layers.list.size()) {
    fail("it has {} layers, but the model has {} with weights", plan.layers.size(), layers.list.size());
  }
  CrossbarRoom room(chip);
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    try {
      verify_layer(layers.list[index], plan.layers[index], chip, room);
    } catch (const UserError& error) {
      fail("layer '{}': {}", layers.list[index].name, error.what());
    }
  }
  verify_settings(plan, chip);
  for (const NodePlan& node : plan.nodes) verify_node(node, plan, chip);
}

}  // namespace pimcc
