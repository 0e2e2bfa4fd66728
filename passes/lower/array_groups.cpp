// The parts of the plan, and their array groups. All replicas of a tile name the same matrix.
#include <map>

#include "ir/plan/crossbar_room.h"
#include "ir/plan/weights.h"
#include "passes/lower/lowerings.h"

namespace pimcc {
namespace {

/// Gives each written part its crossbars, behind those that stay. A core's phases take turns at the two ends of that
/// room, so that a small one can be written while the one before still computes.
class SlotLayout {
 public:
  SlotLayout(const WeightLayers& layers, const Plan& plan, const Chip& chip) {
    if (!plan.rewrites()) return;
    CrossbarRoom room(chip);
    for (size_t index = 0; index < layers.list.size(); ++index) {
      const LayerPlan& planned = plan.layers[index];
      const std::vector<int64_t> crossbars = part_crossbars(layers.list[index], planned.lowering, chip);
      for (size_t part = 0; part < planned.cores.size(); ++part) {
        room.take(planned.cores[part], planned.phase_of(part), crossbars[part % crossbars.size()]);
        if (planned.phase_of(part) != kForGood) next_[{planned.cores[part], planned.phase_of(part)}];
      }
    }
    std::vector<int64_t> turns(chip.cores);
    for (auto& [place, first] : next_) {
      const auto [core, phase] = place;
      const int64_t kept = room.taken(core, kForGood);
      const int64_t end = std::min(chip.parts_of_core(core).crossbar.count, kept + 2 * room.largest_phase(core));
      first = turns[core]++ % 2 == 0 ? kept : end - room.taken(core, phase);
    }
  }

  int32_t take(int32_t core, int32_t phase, int64_t crossbars) {
    int64_t& next = next_.at({core, phase});
    next += crossbars;
    return static_cast<int32_t>(next - crossbars);
  }

 private:
  std::map<std::pair<int32_t, int32_t>, int64_t> next_;  // by core and phase: its first free crossbar
};

class PartMaker {
 public:
  PartMaker(const Graph& graph, const WeightLayers& layers, const Plan& plan, SpatialModule& module)
      : graph_(graph), module_(module), slots_(layers, plan, module.chip()) {}

  void add_layer(PlacedLayer& placed) {
    const Node& node = graph_[placed.layer.nodes[0]];
    const LayerPlan& planned = *placed.planned;
    unpacked->layers.push_back(
        {graph_[node.operands[1]].data, placed.layer.shape, placed.lane, bytes_for_bits(placed.layer.bits.weight)});
    const size_t first_matrix = unpacked->matrices.size();
    std::vector<std::vector<ArrayGroup>> first_lane;
    for (size_t part = 0; part < placed.lane.size(); ++part) {
      placed.addresses.push_back(*module_.image.global_bytes);
      first_lane.push_back(first_lane_groups(placed, part, first_matrix));
    }
    for (size_t part = 0; part < planned.cores.size(); ++part) {
      const int32_t core = planned.cores[part];
      const auto lane = static_cast<int64_t>(part / first_lane.size());
      const std::vector<ArrayGroup>& own = first_lane[part % first_lane.size()];
      std::vector<ArrayGroup>& groups = module_.image.cores[core].groups;
      module_.parts.push_back({core, static_cast<int32_t>(groups.size()), static_cast<int32_t>(own.size())});
      for (ArrayGroup group : own) {
        group.replica += static_cast<int32_t>(lane * placed.lowering.copies);
        if (planned.phase_of(part) != kForGood) group.slot = slots_.take(core, planned.phase_of(part), group.crossbars);
        groups.push_back(group);
      }
    }
  }

  const std::shared_ptr<UnpackedWeights> unpacked = std::make_shared<UnpackedWeights>();

 private:
  /// Adds their matrices, whose layer is the last so far. Those that a lane writes get room in the global memory.
  std::vector<ArrayGroup> first_lane_groups(const PlacedLayer& placed, size_t part, size_t first_matrix) {
    const PartCut& cut = placed.lane[part];
    const int64_t weights_per_row = placed.layer.weights_per_row(module_.chip());
    int64_t lanes_kept = 0;
    for (size_t other = part; other < placed.planned->cores.size(); other += placed.lane.size())
      lanes_kept += placed.planned->phase_of(other) == kForGood ? 1 : 0;
    std::vector<ArrayGroup> groups;
    for (const Tile& tile : cut.tiles) {
      UnpackedWeights::Matrix matrix{unpacked->layers.size() - 1, cut.block, &tile, lanes_kept > 0};
      if (lanes_kept < placed.lowering.lane_count()) {
        matrix.address = module_.image.global_bytes;
        set_global_bytes(module_.image, *matrix.address + matrix.size() * unpacked->layers.back().weight_bytes);
      }
      for (int32_t copy = 0; copy < placed.lowering.copies; ++copy) {
        groups.push_back({.crossbars = static_cast<int32_t>(ceil_div(matrix.columns(), weights_per_row)),
                          .rows = static_cast<int32_t>(tile.rows),
                          .cols = static_cast<int32_t>(matrix.columns()),
                          .offset = std::ssize(unpacked->matrices),
                          .layer = graph_[placed.layer.nodes[0]].layer,
                          .tile = static_cast<int32_t>(unpacked->matrices.size() - first_matrix),
                          .replica = copy,
                          .setup = placed.layer.setup.arrays});
      }
      unpacked->matrices.push_back(matrix);
    }
    return groups;
  }

  const Graph& graph_;
  SpatialModule& module_;
  SlotLayout slots_;
};

}  // namespace

std::vector<PlacedLayer> create_parts(const Graph& graph, const WeightLayers& layers, const Plan& plan,
                                      SpatialModule& module) {
  PartMaker maker(graph, layers, plan, module);
  std::vector<PlacedLayer> placed;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    const Lowering& lowering = plan.layers[index].lowering;
    placed.push_back({layer, lowering, cut_lane(layer, lowering, module.chip()),
                      static_cast<PartId>(module.parts.size()), &plan.layers[index]});
    if (!lowering.on_vector) maker.add_layer(placed.back());
  }
  module.image.unpacked = maker.unpacked;
  return placed;
}

}  // namespace pimcc
