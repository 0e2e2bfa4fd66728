#include "scheduler/search/plan_moves.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "ir/plan/cut.h"
#include "ir/target/region.h"
#include "scheduler/search/guesses.h"

namespace pimcc {
namespace {

class Mover {
 public:
  Mover(const MoveContext& context, uint64_t seed) : context_(context), random_(seed) {}

  /// The result may be invalid, or the same.
  Plan move(Plan plan) {
    using Move = void (Mover::*)(Plan&);
    struct Row {
      Move move;
      double share;
      bool needs_layer;
    };
    static constexpr std::array kMoves = {
        Row{&Mover::take_candidate, 5, true},  Row{&Mover::resize_boxes, 4, true},
        Row{&Mover::change_lanes, 3, true},    Row{&Mover::change_copies, 1, true},
        Row{&Mover::move_part, 2, true},       Row{&Mover::place_anew, 1, true},
        Row{&Mover::anneal, 0.5, true},        Row{&Mover::resize_tasks, 1.5, false},
        Row{&Mover::change_loaders, 1, false}, Row{&Mover::change_scheduler, 0.2, false},
        Row{&Mover::change_pacing, 1.5, true}};
    std::vector<double> shares;
    shares.reserve(kMoves.size());
    for (const Row& row : kMoves) shares.push_back(row.needs_layer && plan.layers.empty() ? 0 : row.share);
    (this->*kMoves[pick(shares)].move)(plan);
    return plan;
  }

 private:
  // The standard fixes the engine's output but not its distributions', so these use the raw bits.
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool coin() { return below(2) == 0; }
  size_t pick(const std::vector<double>& shares) {
    double point = static_cast<double>(random_() >> 11) * 0x1p-53 * std::accumulate(shares.begin(), shares.end(), 0.0);
    for (size_t index = 0; index + 1 < shares.size(); ++index) {
      point -= shares[index];
      if (point < 0) return index;
    }
    return shares.size() - 1;
  }
  int64_t doubled_or_halved(int64_t count) { return coin() ? 2 * count : std::max<int64_t>(1, count / 2); }

  /// A layer answers for the nodes without weights that follow it. Any may be picked, since one that is off the
  /// critical path can make room for the others.
  size_t pick_layer() {
    const std::vector<WeightLayer>& layers = context_.layers.list;
    std::vector<double> shares(layers.size());
    size_t owner = 0;
    for (int32_t layer = 0; layer < std::ssize(context_.blame); ++layer) {
      while (owner + 1 < layers.size() && context_.graph[layers[owner + 1].nodes[0]].layer <= layer) ++owner;
      shares[owner] += context_.blame[layer];
    }
    const double mean = std::accumulate(shares.begin(), shares.end(), 0.0) / real(std::ssize(shares));
    for (double& share : shares) share += guess::kBlamelessShare * mean;
    return pick(shares);
  }

  /// Neighbours tend to want the same change, so it is made to a few in a row.
  void change_layers(Plan& plan, const std::function<void(size_t, Lowering&)>& change) {
    const int64_t count = coin() ? 1 : 1 + below(guess::kMostLayersMoved);
    const int64_t first = std::max<int64_t>(0, static_cast<int64_t>(pick_layer()) - below(count));
    for (int64_t index = first; index < std::min(first + count, std::ssize(plan.layers)); ++index) {
      Lowering lowering = plan.layers[index].lowering;
      if (lowering.on_vector) continue;
      change(index, lowering);
      fit_box(context_.layers.list[index], plan, lowering);
      const Chip own = chip_of_layer(index);
      const LayerEstimator estimator(context_.layers.list[index], own);
      set_lowering(plan, index, estimator.on_crossbars(lowering, estimator.step_cost(lowering)).lowering);
    }
  }

  /// Makes the box a whole number of steps, and small enough for each lane to get one and for the buffer budget.
  static void fit_box(const WeightLayer& layer, const Plan& plan, Lowering& lowering) {
    const ConvShape& shape = layer.shape;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t pack = lowering.form.pack[axis];
      const int64_t steps = ceil_div(shape.out[axis], pack);
      const int64_t lane_steps = std::min(steps, ceil_div(steps * (axis == 0 ? shape.batch : 1), lowering.lanes[axis]));
      int64_t most = ceil_div(lowering.box[axis], pack);
      if (axis == 1)
        most = std::min(most,
                        plan.buffer_bytes / (lowering.box[0] * pack * lowering.block_filters * layer.bits.box_bytes()));
      const int64_t boxes = ceil_div(lane_steps, std::max<int64_t>(most, 1));
      lowering.box[axis] = std::min(ceil_div(lane_steps, boxes) * pack, shape.out[axis]);
    }
  }

  /// The parts stay on their cores if they are the same.
  void set_lowering(Plan& plan, size_t index, const Lowering& lowering) const {
    LayerPlan& planned = plan.layers[index];
    const WeightLayer& layer = context_.layers.list[index];
    if (lowering.lane_count() != planned.lowering.lane_count() ||
        part_crossbars(layer, lowering, context_.chip) != part_crossbars(layer, planned.lowering, context_.chip)) {
      planned.cores.clear();
    }
    if (lowering.on_vector) planned.phases.clear();
    planned.lowering = lowering;
  }

  bool may_replicate(size_t index) const {
    const CandidateLimits limits =
        layer_limits(context_.graph, context_.layers.list[index], context_.chip, context_.options);
    return context_.options.uses(Optimization::Replication) && limits.replicas == 0;
  }

  /// One of those whose estimates are not far behind the present lowering's.
  void take_candidate(Plan& plan) {
    const size_t index = pick_layer();
    const std::vector<Candidate>& candidates = context_.shortlists[index];
    const double cores = real(plan.region_cores == 0 ? context_.chip.cores : plan.region_cores);
    const auto cost = [&](const Candidate& candidate) {
      return candidate.span_ns + candidate.delay_ns + candidate.work_ns / cores;
    };
    const Candidate present =
        LayerEstimator(context_.layers.list[index], chip_of_layer(index)).estimate(plan.layers[index].lowering);
    std::vector<double> shares;
    shares.reserve(candidates.size());
    for (const Candidate& candidate : candidates) {
      const double slower = std::max(1.0, cost(candidate) / cost(present));
      const double larger = std::max(1.0, real(candidate.parts) / real(present.parts + 1));
      shares.push_back(1 / (slower * slower * slower * larger * larger));
    }
    set_lowering(plan, index, candidates[pick(shares)].lowering);
  }

  void resize_boxes(Plan& plan) {
    if (!context_.options.uses(Optimization::Pipelining)) return;
    const int64_t axis = below(3) == 0 ? 1 : 0;
    const bool grows = coin();
    change_layers(plan, [&](size_t, Lowering& lowering) {
      lowering.box[axis] = grows ? 2 * lowering.box[axis] : ceil_div(lowering.box[axis], 2);
    });
  }

  void change_lanes(Plan& plan) {
    const int64_t axis = below(2);
    const bool grows = coin();
    const bool trades = below(3) == 0;
    change_layers(plan, [&](size_t index, Lowering& lowering) {
      if (!may_replicate(index)) return;
      const ConvShape& shape = context_.layers.list[index].shape;
      const auto change = [&](int64_t along, bool more) {
        const int64_t steps = ceil_div(shape.out[along], lowering.form.pack[along]) * (along == 0 ? shape.batch : 1);
        int64_t& lanes = lowering.lanes[along];
        const int64_t before = lanes;
        lanes = std::clamp<int64_t>(more ? lanes + ceil_div(lanes, 2) : lanes * 2 / 3, 1, steps);
        // A box that filled its lane's share still does.
        if (lowering.box[along] * before >= shape.out[along]) lowering.box[along] = shape.out[along];
      };
      change(axis, grows);
      if (trades) change(1 - axis, !grows);
    });
  }

  void change_copies(Plan& plan) {
    if (context_.chip.rob_size == 1) return;
    change_layers(plan, [&](size_t index, Lowering& lowering) {
      if (may_replicate(index)) lowering.copies = doubled_or_halved(lowering.copies);
    });
  }

  /// Between batches and single mvmuls, with as many in flight.
  void change_pacing(Plan& plan) {
    const size_t first = pick_layer();
    const size_t end = std::min<size_t>(first + 1 + below(guess::kMostLayersMoved), plan.layers.size());
    const bool batches = coin();
    for (size_t index = first; index < end; ++index) {
      Lowering& lowering = plan.layers[index].lowering;
      if (lowering.on_vector || context_.layers.list[index].loops_under(lowering, context_.chip)) continue;
      lowering.pacing.batch = batches ? std::max(lowering.pacing.batch, lowering.pacing.lag) : 1;
    }
  }

  /// From the core with most of the layer's parts, or any, to the less crowded of two.
  void move_part(Plan& plan) {
    std::vector<int32_t>& cores = plan.layers[pick_layer()].cores;
    if (cores.empty()) return;
    std::vector<int64_t> residents(context_.chip.cores);
    for (const LayerPlan& layer : plan.layers) {
      for (const int32_t core : layer.cores) ++residents[core];
    }
    const CoreRegion region(context_.chip, plan.region_cores);
    const auto draw = [&](const std::vector<int32_t>& from, bool crowded) {
      int64_t best = below(std::ssize(from));
      for (int draws = 1; draws < guess::kCoresDrawn; ++draws) {
        const int64_t other = below(std::ssize(from));
        if ((residents[from[other]] > residents[from[best]]) == crowded) best = other;
      }
      return best;
    };
    const int64_t part = draw(cores, true);
    cores[part] = region.cores()[draw(region.cores(), false)];
  }

  Chip chip_of_layer(size_t index) const { return context_.chip.of_kind(context_.layers.list[index].setup.core_kind); }

  void place_anew(Plan& plan) { plan.layers[pick_layer()].cores.clear(); }

  void anneal(Plan& plan) { plan.refine_placement = plan.can_refine_placement() && plan.uses(Optimization::Placement); }

  void resize_tasks(Plan& plan) {
    switch (below(3)) {
      case 0:
        plan.task_elements = doubled_or_halved(plan.task_elements);
        break;
      case 1:
        plan.window_tasks_per_core *= coin() ? 2 : 0.5;
        break;
      default:
        plan.buffer_bytes = std::min(doubled_or_halved(plan.buffer_bytes), buffer_budget(context_.chip));
    }
  }

  void change_loaders(Plan& plan) {
    const CoreRegion region(context_.chip, plan.region_cores);
    const int64_t count = std::min(doubled_or_halved(std::ssize(plan.loaders)), region.chip().cores);
    plan.loaders.resize(std::min(count, std::ssize(plan.loaders)));
    while (std::ssize(plan.loaders) < count) plan.loaders.push_back(region.cores()[below(region.chip().cores)]);
  }

  void change_scheduler(Plan& plan) {
    // DCP's time grows with the square of the tasks, of which the parts are a rough count.
    if (context_.options.fixes_scheduler() || plan.placed_parts() > guess::kMostPartsForDcp) return;
    plan.scheduler = plan.scheduler == SchedulerKind::Peft ? SchedulerKind::Dcp : SchedulerKind::Peft;
  }

  const MoveContext& context_;
  std::mt19937_64 random_;
};

}  // namespace

std::optional<Plan> moved_plan(const Plan& plan, const MoveContext& context, uint64_t seed) {
  Mover mover(context, seed);
  for (int attempt = 0; attempt < guess::kMoveAttempts; ++attempt) {
    Plan moved = mover.move(plan);
    if (moved == plan) continue;
    try {
      fill_plan(moved, context.graph, context.layers, context.chip);
    } catch (const UserError&) {
      continue;  // there is no room for it
    }
    if (moved != plan) return moved;
  }
  return std::nullopt;
}

}  // namespace pimcc
