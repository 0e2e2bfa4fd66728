// With three samples in flight, a chain of three layers runs as
//
//            round 0    round 1    round 2    round 3
//   lag 0    A(0)       A(1)       A(2)       A(3)
//   lag 1               B(0)       B(1)       B(2)
//   lag 2                          C(0)       C(1)
//
// Within a round no layer waits for another, so any core may hold parts of all three and stay busy.
//
// State, a written crossbar and a stored table hold one sample's data, so the tasks that use one are *tied* to one lag.
#include "passes/pipeline/lags.h"

#include <algorithm>
#include <map>

namespace pimcc {
namespace {

/// It loads a constant, or makes one.
bool is_source(const Task& task) { return task.operands.empty() && task.part == kNoPart; }

/// How often the layer changes on the longest way to each task.
std::vector<int32_t> depths_of(const SpatialModule& module) {
  std::vector<int32_t> depths(module.tasks.size());
  for (size_t id = 0; id < depths.size(); ++id) {
    const Task& task = module.tasks[id];
    for (const Operand& operand : task.operands) {
      const Task& producer = module.tasks[operand.task];
      if (is_source(producer)) continue;
      depths[id] = std::max(depths[id], depths[operand.task] + (producer.layer != task.layer ? 1 : 0));
    }
  }
  return depths;
}

using Ties = std::vector<std::vector<TaskId>>;

Ties find_ties(const TiledGraph& tiled) {
  const SpatialModule& module = tiled.module;
  const auto is_written = [&](const Part& part) {
    return part.groups > 0 && module.image.cores[part.core].groups[part.first_group].is_slot();
  };
  Ties ties(module.parts.size() + module.image.layers.size());
  for (TaskId id = 0; id < std::ssize(module.tasks); ++id) {
    const Task& task = module.tasks[id];
    if (task.part != kNoPart && (tiled.state_parts.contains(task.part) || is_written(module.parts[task.part])))
      ties[task.part].push_back(id);
    if (tiled.table_layers.contains(task.layer)) ties[module.parts.size() + task.layer].push_back(id);
  }
  std::erase_if(ties, [](const std::vector<TaskId>& tied) { return tied.empty(); });
  return ties;
}

/// Raises the tasks' numbers until tied ones have the same, and none is below that of a task that it reads.
void settle(std::vector<int32_t>& numbers, const SpatialModule& module, const Ties& ties) {
  for (bool has_raised = true; has_raised;) {
    for (size_t id = 0; id < numbers.size(); ++id) {
      for (const Operand& operand : module.tasks[id].operands)
        numbers[id] = std::max(numbers[id], numbers[operand.task]);
    }
    has_raised = false;
    for (const std::vector<TaskId>& tied : ties) {
      int32_t highest = 0;
      for (const TaskId id : tied) highest = std::max(highest, numbers[id]);
      for (const TaskId id : tied) has_raised |= std::exchange(numbers[id], highest) < highest;
    }
  }
}

/// The depths that occur are spread evenly over the lags.
std::vector<int32_t> lags_by_depth(const SpatialModule& module, const Ties& ties, int64_t samples_in_flight) {
  std::vector<int32_t> depths = depths_of(module);
  settle(depths, module, ties);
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
void follow_stated_lags(std::vector<int32_t>& lags, const SpatialModule& module, const Ties& ties, const Plan& plan) {
  std::map<int32_t, const NodePlan*> stated;
  for (const NodePlan& node : plan.nodes) {
    if (node.lag) stated[node.layer] = &node;
  }
  if (stated.empty()) return;
  const auto node_of = [&](const Task& task) {
    return stated.contains(task.layer) && !is_source(task) ? stated.at(task.layer) : nullptr;
  };
  for (size_t id = lags.size(); id-- > 0;) {
    const Task& task = module.tasks[id];
    if (const NodePlan* node = node_of(task)) lags[id] = *node->lag;
    for (const Operand& operand : task.operands) lags[operand.task] = std::min(lags[operand.task], lags[id]);
  }
  settle(lags, module, ties);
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
  const Ties ties = find_ties(tiled);
  std::vector<int32_t> lags = lags_by_depth(module, ties, plan.samples_in_flight);
  follow_stated_lags(lags, module, ties, plan);
  for (size_t id = 0; id < lags.size(); ++id) module.tasks[id].lag = lags[id];
  fetch_sources_ahead(module);
  module.image.samples_in_flight = std::ranges::max(lags) + 1;
}

}  // namespace pimcc
