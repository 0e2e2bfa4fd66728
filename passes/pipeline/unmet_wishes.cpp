#include "passes/pipeline/unmet_wishes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/base/wording.h"

namespace pimcc {
namespace {

using Wish = std::string;  // empty if it is met

Wish unmet_overlap(const SpatialModule& module, const Plan& plan) {
  if (plan.samples_in_flight == 1 || module.image.overlaps_samples()) return {};
  const char* cause = module.image.context > 0 ? "each token is made from the one before"
                                               : "all of the model's work belongs in one round";
  return fmt::format("the plan has {} samples in flight, but the program has one: {}", plan.samples_in_flight, cause);
}

Wish unmet_attention(const SpatialModule& module, const Plan& plan) {
  const auto attends = [](const Body& body) {
    const auto has = [&](Opcode code) { return std::ranges::count(body.ops, code, &Op::code) > 0; };
    return has(Opcode::Mwrite) && has(Opcode::Mvmul);
  };
  if (!plan.attends_on_crossbars || std::ranges::any_of(module.bodies, attends)) return {};
  return fmt::format(
      "the plan has 'attends_on_crossbars', but no attention without a cache finds room in spare crossbars");
}

/// The layers with a part that is fused into another layer's tasks.
std::set<int32_t> fused_layers(const Graph& graph) {
  // A group that is all element-wise goes by its last node, and any other by its first.
  std::vector<int32_t> hosts;
  for (const Node& node : graph.nodes) {
    hosts.push_back(node.layer);
    if (node.fused_into != kNoValue && is_elementwise(graph[node.fused_into].prim)) hosts[node.fused_into] = node.layer;
  }
  std::set<int32_t> layers;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (hosts[node.fused_into == kNoValue ? value : node.fused_into] != node.layer) layers.insert(node.layer);
  }
  return layers;
}

Wish unmet_entry(const SpatialModule& module, const NodePlan& node, bool is_fused) {
  if (node.is_open()) return {};
  if (is_fused) {
    return fmt::format(
        "the plan's entry for node '{}' does not move what is fused into another node's tasks; {} keeps them apart",
        node.name, option_ref("disable", "fusion"));
  }
  const auto is_own = [&](const Task& task) { return task.layer == node.layer; };
  if (std::ranges::none_of(module.tasks, is_own))
    return fmt::format("the plan's entry for node '{}' has no effect: the node has no task of its own", node.name);
  const auto is_elsewhere = [&](const Task& task) {
    return is_own(task) && std::ranges::count(node.cores, module.required_core(task)) == 0;
  };
  if (node.cores.empty() || std::ranges::none_of(module.tasks, is_elsewhere)) return {};
  return fmt::format(
      "some tasks of node '{}' are not on its 'cores': they stay with their crossbars, state, table or loaders",
      node.name);
}

}  // namespace

std::vector<std::string> unmet_wishes(const Graph& graph, const SpatialModule& module, const Plan& plan) {
  std::vector<std::string> wishes;
  const auto add = [&](Wish wish) {
    if (!wish.empty()) wishes.push_back(std::move(wish));
  };
  add(unmet_overlap(module, plan));
  add(unmet_attention(module, plan));
  const std::set<int32_t> fused = fused_layers(graph);
  for (const NodePlan& node : plan.nodes) add(unmet_entry(module, node, fused.contains(node.layer)));
  return wishes;
}

}  // namespace pimcc
