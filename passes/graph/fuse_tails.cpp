#include <algorithm>

#include "passes/graph/passes.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

bool takes_tail(Prim prim) {
  return prim == Prim::Conv || prim == Prim::Dense || prim == Prim::MaxPool || prim == Prim::SumPool ||
         is_elementwise(prim);
}

/// For each node, the element-wise node that all its uses lead to without a change of shape or width; else itself.
std::vector<ValueId> find_sinks(const Graph& graph) {
  std::vector<ValueId> sink(graph.nodes.size(), kNoValue);
  std::vector<int32_t> members(graph.nodes.size());
  for (const Port& output : graph.outputs) sink[output.value] = output.value;
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    if (sink[value] == kNoValue || ++members[sink[value]] > guess::kLongestTail) sink[value] = value;
    for (const ValueId operand : graph[value].operands) {
      const bool follows = is_elementwise(graph[value].prim) && takes_tail(graph[operand].prim) &&
                           graph.shape(operand) == graph.shape(value) &&
                           (graph[operand].type.bits == graph[value].type.bits || is_conversion(graph[value].prim));
      sink[operand] = follows && (sink[operand] == kNoValue || sink[operand] == sink[value]) ? sink[value] : operand;
    }
  }
  return sink;
}

}  // namespace

void fuse_tails(Graph& graph) {
  const std::vector<ValueId> sink = find_sinks(graph);
  std::vector<ValueId> head(graph.nodes.size());
  std::vector<ValueId> last(graph.nodes.size());  // by head
  std::vector<int32_t> depth(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    // Where two layers meet, the later one takes the tail, since the other's result is ready by then.
    head[value] = value;
    for (const ValueId operand : graph[value].operands) {
      depth[value] = std::max(depth[value], depth[operand]);
      if (sink[operand] != sink[value] || sink[operand] == operand) continue;
      if (head[value] == value || depth[head[operand]] > depth[head[value]]) head[value] = head[operand];
    }
    if (takes_tail(graph[value].prim) && !is_elementwise(graph[value].prim)) ++depth[value];
    last[head[value]] = value;
  }
  // Codes are decoded in the tasks of their one reader.
  for (ValueId value = 0; value < graph.size(); ++value) {
    for (const ValueId operand : graph[value].operands) {
      const bool is_alone = graph[operand].prim == Prim::Decode && head[operand] == operand && last[operand] == operand;
      if (is_alone && is_elementwise(graph[value].prim) && head[value] < operand) head[operand] = head[value];
    }
  }
  // A group keeps only its last value, so one whose other values are read elsewhere stays apart.
  std::vector<bool> leaks(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    for (const ValueId operand : graph[value].operands) {
      if (head[operand] != head[value] && last[head[operand]] != operand) leaks[head[operand]] = true;
    }
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    graph.nodes[value].fused_into = head[value] == value || leaks[head[value]] ? kNoValue : head[value];
  }
}

}  // namespace pimcc
