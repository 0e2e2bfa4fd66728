// Every run of consecutive layers that fits the chip is a possible phase. It spends the crossbars as a whole model
// would (select.h), except that each replica costs its write. The cheapest sequence of such runs is found by dynamic
// programming. A layer that exceeds the chip is a run by itself, and takes several phases.
#include "scheduler/map/phases.h"

#include <algorithm>
#include <numeric>

#include "ir/base/parallel.h"
#include "ir/plan/cut.h"
#include "scheduler/map/phase_dealer.h"
#include "scheduler/map/select.h"

namespace pimcc {
namespace {

/// Adds the time of fetching the candidate's weights, passing them to its lanes, and writing them.
void add_writes(Candidate& candidate, const WeightLayer& layer, const Chip& chip, const Costs& costs) {
  if (candidate.parts == 0 || chip.resident.weights) return;
  const Lowering& lowering = candidate.lowering;
  const int64_t tiles = candidate.crossbars / lowering.replicas();
  const int64_t room = tiles * lowering.tile_rows * layer.weights_per_row(chip);
  const int64_t weights = std::min(room, layer.shape.weights() * lowering.form.packed_pixels());
  const int64_t bytes = steps::moved_bytes(weights * bytes_for_bits(layer.bits.weight), layer.bits.weight, chip);
  const double at_once = std::clamp(real(candidate.largest_part), 1.0, real(chip.rob_size));
  const double write_ns = real(candidate.crossbars * lowering.tile_rows) * chip.crossbar.write_ns / at_once;
  const double move_ns = real(lowering.lane_count()) * costs.transfer(bytes, costs.mean_flit()) +
                         real(lowering.replicas()) * chip.local_memory.read_ns(bytes);
  const double part_ns = (write_ns + move_ns) / real(candidate.parts);
  candidate.work_ns += write_ns + move_ns;
  candidate.delay_ns += part_ns + guess::kExposedFetchShare * costs.global_load(bytes);
}

/// The layers as tiling reaches them, which is at the end of their fused tails.
std::vector<size_t> tiling_order(const Graph& graph, const WeightLayers& layers) {
  std::vector<ValueId> reached(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value)
    reached[graph[value].fused_into == kNoValue ? value : graph[value].fused_into] = value;
  std::vector<size_t> order(layers.list.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return reached[layers.list[index].nodes[0]]; });
  return order;
}

struct Run {
  std::vector<DraftLayer> layers;
  double ns = 0;
};

class PhaseMapper {
 public:
  PhaseMapper(const Graph& graph, const WeightLayers& layers, const std::vector<Family>& families, const Chip& chip,
              const CompileOptions& options, const Recipe& recipe)
      : layers_(layers),
        chip_(chip),
        working_(chip),
        recipe_(recipe),
        shares_phases_(options.uses(Optimization::SharedPhases)),
        order_(tiling_order(graph, layers)),
        families_(layers.list.size()) {
    working_.crossbar.count = recipe.working_crossbars;
    one_chip_ = working_.with_chips(1);
    const Costs costs(one_chip_);
    for (const Family& family : families) {
      Family written = family;
      written.members.resize(1);
      for (Candidate& candidate : written.candidates)
        add_writes(candidate, layers.list[family.members[0]], chip, costs);
      for (const size_t member : family.members) families_[member] = written;
    }
  }

  Draft map() const {
    Draft draft{std::vector<DraftLayer>(order_.size())};
    PhaseDealer dealer(working_);
    int32_t phase = kForGood;
    size_t position = 0;
    for (Run& run : cheapest_runs()) {
      phase = deal(run, dealer, phase + 1);
      for (DraftLayer& layer : run.layers) draft.layers[order_[position++]] = std::move(layer);
    }
    if (shares_phases_) keep_for_good(draft);
    deal_open_layers(draft, chip_);
    return draft;
  }

 private:
  /// Large parts go first, since small ones fill gaps. Returns the last phase.
  static int32_t deal(Run& run, PhaseDealer& dealer, int32_t first_phase) {
    std::vector<DraftLayer*> by_size;
    for (DraftLayer& layer : run.layers) by_size.push_back(&layer);
    std::ranges::stable_sort(by_size, std::greater<>(),
                             [](const DraftLayer* layer) { return layer->choice.largest_part; });
    int32_t last = first_phase;
    for (DraftLayer* layer : by_size) last = std::max(last, dealer.deal(*layer, first_phase).value_or(last));
    return last;
  }

  std::vector<Run> cheapest_runs() const {
    const int64_t count = std::ssize(order_);
    const int64_t longest = shares_phases_ ? guess::kLongestPhase : 1;
    std::vector<std::vector<Run>> runs(count);  // by first layer and length
    parallel_for(count, [&](int64_t first) {
      for (int64_t length = 1; length <= std::min(longest, count - first); ++length) {
        std::optional<Run> run = fitting_run(first, length);
        if (!run && length > 1) break;
        runs[first].push_back(run ? std::move(*run) : oversized_run(first));
      }
    });
    std::vector<double> rest_ns(count + 1);
    std::vector<int64_t> lengths(count);
    for (int64_t first = count - 1; first >= 0; --first) {
      for (int64_t length = 1; length <= std::ssize(runs[first]); ++length) {
        const double ns = runs[first][length - 1].ns * rewrites_of(first, length) + rest_ns[first + length];
        if (length > 1 && ns > rest_ns[first]) continue;
        rest_ns[first] = ns;
        lengths[first] = length;
      }
    }
    std::vector<Run> chosen;
    for (int64_t first = 0; first < count; first += lengths[first])
      chosen.push_back(std::move(runs[first][lengths[first] - 1]));
    return chosen;
  }

  /// The steps of a recurrent network go through the same layers again and again. A phase that has only some of those
  /// is written for every step.
  double rewrites_of(int64_t first, int64_t length) const {
    if (first + length == std::ssize(order_)) return 1;
    const ValueId next = layers_.list[order_[first + length]].nodes.front();
    int64_t uses = 1;
    for (const size_t index : std::span(order_).subspan(first, length)) {
      const WeightLayer& layer = layers_.list[index];
      if (layer.nodes.back() > next) uses = std::max(uses, layer.uses);
    }
    return real(uses);
  }

  DraftLayer draft_of(int64_t position, const Candidate& choice) const {
    return {choice, part_crossbars(layers_.list[order_[position]], choice.lowering, chip_)};
  }

  std::optional<Run> fitting_run(int64_t first, int64_t length) const {
    std::vector<Family> families;
    for (const size_t index : std::span(order_).subspan(first, length)) families.push_back(families_[index]);
    for (const double share : guess::kCrossbarShares) {
      const auto crossbars = static_cast<int64_t>(share * real(one_chip_.cores * one_chip_.crossbar.count));
      const std::optional<Allotment> allotment = select_for_latency(families, crossbars, one_chip_, recipe_.estimate);
      if (!allotment) break;
      Run run{.ns = allotment->latency_ns};
      for (int64_t member = 0; member < length; ++member)
        run.layers.push_back(draft_of(first + member, *allotment->choices[member]));
      if (PhaseDealer dealer(one_chip_); deal(run, dealer, 1) == 1) return run;
    }
    return std::nullopt;
  }

  Run oversized_run(int64_t position) const {
    const auto ns = [&](const Candidate& candidate) {
      const int64_t parts_at_once =
          one_chip_.cores * (one_chip_.crossbar.count / std::max<int64_t>(candidate.largest_part, 1));
      const int64_t phases = ceil_div(candidate.parts, parts_at_once);
      return candidate.span_ns + candidate.delay_ns + candidate.work_ns / real(one_chip_.cores) +
             real(phases) * chip_.array_ns(chip_.precision.activation);
    };
    const Candidate& choice = *std::ranges::min_element(families_[order_[position]].candidates, {}, ns);
    return {{draft_of(position, choice)}, ns(choice)};
  }

  /// A part that stays saves its write, and its fetch too unless other lanes need that. One of a recurrent layer may
  /// save them at every step.
  void keep_for_good(Draft& draft) const {
    CrossbarRoom room(chip_);
    for (const DraftLayer& layer : draft.layers) {
      for (size_t part = 0; part < layer.cores.size(); ++part)
        room.take(layer.cores[part], layer.phases[part], layer.crossbars_of(static_cast<int64_t>(part)));
    }
    std::vector<size_t> by_worth(order_.rbegin(), order_.rend());
    std::ranges::stable_sort(by_worth, {}, [&](size_t index) {
      return std::pair(-layers_.list[index].uses, draft.layers[index].choice.lowering.replicas());
    });
    for (const size_t index : by_worth) {
      DraftLayer& layer = draft.layers[index];
      for (auto part = std::ssize(layer.cores) - 1; part >= 0; --part) {
        const int32_t core = layer.cores[part];
        const int64_t crossbars = layer.crossbars_of(part);
        room.take(core, layer.phases[part], -crossbars);
        if (room.free(core, kForGood) >= crossbars) layer.phases[part] = kForGood;
        room.take(core, layer.phases[part], crossbars);
      }
      if (std::ranges::count(layer.phases, kForGood) == std::ssize(layer.phases)) layer.phases.clear();
    }
  }

  const WeightLayers& layers_;
  const Chip& chip_;
  Chip working_;   // with only the crossbars that phases take turns at
  Chip one_chip_;  // of those
  const Recipe& recipe_;
  bool shares_phases_;
  std::vector<size_t> order_;
  std::vector<Family> families_;  // one for each layer, with the cost of its writes
};

}  // namespace

Draft map_in_phases(const Graph& graph, const WeightLayers& layers, const std::vector<Family>& families,
                    const Chip& chip, const CompileOptions& options, const Recipe& recipe) {
  return PhaseMapper(graph, layers, families, chip, options, recipe).map();
}

}  // namespace pimcc
