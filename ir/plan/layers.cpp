#include "ir/plan/layers.h"

#include <map>

#include "ir/base/error.h"
#include "ir/plan/plan.h"

namespace pimcc {

Widths Widths::of(const Chip& chip) {
  const Precision& precision = chip.precision;
  return {precision.activation, precision.weight, precision.partial_sum, precision.activation};
}

namespace {

bool waits_for_all_pixels(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (is_pool(node.prim)) return conv_shape(graph, value).out == Extent{1, 1};
  const auto* reduced = std::get_if<Axis>(&node.attributes);
  const bool reduces_pixels =
      reduced != nullptr && node.prim != Prim::Concat && reduced->axis + 1 < std::ssize(node.type.shape);
  // With a cache, a token waits only for those before it.
  return reduces_pixels || (node.prim == Prim::Attention && std::get<Attending>(node.attributes).context == 0);
}

void count_overlapping_layers(const Graph& graph, WeightLayers& layers) {
  std::vector<int32_t> stretch;
  for (ValueId value = 0; value <= graph.size(); ++value) {
    if (value == graph.size() || waits_for_all_pixels(graph, value)) {
      const int64_t count = 2 * stretch.size() < layers.list.size() ? std::ssize(stretch) : 0;
      for (const int32_t index : stretch) layers.list[index].overlapping_layers = count;
      stretch.clear();
    } else if (layers.index_of[value] != kNoWeights && layers.list[layers.index_of[value]].shape.pixels() > 1) {
      stretch.push_back(layers.index_of[value]);
    }
  }
}

void add_to_tail(LongTail& tail, Prim prim) {
  constexpr std::array kFunctions = {Prim::Erf, Prim::Exp, Prim::Log, Prim::Sqrt, Prim::Recip, Prim::Div};
  if (std::ranges::count(kFunctions, prim) > 0) {
    ++tail.functions;
  } else if (prim != Prim::Add && prim != Prim::Relu && !is_conversion(prim)) {
    ++tail.operations;
  }
}

}  // namespace

std::vector<int64_t> WeightLayer::signature() const {
  const Window& window = shape.window;
  std::vector<int64_t> key{shape.batch,
                           shape.channels,
                           shape.filters,
                           window.groups,
                           bits.input,
                           bits.weight,
                           bits.sum,
                           bits.output,
                           bits.driven,
                           setup.scale_rows,
                           setup.core_kind,
                           setup.arrays.adc_bits,
                           setup.arrays.whole_weights,
                           setup.arrays.input_zero,
                           setup.arrays.unsigned_inputs,
                           static_cast<int64_t>(setup.unit)};
  for (const Extent& pair :
       {shape.in, shape.out, window.kernel, window.strides, window.dilations, window.pads_before}) {
    key.insert(key.end(), pair.begin(), pair.end());
  }
  for (const char letter : setup.arrays.device.text()) key.push_back(letter);
  return key;
}

bool WeightLayer::loops_under(const Lowering& lowering, const Chip& chip) const {
  const int64_t sums = lowering.copies * lowering.form.pack[1] * lowering.block_filters;
  const int64_t room = chip.parts_of_kind(setup.core_kind).accumulator.bytes;
  return chip.has_product_loops(setup.core_kind) && lowering.form.suits_loop() && sums * bits.sum_bytes() <= room;
}

WeightLayers find_weight_layers(const Graph& graph, const Chip& chip) {
  WeightLayers layers;
  layers.index_of.assign(graph.nodes.size(), kNoWeights);
  std::map<std::pair<ValueId, std::vector<int64_t>>, int32_t> known;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (!node.has_weights()) continue;
    if (node.setup.core_kind >= chip.kind_count() || chip.parts_of_kind(node.setup.core_kind).crossbar.count == 0) {
      fail(
          "layer '{}': chip '{}' has no arrays of 'core_kind' {}; remove that from the IR, or use the chip that it is "
          "for",
          graph.layers[node.layer], chip.name, node.setup.core_kind);
    }
    const ValueId weights = node.operands[1];
    const int64_t stored = graph[node.operands[0]].type.bits;
    const int64_t driven = node.setup.input_bits != 0 ? node.setup.input_bits : stored;
    const Widths bits{.input = bytes_for_bits(driven) == bytes_for_bits(stored) ? stored : driven,
                      .weight = graph[weights].type.bits,
                      .sum = node.setup.sum_bits != 0 ? node.setup.sum_bits : chip.precision.partial_sum,
                      .output = node.type.bits,
                      .driven = driven};
    WeightLayer found{
        .shape = conv_shape(graph, value), .bits = bits, .name = graph.layers[node.layer], .setup = node.setup};
    std::vector<int64_t> key = found.signature();
    key.insert(key.end(), {node.setup.arrays.code_format, node.setup.arrays.sum_format});
    const auto [entry, is_new] = known.try_emplace({weights, key}, layers.list.size());
    if (is_new) layers.list.push_back(std::move(found));
    WeightLayer& layer = layers.list[entry->second];
    layer.nodes.push_back(value);
    layer.uses = std::ssize(layer.nodes);
    layers.index_of[value] = entry->second;
  }
  for (const Node& node : graph.nodes) {
    if (node.fused_into == kNoValue || layers.index_of[node.fused_into] == kNoWeights) continue;
    WeightLayer& layer = layers.list[layers.index_of[node.fused_into]];
    if (layer.nodes.front() == node.fused_into) add_to_tail(layer.tail, node.prim);
  }
  count_overlapping_layers(graph, layers);
  return layers;
}

}  // namespace pimcc
