// The parts of the plan, and their array groups. All replicas of a tile name the same matrix.
#include "ir/plan/weights.h"
#include "passes/tiling/lowerings.h"

namespace pimcc {
namespace {

/// The groups of one part of the first lane. Adds their matrices, whose layer is the last of `unpacked`.
std::vector<ArrayGroup> first_lane_groups(const PartCut& part, int64_t copies, int64_t weights_per_row, int32_t layer,
                                          size_t first_matrix, UnpackedWeights& unpacked) {
  std::vector<ArrayGroup> groups;
  for (const Tile& tile : part.tiles) {
    const UnpackedWeights::Matrix matrix{unpacked.layers.size() - 1, part.block, &tile};
    for (int32_t copy = 0; copy < copies; ++copy) {
      groups.push_back({.crossbars = static_cast<int32_t>(ceil_div(matrix.columns(), weights_per_row)),
                        .rows = static_cast<int32_t>(tile.rows),
                        .cols = static_cast<int32_t>(matrix.columns()),
                        .offset = std::ssize(unpacked.matrices),
                        .layer = layer,
                        .tile = static_cast<int32_t>(unpacked.matrices.size() - first_matrix),
                        .replica = copy});
    }
    unpacked.matrices.push_back(matrix);
  }
  return groups;
}

void add_parts(const Graph& graph, const PlacedLayer& placed, const std::vector<int32_t>& cores,
               UnpackedWeights& unpacked, SpatialModule& module) {
  const Node& node = graph[placed.layer.nodes[0]];
  const int64_t copies = placed.lowering.copies;
  const int64_t weights_per_row = placed.layer.weights_per_row(module.chip());
  const size_t first_matrix = unpacked.matrices.size();
  unpacked.layers.push_back({graph[node.operands[1]].data, placed.layer.shape, placed.lane});
  std::vector<std::vector<ArrayGroup>> first_lane;
  for (const PartCut& part : placed.lane) {
    first_lane.push_back(first_lane_groups(part, copies, weights_per_row, node.layer, first_matrix, unpacked));
  }
  for (size_t part = 0; part < cores.size(); ++part) {
    const auto lane = static_cast<int64_t>(part / first_lane.size());
    const std::vector<ArrayGroup>& own = first_lane[part % first_lane.size()];
    std::vector<ArrayGroup>& groups = module.image.cores[cores[part]].groups;
    module.parts.push_back({cores[part], static_cast<int32_t>(groups.size()), static_cast<int32_t>(own.size())});
    for (ArrayGroup group : own) {
      group.replica += static_cast<int32_t>(lane * copies);
      groups.push_back(group);
    }
  }
}

}  // namespace

std::vector<PlacedLayer> create_parts(const Graph& graph, const WeightLayers& layers, const Plan& plan,
                                      SpatialModule& module) {
  const auto unpacked = std::make_shared<UnpackedWeights>();
  std::vector<PlacedLayer> placed;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    const Lowering& lowering = plan.layers[index].lowering;
    placed.push_back(
        {layer, lowering, cut_lane(layer, lowering, module.chip()), static_cast<PartId>(module.parts.size())});
    if (!lowering.on_vector) add_parts(graph, placed.back(), plan.layers[index].cores, *unpacked, module);
  }
  module.image.unpacked = unpacked;
  return placed;
}

}  // namespace pimcc
