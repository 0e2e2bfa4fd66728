#include "scheduler/map/chip_cuts.h"

#include <algorithm>
#include <numeric>

namespace pimcc {
namespace {

/// For each node, the bytes of the run-time values that are made before it and read from it on.
std::vector<int64_t> live_bytes(const Graph& graph) {
  std::vector<ValueId> last_use(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    for (const ValueId operand : graph[value].operands) last_use[operand] = value;
  }
  std::vector<int64_t> bytes(graph.nodes.size() + 1);
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.prim == Prim::Constant || last_use[value] <= value) continue;
    const int64_t size = element_count(node.type.shape) * bytes_for_bits(node.type.bits);
    bytes[value + 1] += size;
    bytes[last_use[value] + 1] -= size;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

/// Crossbars are counted along all parts, in order.
struct Cut {
  int64_t position = 0;
  int64_t bytes = 0;
};

/// The end of each chip's crossbars in that count.
std::vector<int64_t> choose_ends(const std::vector<Cut>& cuts, int64_t total, const Chip& chip) {
  const int64_t capacity = chip.cores_per_chip() * chip.crossbar.count;
  std::vector<int64_t> ends;
  for (int64_t left = chip.chips - 1, begin = 0; left >= 0; --left, begin = ends.back()) {
    const int64_t least = total - left * capacity;
    const int64_t most = begin + capacity;
    // The slack is shared, so that later chips have a choice too.
    const int64_t fair = most - (most - least) / std::max<int64_t>(left, 1);
    std::optional<Cut> best;
    for (const Cut& cut : cuts) {
      const bool fits = cut.position > begin && cut.position >= fair && cut.position <= most;
      if (fits && (!best || cut.bytes <= best->bytes)) best = cut;
    }
    ends.push_back(best ? best->position : begin + ceil_div(total - begin, left + 1));
  }
  return ends;
}

}  // namespace

void assign_chips(Draft& draft, const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  const std::vector<int64_t> live = live_bytes(graph);
  std::vector<Cut> cuts;
  int64_t total = 0;
  for (size_t index = 0; index < draft.layers.size(); ++index) {
    cuts.push_back({total, live[layers.list[index].nodes[0]]});
    const DraftLayer& layer = draft.layers[index];
    for (int64_t part = 0; part < layer.choice.parts; ++part) total += layer.crossbars_of(part);
  }
  cuts.push_back({total, 0});
  const std::vector<int64_t> ends = choose_ends(cuts, total, chip);
  int64_t position = 0;
  for (DraftLayer& layer : draft.layers) {
    for (int64_t part = 0; part < layer.choice.parts; ++part) {
      const int64_t index = std::ranges::upper_bound(ends, position) - ends.begin();
      layer.chips.push_back(static_cast<int32_t>(std::min(index, chip.chips - 1)));
      position += layer.crossbars_of(part);
    }
  }
}

}  // namespace pimcc
