#include "frontend/onnx/node_order.h"

#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "ir/base/error.h"

namespace pimcc {
namespace {

void add_free_names(const OnnxGraph& graph, std::vector<std::string>& names) {
  std::unordered_set<std::string_view> own;
  for (const OnnxPort& port : graph.inputs) own.insert(port.name);
  for (const auto& [name, tensor] : graph.initializers) own.insert(name);
  for (const OnnxNode& node : graph.nodes) own.insert(node.outputs.begin(), node.outputs.end());
  for (const OnnxNode& node : graph.nodes) {
    for (std::string& name : names_read_by(node)) {
      if (!own.contains(name)) names.push_back(std::move(name));
    }
  }
  for (const OnnxPort& port : graph.outputs) {
    if (!own.contains(port.name)) names.push_back(port.name);
  }
}

std::unordered_map<std::string_view, size_t> find_producers(const OnnxGraph& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) {
      if (name.empty() || producers.emplace(name, index).second) continue;
      fail("the tensor '{}' is computed twice, the second time by the node '{}'; export the model again", name,
           graph.nodes[index].name);
    }
  }
  return producers;
}

struct Links {
  bool is_needed = false;
  size_t waits_for = 0;
  std::vector<size_t> producers, users;
};

/// Walks from a node that never became ready to one that is on the cycle itself.
size_t find_cycle(const std::vector<Links>& links, size_t index) {
  std::vector<bool> seen(links.size());
  while (!seen[index]) {
    seen[index] = true;
    for (const size_t producer : links[index].producers) {
      if (links[producer].waits_for == 0) continue;
      index = producer;
      break;
    }
  }
  return index;
}

}  // namespace

std::vector<std::string> names_read_by(const OnnxNode& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) add_free_names(**graph, names);
  }
  return names;
}

std::vector<const OnnxNode*> needed_nodes(const OnnxGraph& graph, const std::vector<std::string>& outputs) {
  const auto producers = find_producers(graph);
  std::vector<Links> links(graph.nodes.size());
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) -> std::optional<size_t> {
    const auto found = producers.find(name);
    if (found == producers.end()) return std::nullopt;
    if (!std::exchange(links[found->second].is_needed, true)) unvisited.push_back(found->second);
    return found->second;
  };
  for (const std::string& name : outputs) need(name);

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  while (!unvisited.empty()) {
    const size_t index = unvisited.back();
    unvisited.pop_back();
    for (const std::string& name : names_read_by(graph.nodes[index])) {
      if (const std::optional<size_t> producer = need(name)) {
        links[index].producers.push_back(*producer);
        links[*producer].users.push_back(index);
      }
    }
    links[index].waits_for = links[index].producers.size();
    if (links[index].waits_for == 0) ready.push(index);
  }

  std::vector<const OnnxNode*> order;
  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    order.push_back(&graph.nodes[index]);
    for (const size_t user : links[index].users) {
      if (--links[user].waits_for == 0) ready.push(user);
    }
  }
  for (size_t index = 0; index < links.size(); ++index) {
    if (links[index].waits_for == 0) continue;
    fail("the graph has a cycle through the node '{}'; export the model again",
         graph.nodes[find_cycle(links, index)].name);
  }
  return order;
}

}  // namespace pimcc
