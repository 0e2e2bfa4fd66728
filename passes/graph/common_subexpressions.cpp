#include <algorithm>
#include <span>
#include <unordered_set>

#include "passes/graph/passes.h"

namespace pimcc {
namespace {

template <typename T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Constants compare by their bits, which tells -0 from 0 and lets NaNs be equal.
std::string_view data_bytes(const Node& node) {
  if (!node.data) return {};
  if (node.data->is_missing()) return {reinterpret_cast<const char*>(&node.data->missing_id), sizeof(uint64_t)};
  return is_float(node.data->dtype) ? bytes_of(node.data->floats) : bytes_of(node.data->ints);
}

// What tells apart the many slices or picks of one operand.
std::string_view selection_bytes(const Node& node) {
  if (const auto* strided = std::get_if<Strided>(&node.attributes)) return bytes_of(strided->starts);
  if (const auto* picks = std::get_if<Picks>(&node.attributes)) return bytes_of(picks->indices);
  return {};
}

size_t hash_node(const Node& node) {
  constexpr size_t kHashedBytes = 1 << 14;  // weights that differ at all do so early
  auto hash = static_cast<size_t>(node.prim);
  for (const std::string_view part :
       {bytes_of(node.operands), bytes_of(node.type.shape), selection_bytes(node), data_bytes(node)}) {
    hash = hash * 31 + std::hash<std::string_view>()(part.substr(0, kHashedBytes));
  }
  return hash;
}

bool same_result(const Node& a, const Node& b) {
  return a.prim == b.prim && a.operands == b.operands && a.type == b.type && a.attributes == b.attributes &&
         a.fused_into == b.fused_into && a.setup == b.setup && data_bytes(a) == data_bytes(b);
}

}  // namespace

void eliminate_common_subexpressions(Graph& graph) {
  const auto hash = [&](ValueId value) { return hash_node(graph[value]); };
  const auto equal = [&](ValueId a, ValueId b) { return same_result(graph[a], graph[b]); };
  std::unordered_set<ValueId, decltype(hash), decltype(equal)> seen(graph.nodes.size(), hash, equal);
  std::vector<ValueId> first(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    Node& node = graph.nodes[value];
    for (ValueId& operand : node.operands) operand = first[operand];
    if (node.fused_into != kNoValue) node.fused_into = first[node.fused_into];
    first[value] = node.prim == Prim::Input ? value : *seen.insert(value).first;
  }
  for (Port& port : graph.outputs) port.value = first[port.value];
  remove_unused_nodes(graph);
}

}  // namespace pimcc
