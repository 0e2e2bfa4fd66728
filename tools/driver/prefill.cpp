#include "tools/driver/prefill.h"

#include <algorithm>
#include <numeric>

#include "ir/plan/crossbar_room.h"
#include "ir/plan/cut.h"
#include "ir/plan/verify.h"
#include "ir/target/region.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// Tokens follow each other through the layers one by one. Where weights are rewritten they cannot, and go in boxes.
Plan plan_for_prefill(Plan plan, const WeightLayers& layers) {
  order_layers(plan, layers);
  plan.nodes.clear();  // the graph of several tokens has other nodes
  const int64_t wanted = plan.rewrites() ? guess::kPrefillTokens : 1;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    Lowering& lowering = plan.layers[index].lowering;
    if (lowering.on_vector) continue;
    const int64_t fitting =
        plan.buffer_bytes /
        (lowering.box[1] * std::max(lowering.block_filters, layer.shape.channels) * layer.bits.box_bytes());
    const int64_t pack = lowering.form.pack[0];
    const int64_t tokens = std::max(std::min(fitting, wanted) / pack, int64_t{1}) * pack;
    lowering.box[0] = std::min(tokens, layer.shape.out[0]);
  }
  return plan;
}

/// Adds lanes to a plan, in the crossbars that it leaves free.
class LaneAdder {
 public:
  LaneAdder(Plan& plan, const WeightLayers& layers, const Chip& chip)
      : plan_(plan), chip_(chip), room_(chip), costs_(chip), parts_(plan.layers.size()) {
    for (size_t index = 0; index < parts_.size(); ++index) {
      const LayerPlan& layer = plan.layers[index];
      if (layer.lowering.on_vector) continue;
      for (const PartCut& part : cut_lane(layers.list[index], layer.lowering, chip))
        parts_[index].push_back(part.crossbars);
      for (size_t part = 0; part < layer.cores.size(); ++part)
        room_.take(layer.cores[part], kForGood, crossbars_of(index, part));
    }
  }

  /// One more row of lanes, if there is room.
  void add_to(size_t index) {
    LayerPlan& layer = plan_.layers[index];
    const size_t before = layer.cores.size();
    for (size_t part = 0; part < parts_[index].size() * layer.lowering.lanes[1]; ++part) {
      const int32_t core = core_for(layer.cores[part], crossbars_of(index, part));
      if (core == kAnyCore) {
        for (; layer.cores.size() > before; layer.cores.pop_back())
          room_.take(layer.cores.back(), kForGood, -crossbars_of(index, layer.cores.size() - 1));
        return;
      }
      room_.take(core, kForGood, crossbars_of(index, part));
      layer.cores.push_back(core);
    }
    ++layer.lowering.lanes[0];
  }

 private:
  int64_t crossbars_of(size_t index, size_t part) const { return parts_[index][part % parts_[index].size()]; }

  /// The emptiest of the same kind and chip, and of those the nearest.
  int32_t core_for(int32_t first, int64_t crossbars) const {
    const auto rank = [&](int32_t core) {
      return std::pair(room_.taken(core, kForGood), costs_.transfer_between(first, core, 1));
    };
    int32_t best = kAnyCore;
    for (int32_t core = 0; core < chip_.cores; ++core) {
      const bool is_alike = chip_.kind_of(core) == chip_.kind_of(first) && chip_.chip_of(core) == chip_.chip_of(first);
      if (!is_alike || room_.free(core, kForGood) < crossbars) continue;
      if (best == kAnyCore || rank(core) < rank(best)) best = core;
    }
    return best;
  }

  Plan& plan_;
  const Chip& chip_;
  CrossbarRoom room_;
  Costs costs_;
  std::vector<std::vector<int64_t>> parts_;  // by layer: the crossbars of each part of a lane
};

/// The layers that hold most of the prefill's critical path get their lanes first.
Plan with_spare_lanes(Plan plan, const Graph& graph, const WeightLayers& layers, const Chip& chip,
                      const CompileOptions& options, const TimingResult& timing) {
  std::vector<std::pair<double, size_t>> by_blame;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const LayerTiming& layer = timing.layers[graph[layers.list[index].nodes[0]].layer];
    const bool is_fixed = settings_for(options.layers, layers.list[index].name).replicas != 0;
    if (layer.mvmuls > 0 && !is_fixed)
      by_blame.emplace_back(-std::accumulate(layer.critical_ns.begin(), layer.critical_ns.end(), 0.0), index);
  }
  std::ranges::sort(by_blame);
  LaneAdder adder(plan, layers, chip);
  for (int64_t round = 1; round < guess::kPrefillLanes; ++round) {
    for (const auto& entry : by_blame) {
      const Lowering& lowering = plan.layers[entry.second].lowering;
      if (lowering.lanes[0] * lowering.box[0] < layers.list[entry.second].shape.out[0]) adder.add_to(entry.second);
    }
  }
  return plan;
}

bool shares_crossbars_and_state(const Program& a, const Program& b) {
  const auto place = [](ArrayGroup group) {
    group.layer = kNoLayer;
    return group;
  };
  const auto same = [&](const CoreProgram& x, const CoreProgram& y) {
    return x.state_bytes == y.state_bytes && std::ranges::equal(x.groups, y.groups, {}, place, place);
  };
  return std::ranges::equal(a.cores, b.cores, same) && a.global_state.bytes == b.global_state.bytes &&
         std::ranges::equal(std::as_bytes(a.weights.values()), std::as_bytes(b.weights.values()));
}

/// The step's own plan, with the prefill's lanes.
Plan with_lanes_of(Plan plan, const Plan& prefill, const WeightLayers& layers) {
  order_layers(plan, layers);
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    plan.layers[index].lowering.lanes = prefill.layers[index].lowering.lanes;
    plan.layers[index].cores = prefill.layers[index].cores;
  }
  return plan;
}

}  // namespace

void add_prefill(CompiledProgram& compiled, const Graph& step, Graph prefill, const CompileOptions& options) {
  const Chip chip = *compiled.program.chip;
  CompileOptions own{.layers = options.layers, .disabled = compiled.plan->disabled, .stores_outputs = false};
  const Graph ready = std::get<Graph>(compile_to_level(std::move(prefill), Level::Graph, chip, own));
  const WeightLayers layers = find_weight_layers(ready, chip);
  const auto compile_under = [&](Plan plan) {
    own.follow(std::move(plan));
    return compile_ready_graph(ready, chip, own).program;
  };
  const Plan plain = plan_for_prefill(*compiled.plan, layers);
  Program best = compile_under(plain);
  if (!shares_crossbars_and_state(best, compiled.program)) fail("its weights come out otherwise than for one token");

  const bool may_replicate = options.effort > 0 && !options.plan && options.schedule_file.empty() &&
                             options.objective != Objective::Energy && plain.uses(Optimization::Replication);
  if (may_replicate && !plain.rewrites()) {
    const TimingResult timing = run_timing(best, chip);
    const Plan wider = with_spare_lanes(plain, ready, layers, chip, options, timing);
    try {
      Program rival = wider == plain ? best : compile_under(wider);
      if (guess::kPrefillLaneGain * run_timing(rival, chip, {.critical_path = false}).latency_ns < timing.latency_ns) {
        CompileOptions again = options;
        again.note = nullptr;
        again.follow(with_lanes_of(*compiled.plan, wider, layers));
        compiled = compile(step, chip, again);
        best = std::move(rival);
      }
    } catch (const DoesNotFit&) {
      // The step's lanes will do.
    }
  }
  best.weights = compiled.program.weights;
  compiled.program.prefill = std::make_shared<const Program>(std::move(best));
}

}  // namespace pimcc
