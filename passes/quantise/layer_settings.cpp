#include "passes/quantise/layer_settings.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/plan/tile.h"
#include "passes/quantise/quantised_layers.h"

namespace pimcc {
namespace {

/// Returns the width of the weights; 0 for the chip's.
int32_t adopt_quantisation(Node& node, const WholeWeights& weights, std::optional<LevelRange> inputs,
                           const LayerSettings& settings) {
  const bool keeps_weights = settings.weight == 0 || settings.weight == weights.bits;
  const bool keeps_blocks = settings.group == 0 || weights.scale_rows % settings.group == 0;
  // Wider cells hold a column's integers too, but they are the remedy for tiles as short as a block.
  if (weights.is_exact && keeps_blocks &&
      (keeps_weights || (settings.weight > weights.bits && weights.scale_rows == 0))) {
    node.setup.arrays.whole_weights = 1;
    node.setup.scale_rows = weights.scale_rows;
  }
  if (inputs) {
    const auto bits = std::max(1, static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(inputs->span()))));
    node.setup.input_bits = bits;
    if (settings.activation == 0 || settings.activation >= bits)
      node.setup.arrays.input_zero = static_cast<int32_t>(-inputs->lowest);
  }
  return weights.bits;
}

/// The vector unit takes the model's integers as they are.
WholeWeights whole_weights_of(const Graph& graph, const Node& node, const Chip& chip) {
  if (node.has_weights()) return find_whole_weights(graph, node, chip.of_kind(node.setup.core_kind));
  const Tensor& weights = *graph[node.operands[1]].data;
  const auto [bits, block] = weights.quantised;
  const bool has_blocks = block > 0 && block < weights.shape.back();
  return {bits, has_blocks ? static_cast<int32_t>(std::gcd<int64_t>(weights.shape.back(), block)) : 0, true};
}

bool takes_settings(const Node& node) { return node.has_weights() || node.is_digital_product(); }

void overlay(ProductSetup& setup, const LayerSettings& settings) {
  if (settings.activation != 0) setup.input_bits = settings.activation;
  if (settings.partial_sum != 0) setup.sum_bits = settings.partial_sum;
  if (settings.adc_bits != 0) setup.arrays.adc_bits = settings.adc_bits;
  if (settings.unit != LayerUnit::Any) setup.unit = settings.unit;
  setup.arrays.device.overlay(settings.device);
}

void check_device(const LayerDevice& device, const std::string& layer, Chip chip) try {
  device.apply(chip);
} catch (const UserError& error) {
  fail("layer '{}': {}", layer, error.what());
}

/// What is still open takes the widths of its kind of core. Returns that of the weights.
int32_t take_widths_of_kind(ProductSetup& setup, int32_t weight_bits, const Chip& chip) {
  const Precision& own = chip.parts_of_kind(setup.core_kind).precision;
  const auto take = [&](int32_t& bits, int64_t Precision::*width) {
    if (bits == 0 && own.*width != chip.precision.*width) bits = static_cast<int32_t>(own.*width);
  };
  take(setup.input_bits, &Precision::activation);
  take(setup.sum_bits, &Precision::partial_sum);
  take(weight_bits, &Precision::weight);
  return weight_bits;
}

/// A tile's column has a scale of its own anyway, and the vector unit takes groups that divide a filter evenly.
void limit_group(const Graph& graph, Node& node, int32_t group, const Chip& chip) {
  if (group == 0) return;
  if (node.is_digital_product()) {
    const int64_t inputs = graph.shape(node.operands[1]).back();
    group = static_cast<int32_t>(std::min<int64_t>(group, inputs));
    while (inputs % group != 0) --group;
  } else if (group >= chip.parts_of_kind(node.setup.core_kind).crossbar.rows) {
    return;
  }
  node.setup.scale_rows = group;
}

/// Layers that share weights may want them at different widths, and then each width gets a constant of its own.
void set_weight_widths(Graph& graph, const std::vector<int32_t>& widths) {
  std::vector<Node> nodes;
  std::vector<ValueId> moved;
  std::map<std::pair<ValueId, int32_t>, ValueId> copies;
  for (Node& node : graph.nodes) {
    const int32_t bits = widths[moved.size()];
    for (ValueId& operand : node.operands) operand = moved[operand];
    if (node.fused_into != kNoValue) node.fused_into = moved[node.fused_into];
    if (bits != 0) {
      const auto [entry, is_new] = copies.try_emplace({node.operands[1], bits}, static_cast<ValueId>(nodes.size()));
      if (is_new) nodes.emplace_back(Node(nodes[node.operands[1]])).type.bits = bits;
      node.operands[1] = entry->second;
    }
    moved.push_back(static_cast<ValueId>(nodes.size()));
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.value = moved[port.value];
  }
  remove_unused_nodes(graph);
}

/// Back to the layers before, so that no narrower value lies between their sums and the wide input.
void widen_sources(Graph& graph, const Chip& chip) {
  std::vector<int32_t> wanted(graph.nodes.size());
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    Node& node = graph.nodes[value];
    if (wanted[value] > chip.precision.activation && node.type.bits == 0) node.type.bits = wanted[value];
    // The vector unit reads and writes at one width.
    const bool may_use_vector =
        node.is_digital_product() || (node.prim == Prim::Conv && conv_shape(graph, value).depthwise());
    if (may_use_vector && node.setup.input_bits > chip.precision.activation)
      node.type.bits = std::max(node.type.bits, node.setup.input_bits);
    const int32_t bits = takes_settings(node) ? node.setup.input_bits : wanted[value];
    for (const ValueId operand : std::span(node.operands).first(takes_settings(node) ? 1 : node.operands.size()))
      wanted[operand] = std::max(wanted[operand], bits);
  }
  // A view has the width of what it shows, which another reader may have made wider still.
  for (Node& node : graph.nodes) {
    if (is_movement(node.prim) && node.operands.size() == 1)
      node.type.bits = std::max(node.type.bits, graph[node.operands[0]].type.bits);
  }
}

}  // namespace

LayerRules match_layer_rules(LayerRules rules, const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.has_weights()) names.push_back(graph.layers[node.layer]);
  }
  for (LayerRule& rule : rules) {
    if (rule.is_exact) continue;  // the mapper checks those, among the layers that are left by then
    if (std::ranges::find(graph.layers, rule.pattern) != graph.layers.end()) rule.pattern = pattern_for(rule.pattern);
    if (std::ranges::any_of(names, [&](const std::string& name) { return rule.matches(name); })) continue;
    fail("the pattern '{}' matches no layer with weights{}; {} lists the layers", rule.pattern,
         did_you_mean(rule.pattern, names), command_ref("inspect"));
  }
  return rules;
}

void apply_layer_settings(Graph& graph, const LayerRules& rules, const Chip& chip) {
  std::vector<std::optional<LevelRange>> whole_values;
  std::vector<int32_t> widths(graph.nodes.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    Node& node = graph.nodes[value];
    if (!is_product(node.prim)) continue;
    const LayerSettings settings = settings_for(rules, graph.layers[node.layer]);
    if (settings.unit == LayerUnit::Digital && graph[node.operands[1]].prim == Prim::Constant)
      node.setup.unit = LayerUnit::Digital;
    if (!takes_settings(node)) continue;
    const bool is_settled = graph[node.operands[1]].type.bits != 0;  // by IR text
    const WholeWeights weights = is_settled ? WholeWeights{} : whole_weights_of(graph, node, chip);
    if (weights.bits != 0) {
      if (whole_values.empty()) whole_values = find_whole_values(graph);
      widths[value] = adopt_quantisation(node, weights, whole_values[node.operands[0]], settings);
    }
    overlay(node.setup, settings);
    if (!settings.device.empty()) check_device(node.setup.arrays.device, graph.layers[node.layer], chip);
    const auto stated = graph.input_ranges.find(graph.layers[node.layer]);
    if (stated != graph.input_ranges.end()) node.setup.arrays.input_range = stated->second;
    limit_group(graph, node, settings.group, chip);
    if (settings.weight != 0) widths[value] = settings.weight;
    if (!is_settled) widths[value] = take_widths_of_kind(node.setup, widths[value], chip);
    const Crossbar& array = chip.parts_of_kind(node.setup.core_kind).crossbar;
    if (node.is_digital_product()) {
      if (widths[value] == 0 && !is_settled) widths[value] = static_cast<int32_t>(chip.precision.weight);
    } else if (widths[value] != 0 &&
               chip.weights_per_row(widths[value], chip.device.differential, node.setup.core_kind) == 0) {
      fail(
          "layer '{}': a crossbar's row of {} {}-bit cells holds no 'weight' of {} bits; use fewer bits, or more "
          "columns",
          graph.layers[node.layer], array.columns, array.cell_bits, widths[value]);
    }
  }
  graph.input_ranges.clear();
  if (std::ranges::any_of(widths, [](int32_t bits) { return bits != 0; })) set_weight_widths(graph, widths);
  if (std::ranges::any_of(graph.nodes,
                          [&](const Node& node) { return node.setup.input_bits > chip.precision.activation; }))
    widen_sources(graph, chip);
}

}  // namespace pimcc
