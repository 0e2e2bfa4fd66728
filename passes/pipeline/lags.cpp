// With three samples in flight, a chain of three layers runs as
//
//            round 0    round 1    round 2    round 3
//   lag 0    A(0)       A(1)       A(2)       A(3)
//   lag 1               B(0)       B(1)       B(2)
//   lag 2                          C(0)       C(1)
//
// Within a round no layer waits for another, so any core may hold parts of all three and stay busy.
//
// The tasks of a knot (knots.h) have one lag.
#include "passes/pipeline/lags.h"

#include <algorithm>
#include <map>

#include "passes/pipeline/knots.h"

namespace pimcc {
namespace {

/// It loads a constant, or makes one.
bool is_source(const Task& task) { return task.operands.empty() && task.part == kNoPart; }

using Knots = std::vector<Knot>;

/// How often the layer changes on the longest way to each task, outside of knots.
std::vector<int32_t> depths_of(const SpatialModule& module, const Knots& knots) {
  constexpr int32_t kInThisKnot = -1;  // even one deeper is no depth
  std::vector<int32_t> depths(module.tasks.size(), kInThisKnot);
  for (const Knot& knot : knots) {
    int32_t depth = 0;
    for (const TaskId id : knot) {
      const Task& task = module.tasks[id];
      for (const Operand& operand : task.operands) {
        const Task& producer = module.tasks[operand.task];
        const bool is_new_layer = producer.layer != task.layer && !is_source(producer);
        depth = std::max(depth, depths[operand.task] + (is_new_layer ? 1 : 0));
      }
    }
    for (const TaskId id : knot) depths[id] = depth;
  }
  return depths;
}

/// Raises the lags until a knot has one, and none is below that of a task that it reads.
void settle(std::vector<int32_t>& lags, const SpatialModule& module, const Knots& knots) {
  for (const Knot& knot : knots) {
    int32_t highest = 0;
    for (const TaskId id : knot) {
      highest = std::max(highest, lags[id]);
      for (const Operand& operand : module.tasks[id].operands) highest = std::max(highest, lags[operand.task]);
    }
    for (const TaskId id : knot) lags[id] = highest;
  }
}

/// The depths that occur are spread evenly over the lags.
std::vector<int32_t> lags_by_depth(const SpatialModule& module, const Knots& knots, int64_t samples_in_flight) {
  std::vector<int32_t> depths = depths_of(module, knots);
  const std::set<int32_t> levels(depths.begin(), depths.end());
  const int64_t lags = std::min(std::ssize(levels), samples_in_flight);
  std::map<int32_t, int32_t> lag_of;
  for (const int32_t depth : levels) {
    const auto lag = static_cast<int32_t>(std::ssize(lag_of) * lags / std::ssize(levels));
    lag_of.emplace(depth, lag);
  }
  for (int32_t& depth : depths) depth = lag_of.at(depth);
  return depths;
}

/// The tasks of open nodes make way for those whose lag the plan states.
void follow_stated_lags(std::vector<int32_t>& lags, const SpatialModule& module, const Knots& knots, const Plan& plan) {
  std::map<int32_t, const NodePlan*> stated;
  for (const NodePlan& node : plan.nodes) {
    if (node.lag) stated[node.layer] = &node;
  }
  if (stated.empty()) return;
  const auto node_of = [&](const Task& task) {
    return stated.contains(task.layer) && !is_source(task) ? stated.at(task.layer) : nullptr;
  };
  for (auto knot = knots.rbegin(); knot != knots.rend(); ++knot) {
    std::optional<int32_t> highest_stated;
    int32_t lowest = INT32_MAX;
    for (const TaskId id : *knot) {
      lowest = std::min(lowest, lags[id]);
      if (const NodePlan* node = node_of(module.tasks[id])) highest_stated = std::max(highest_stated, node->lag);
    }
    const int32_t lag = highest_stated.value_or(lowest);
    for (const TaskId id : *knot) {
      for (const Operand& operand : module.tasks[id].operands) lags[operand.task] = std::min(lags[operand.task], lag);
    }
    for (const TaskId id : *knot) lags[id] = lag;
  }
  settle(lags, module, knots);
  for (size_t id = 0; id < lags.size(); ++id) {
    const NodePlan* node = node_of(module.tasks[id]);
    if (node == nullptr || *node->lag == lags[id]) continue;
    fail(
        "the plan is refused: node '{}': its 'lag' is {}, but it reads from a node with the lag {}, or shares state or "
        "written crossbars with one; raise it, or lower theirs",
        node->name, *node->lag, lags[id]);
  }
}

/// A constant arrives a round before its first reader needs it.
void fetch_sources_ahead(SpatialModule& module) {
  std::vector<int32_t> first_read(module.tasks.size(), INT32_MAX);
  for (const Task& task : module.tasks) {
    for (const Operand& operand : task.operands)
      first_read[operand.task] = std::min(first_read[operand.task], task.lag);
  }
  for (size_t id = 0; id < first_read.size(); ++id) {
    Task& task = module.tasks[id];
    if (is_source(task) && first_read[id] != INT32_MAX) task.lag = std::max(first_read[id] - 1, 0);
  }
}

}  // namespace

void assign_lags(TiledGraph& tiled, const Plan& plan) {
  SpatialModule& module = tiled.module;
  // A token of a language model is made from the one before.
  if (plan.samples_in_flight == 1 || module.tasks.empty() || module.image.context > 0) return;
  const Knots knots = find_knots(tiled);
  std::vector<int32_t> lags = lags_by_depth(module, knots, plan.samples_in_flight);
  follow_stated_lags(lags, module, knots, plan);
  for (size_t id = 0; id < lags.size(); ++id) module.tasks[id].lag = lags[id];
  fetch_sources_ahead(module);
  module.image.samples_in_flight = std::ranges::max(lags) + 1;
}

}  // namespace pimcc
