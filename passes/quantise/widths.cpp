#include "passes/quantise/widths.h"

#include <map>

#include <algorithm>
#include "ir/base/error.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

constexpr int32_t kWidestStoredElement = 32;

std::vector<bool> find_weights(const Graph& graph) {
  std::vector<bool> is_weights(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.prim == Prim::Conv || node.prim == Prim::Dense) is_weights[node.operands[1]] = true;
  }
  return is_weights;
}

int32_t chips_width(const Chip& chip, bool is_weights) {
  return static_cast<int32_t>(is_weights ? chip.precision.weight : chip.precision.activation);
}

/// The value that a node only shows in another order, without a task that could change its width.
ValueId viewed_operand(const Graph& graph, const Node& node) {
  const bool is_view = is_movement(node.prim) && node.operands.size() == 1;
  return is_view && graph[node.operands[0]].prim != Prim::Constant ? node.operands[0] : kNoValue;
}

bool some_kind_holds(int32_t weight_bits, const Chip& chip) {
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
    if (chip.weights_per_row(weight_bits, chip.device.differential, kind) > 0) return true;
  }
  return false;
}

std::string width_fault(const Graph& graph, const Node& node, bool is_weights, const Chip& chip) {
  const int32_t bits = node.type.bits;
  if (bits > kWidestStoredElement) return fmt::format("the chip stores at most {}", kWidestStoredElement);
  if (is_weights && !some_kind_holds(bits, chip)) {
    return "a crossbar's row holds no weight as wide; use fewer bits, or more columns";
  }
  if (const ValueId source = viewed_operand(graph, node); source != kNoValue && graph[source].type.bits != bits) {
    return fmt::format("it only moves %{}, which has {}; give both the same width", source, graph[source].type.bits);
  }
  if (node.fused_into != kNoValue && graph[node.fused_into].type.bits != bits && !chip.rules.number_formats) {
    return fmt::format("it is fused into %{}, which has {}; give both the same width, or remove its fused_into",
                       node.fused_into, graph[node.fused_into].type.bits);
  }
  return {};
}

bool follows_chip(const Graph& graph, const Chip& chip) {
  return count_own_widths(graph, chip) == 0 &&
         std::ranges::all_of(graph.nodes, [](const Node& node) { return node.setup == ProductSetup{}; });
}

/// Of a graph that has only the chip's widths. If it had any, it has them all afterwards.
void rewrite_without_widths(Graph& graph, const Chip& chip, const std::function<void(Graph&)>& rewrite) {
  bool had_widths = false;
  for (Node& node : graph.nodes) {
    had_widths = had_widths || node.type.bits != 0;
    node.type.bits = 0;
  }
  const int64_t batch = graph.batch;
  std::map<std::string, InputRange> input_ranges = graph.input_ranges;
  rewrite(graph);
  graph.batch = batch;
  graph.input_ranges = std::move(input_ranges);
  if (had_widths) assign_widths(graph, chip);
}

/// How many nodes of each primitive the outputs need, without the constants, which a rewrite may merge.
std::map<Prim, int64_t> census(Graph graph) {
  remove_unused_nodes(graph);
  std::map<Prim, int64_t> counts;
  for (const Node& node : graph.nodes) ++counts[node.prim];
  counts.erase(Prim::Constant);
  return counts;
}

}  // namespace

void assign_widths(Graph& graph, const Chip& chip) {
  const std::vector<bool> is_weights = find_weights(graph);
  for (ValueId value = 0; value < graph.size(); ++value) {
    Node& node = graph.nodes[value];
    if (node.type.bits == 0) {
      const ValueId source = viewed_operand(graph, node);
      node.type.bits = source != kNoValue ? graph[source].type.bits : chips_width(chip, is_weights[value]);
    }
    if (const std::string fault = width_fault(graph, node, is_weights[value], chip); !fault.empty()) {
      fail("layer '{}': %{} ({}) has a width of {} bits, but {}", graph.layers[node.layer], value, prim_name(node.prim),
           node.type.bits, fault);
    }
  }
}

int64_t count_own_widths(const Graph& graph, const Chip& chip) {
  const std::vector<bool> is_weights = find_weights(graph);
  int64_t count = 0;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const int32_t bits = graph[value].type.bits;
    if (bits != 0 && bits != chips_width(chip, is_weights[value])) ++count;
  }
  return count;
}

void optimise_keeping_widths(Graph& graph, const Chip& chip, const std::function<void(Graph&)>& rewrite) {
  if (follows_chip(graph, chip)) rewrite_without_widths(graph, chip, rewrite);
}

void legalise_keeping_widths(Graph& graph, const Chip& chip, const std::function<void(Graph&)>& rewrite) {
  if (follows_chip(graph, chip)) return rewrite_without_widths(graph, chip, rewrite);
  Graph rewritten = graph;
  rewrite_without_widths(rewritten, chip, rewrite);
  if (census(std::move(rewritten)) == census(graph)) return;
  fail(
      "the IR sets widths of its own, which would be lost in the rewriting that it still needs; remove them, compile "
      "it "
      "for this chip with {}, and set them in the result",
      option_ref("stop-after", "graph"));
}

}  // namespace pimcc
