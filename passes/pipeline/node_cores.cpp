#include "passes/pipeline/node_cores.h"

#include <fmt/format.h>

#include <algorithm>

namespace pimcc {

void assign_node_cores(SpatialModule& module, const Plan& plan) {
  std::vector<std::vector<PartId>> parts(module.image.layers.size());
  for (const NodePlan& node : plan.nodes) {
    for (const int32_t core : node.cores) {
      parts[node.layer].push_back(static_cast<PartId>(module.parts.size()));
      module.parts.push_back({core, static_cast<int32_t>(module.image.cores[core].groups.size()), 0, true});
    }
  }
  std::vector<size_t> dealt(parts.size());
  for (Task& task : module.tasks) {
    const std::vector<PartId>& own = parts[task.layer];
    if (task.part == kNoPart && !own.empty()) task.part = own[dealt[task.layer]++ % own.size()];
  }
}

std::vector<std::string> unmet_wishes(const SpatialModule& module, const Plan& plan) {
  std::vector<std::string> wishes;
  if (plan.samples_in_flight > 1 && !module.image.overlaps_samples()) {
    const char* cause = module.image.context > 0 ? "each token is made from the one before"
                                                 : "all of the model's work belongs in one round";
    wishes.push_back(
        fmt::format("the plan has {} samples in flight, but the program has one: {}", plan.samples_in_flight, cause));
  }
  const auto writes = [](const Body& body) {
    const auto has = [&](Opcode code) { return std::ranges::count(body.ops, code, &Op::code) > 0; };
    return has(Opcode::Mwrite) && has(Opcode::Mvmul);
  };
  if (plan.attends_on_crossbars && std::ranges::none_of(module.bodies, writes))
    wishes.emplace_back(
        "the plan has 'attends_on_crossbars', but no attention without a cache finds room in spare crossbars");
  for (const NodePlan& node : plan.nodes) {
    if (node.is_open()) continue;
    const auto is_own = [&](const Task& task) { return task.layer == node.layer; };
    const auto is_elsewhere = [&](const Task& task) {
      return is_own(task) && !node.cores.empty() && std::ranges::count(node.cores, module.required_core(task)) == 0;
    };
    if (std::ranges::none_of(module.tasks, is_own)) {
      wishes.push_back(fmt::format(
          "the plan's entry for node '{}' has no effect: it is computed within another node's tasks", node.name));
    } else if (std::ranges::any_of(module.tasks, is_elsewhere)) {
      wishes.push_back(fmt::format(
          "some tasks of node '{}' are not on its 'cores': they stay with their crossbars, state or loaders",
          node.name));
    }
  }
  return wishes;
}

}  // namespace pimcc
