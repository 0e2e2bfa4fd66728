// Puts each part on the core where it costs least: little rivalry with parts that are busy at the same time, and short
// ways to the parts that it exchanges data with.
#include "scheduler/map/placement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

constexpr int32_t kNoCore = -1;
constexpr int64_t kBins = guess::kPlacementBins;

/// When a layer is expected to run, and the layer that reads it first.
struct Activity {
  double start = 0;
  double end = 0;
  int32_t reader = kNoWeights;
};

std::vector<Activity> expected_activity(const Draft& draft, const Graph& graph, const WeightLayers& layers,
                                        double input_ns) {
  std::vector<Activity> by_layer(layers.list.size());
  std::vector<Activity> by_value(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    Activity& activity = by_value[value];
    if (graph[value].prim == Prim::Input) activity.end = input_ns;
    for (const ValueId operand : graph[value].operands) {
      activity.start = std::max(activity.start, by_value[operand].start);
      activity.end = std::max(activity.end, by_value[operand].end);
    }
    const int32_t index = layers.index_of[value];
    if (index == kNoWeights) continue;
    const WeightLayer& layer = layers.list[index];
    const double span_ns = draft.layers[index].choice.span_ns / real(layer.uses);
    const double delay_ns = draft.layers[index].choice.delay_ns / real(layer.uses);
    if (value == layer.nodes.front()) by_layer[index].start = activity.start;
    activity.end = std::max(activity.start + span_ns, activity.end + delay_ns);
    activity.start += delay_ns;
    by_layer[index].end = activity.end;
  }
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const int32_t index = layers.index_of[value];
    const bool on_crossbars = index != kNoWeights && !draft.layers[index].choice.lowering.on_vector;
    if (on_crossbars) by_layer[index].reader = by_value[value].reader;
    for (const ValueId operand : graph[value].operands) {
      by_value[operand].reader = on_crossbars ? index : by_value[value].reader;
    }
  }
  return by_layer;
}

double input_load_ns(const Graph& graph, const Chip& chip) {
  int64_t bytes = 0;
  for (const Port& input : graph.inputs) {
    const Type& type = graph[input.value].type;
    bytes += element_count(type.shape) * bytes_for_bits(type.bits);
  }
  return Costs(chip).global_load(bytes);
}

class Placer {
 public:
  Placer(Draft& draft, const Graph& graph, const WeightLayers& layers, const Chip& chip, bool by_distance)
      : draft_(draft),
        layers_(layers),
        chip_(chip),
        by_distance_(by_distance),
        input_ns_(input_load_ns(graph, chip)),
        activity_(expected_activity(draft, graph, layers, input_ns_)) {
    if (draft.overlaps_samples) {
      double interval_ns = input_ns_;
      for (const DraftLayer& layer : draft.layers) interval_ns = std::max(interval_ns, layer.choice.span_ns);
      for (Activity& activity : activity_) activity = {0, interval_ns, activity.reader};
    }
    for (const Activity& activity : activity_) horizon_ = std::max(horizon_, activity.end);
  }

  /// Whether the layer's parts have so little work that it does not matter which share a core.
  bool is_light(size_t index) const {
    constexpr double kLightShare = 0.1;
    const auto longest =
        std::ranges::max_element(draft_.layers, {}, [](const DraftLayer& layer) { return layer.choice.span_ns; });
    return draft_.layers[index].choice.span_ns < kLightShare * longest->choice.span_ns;
  }

  /// Places the layers that `order` names, around the others. With `packs`, light ones fill the fullest cores.
  bool place_layers(const std::vector<size_t>& order, bool packs = false) {
    packs_ = packs;
    for (const size_t index : order) draft_.layers[index].cores.clear();
    free_.assign(chip_.cores, chip_.crossbar.count);
    load_.assign(chip_.cores, {});
    for (size_t index = 0; index < draft_.layers.size(); ++index) {
      const std::vector<int32_t>& cores = draft_.layers[index].cores;
      for (int64_t part = 0; part < std::ssize(cores); ++part) occupy(cores[part], index, part);
    }
    return std::all_of(order.begin(), order.end(), [&](size_t index) { return place_layer(index); });
  }

  /// A few cores take turns, so that the global memory stays busy while they pass their rows on.
  std::vector<int32_t> choose_loaders() const {
    const auto first = std::find_if(draft_.layers.begin(), draft_.layers.end(),
                                    [](const DraftLayer& layer) { return !layer.cores.empty(); });
    const std::vector<int32_t> readers = first == draft_.layers.end() ? std::vector<int32_t>{} : first->cores;
    const double routes = real(guess::kMostLoaders * std::ssize(readers));
    std::vector<double> cost = rivalry({0, input_ns_});
    for (int32_t core = 0; core < chip_.cores; ++core) {
      cost[core] *= input_ns_;
      for (const int32_t reader : readers) {
        cost[core] += distance(core, reader) * input_ns_ / chip_.flit_ns(kGlobalMemory, core) / routes;
      }
    }
    std::vector<int32_t> cores(chip_.cores);
    std::iota(cores.begin(), cores.end(), 0);
    std::stable_sort(cores.begin(), cores.end(), [&](int32_t a, int32_t b) { return cost[a] < cost[b]; });
    const int64_t usual = std::clamp<int64_t>(chip_.cores_per_chip() / guess::kCoresPerLoader, 1, guess::kMostLoaders);
    cores.resize(std::clamp<int64_t>(std::llround(draft_.loader_factor * real(usual)), 1, chip_.cores_per_chip()));
    return cores;
  }

 private:
  double distance(int64_t from, int64_t to) const { return from == to ? 0 : distance_ns(chip_, from, to); }

  std::pair<int64_t, int64_t> bins(const Activity& activity) const {
    const auto bin = [&](double time) { return std::min(kBins - 1, static_cast<int64_t>(time / horizon_ * kBins)); };
    return {bin(activity.start), bin(activity.end) + 1};
  }

  /// For each core, the share of that time for which it is already busy.
  std::vector<double> rivalry(const Activity& activity) const {
    const auto [first, end] = bins(activity);
    std::vector<double> shares(chip_.cores);
    for (int64_t core = 0; core < chip_.cores; ++core) {
      shares[core] = std::accumulate(load_[core].begin() + first, load_[core].begin() + end, 0.0) / real(end - first);
    }
    return shares;
  }

  double part_ns(size_t index) const {
    const Candidate& choice = draft_.layers[index].choice;
    return choice.work_ns / real(choice.parts);
  }

  /// The share of its layer's activity for which a part keeps its core busy.
  double duty(size_t index) const {
    const auto [first, end] = bins(activity_[index]);
    return part_ns(index) / (horizon_ / kBins * real(end - first));
  }

  void occupy(int32_t core, size_t index, int64_t part) {
    free_[core] -= draft_.layers[index].crossbars_of(part);
    const auto [first, end] = bins(activity_[index]);
    const double share = duty(index);
    for (int64_t bin = first; bin < end; ++bin) load_[core][bin] += share;
  }

  /// The core of the part of the layer's reader that covers the same place in the image.
  int32_t counterpart(size_t index, int64_t part) const {
    const int32_t reader = activity_[index].reader;
    if (reader == kNoWeights || static_cast<size_t>(reader) == index || draft_.layers[reader].cores.empty())
      return kNoCore;
    const DraftLayer& layer = draft_.layers[index];
    const DraftLayer& other = draft_.layers[reader];
    const Extent lanes = layer.choice.lowering.lanes;
    const Extent other_lanes = other.choice.lowering.lanes;
    const int64_t parts = std::ssize(layer.part_crossbars);
    const int64_t other_parts = std::ssize(other.part_crossbars);
    const auto scale = [](int64_t position, int64_t count, int64_t other_count) {
      return (2 * position + 1) * other_count / (2 * count);
    };
    const int64_t lane = part / parts;
    const int64_t other_row = lane / lanes[1] % other_lanes[0];
    const int64_t other_lane = other_row * other_lanes[1] + scale(lane % lanes[1], lanes[1], other_lanes[1]);
    return other.cores[other_lane * other_parts + scale(part % parts, parts, other_parts)];
  }

  /// The core of the part before it in its lane, or of the first part of the lane before.
  static int32_t sibling(const DraftLayer& layer, int64_t part) {
    if (part == 0) return kNoCore;
    const int64_t lane_parts = std::ssize(layer.part_crossbars);
    return layer.cores[part % lane_parts == 0 ? part - lane_parts : part - 1];
  }

  int32_t centre(int64_t first_core) const {
    const Network& mesh = chip_.network;
    return static_cast<int32_t>(first_core +
                                std::min(chip_.cores_per_chip() - 1, mesh.rows / 2 * mesh.columns + mesh.columns / 2));
  }

  /// Among so many `cores` from the `first`. `busy` is each core's rivalry with the layer.
  int32_t cheapest_core(size_t index, int64_t part, const std::vector<double>& busy, int64_t first,
                        int64_t cores) const {
    const DraftLayer& layer = draft_.layers[index];
    const WeightLayer& source = layers_.list[index];
    const int64_t output_bytes = source.shape.pixels() * source.shape.filters * source.bits.output_bytes();
    const double flits =
        by_distance_ ? guess::kTrafficPerOutput * real(chip_.flits(output_bytes / layer.choice.parts)) : 0;
    const int32_t neighbour = sibling(layer, part);
    int32_t reader = counterpart(index, part);
    if (reader == kNoCore) reader = neighbour == kNoCore ? centre(first) : neighbour;
    const int64_t crossbars = layer.crossbars_of(part);
    const double own_ns = part_ns(index);

    int32_t best = kNoCore;
    double best_cost = 0;
    for (auto core = static_cast<int32_t>(first); core < first + cores; ++core) {
      if (free_[core] < crossbars) continue;
      const double to_sibling = neighbour == kNoCore ? 0 : guess::kSiblingWeight * distance(core, neighbour);
      const double cost = busy[core] * own_ns + flits * (distance(core, reader) + to_sibling);
      if (best != kNoCore && cost >= best_cost) continue;
      best = core;
      best_cost = cost;
    }
    return best;
  }

  int32_t fullest_core(int64_t crossbars) const {
    int32_t best = kNoCore;
    for (int32_t core = 0; core < chip_.cores; ++core) {
      if (free_[core] >= crossbars && (best == kNoCore || free_[core] < free_[best])) best = core;
    }
    return best;
  }

  bool place_layer(size_t index) {
    DraftLayer& layer = draft_.layers[index];
    std::vector<double> busy = rivalry(activity_[index]);
    const bool fills = packs_ && is_light(index) && layer.chips.empty();
    for (int64_t part = 0; part < layer.choice.parts; ++part) {
      const int64_t per_chip = chip_.cores_per_chip();
      int32_t core =
          layer.chips.empty() ? kNoCore : cheapest_core(index, part, busy, layer.chips[part] * per_chip, per_chip);
      if (fills) core = fullest_core(layer.crossbars_of(part));
      if (core == kNoCore) core = cheapest_core(index, part, busy, 0, chip_.cores);
      if (core == kNoCore) return false;
      layer.cores.push_back(core);
      occupy(core, index, part);
      // Within one sample, the parts of a layer are always busy together.
      busy[core] += draft_.overlaps_samples ? duty(index) : std::max(duty(index), 1.0);
    }
    return true;
  }

  Draft& draft_;
  const WeightLayers& layers_;
  const Chip& chip_;
  bool by_distance_;
  double input_ns_;
  std::vector<Activity> activity_;
  bool packs_ = false;
  double horizon_ = 1;
  std::vector<int64_t> free_;                    // crossbars, by core
  std::vector<std::array<double, kBins>> load_;  // by core and time
};

}  // namespace

bool place_parts(Draft& draft, const Graph& graph, const WeightLayers& layers, const Chip& chip, bool by_distance) {
  // The last layers go first: they tend to have the largest parts.
  std::vector<size_t> order;
  for (size_t index = draft.layers.size(); index-- > 0;) {
    if (draft.layers[index].cores.empty() && draft.layers[index].choice.parts > 0) order.push_back(index);
  }
  Placer placer(draft, graph, layers, chip, by_distance);
  if (!placer.place_layers(order)) {
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
      return draft.layers[a].choice.largest_part > draft.layers[b].choice.largest_part;
    });
    if (!placer.place_layers(order)) {
      // The busy layers get the choice of cores, and the others fill the gaps.
      std::stable_partition(order.begin(), order.end(), [&](size_t index) { return !placer.is_light(index); });
      if (!placer.place_layers(order, true)) return false;
    }
  }
  if (draft.loaders.empty()) draft.loaders = placer.choose_loaders();
  return true;
}

}  // namespace pimcc
