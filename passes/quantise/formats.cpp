// A value that a product reads is encoded where it is made, before any view of it, so that it travels as codes. If all
// its other readers can decode it, only the codes are kept:
//
//   conv -> add -> relu -> encode --+--> conv -> add --> add -> relu -> encode
//                                   +--> decode ----------^
#include "passes/quantise/formats.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/base/error.h"
#include "ir/graph/shapes.h"
#include "passes/quantise/signs.h"

namespace pimcc {
namespace {

constexpr int32_t kNone = ArraySetup::kNoFormat;
/// Narrower codes are too coarse for the value's other readers, such as a skip connection.
constexpr int32_t kSharedCodeBits = 8;
/// Every float format holds the whole numbers up to this.
constexpr int64_t kAlwaysExact = 256;

bool multiplies_weights(const Node& node) { return node.has_weights() || node.is_digital_product(); }

bool is_view(const Node& node) { return is_movement(node.prim) && node.operands.size() == 1; }

/// Indices, large integers and what is about to be rounded need float32, and so does all that they are made from, back
/// to the last product with weights.
std::vector<bool> find_exact_values(const Graph& graph, const Chip& chip) {
  std::vector<bool> is_exact(graph.nodes.size());
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    const bool is_large = !is_float(node.type.dtype) && dtype_range(node.type.dtype).second > kAlwaysExact;
    const bool is_widened = node.type.bits == kFullFloatBits && chip.precision.activation < kFullFloatBits;
    if (is_large || is_widened || node.prim == Prim::Round) is_exact[value] = true;
    if (node.prim == Prim::Gather) is_exact[node.operands[1]] = true;
    if (!is_exact[value] || multiplies_weights(node)) continue;
    for (const ValueId operand : node.operands) is_exact[operand] = true;
  }
  // A change of width would take tasks of its own.
  const auto suits = [&](ValueId operand) { return is_exact[operand] || graph[operand].prim == Prim::Constant; };
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (!(is_view(node) || is_elementwise(node.prim)) || !std::ranges::all_of(node.operands, suits)) continue;
    if (std::ranges::all_of(node.operands, [&](ValueId operand) { return graph[operand].prim == Prim::Constant; }))
      continue;
    is_exact[value] = true;
    for (const ValueId operand : node.operands) is_exact[operand] = true;
  }
  return is_exact;
}

class FormatAssigner {
 public:
  FormatAssigner(const Graph& graph, const Chip& chip)
      : graph_(graph),
        chip_(chip),
        is_exact_(find_exact_values(graph, chip)),
        is_unsigned_(find_unsigned_values(graph)),
        values_(graph.nodes.size()) {}

  Graph run() {
    for (const Port& port : graph_.outputs) values_[port.value].needs_floats = true;
    for (ValueId value = graph_.size() - 1; value >= 0; --value) tell_operands(value);
    result_ = {{}, graph_.inputs, graph_.outputs, graph_.layers, graph_.batch};
    for (ValueId value = 0; value < graph_.size(); ++value) rebuild(value);
    for (auto* ports : {&result_.inputs, &result_.outputs}) {
      for (Port& port : *ports) port.value = values_[port.value].floats;
    }
    return std::move(result_);
  }

 private:
  /// Codes that one value has in common are joined, and then share their scale.
  struct Codes {
    int32_t bits;
    int32_t input_zero;
    int32_t joined_to;
    int32_t number = kNone;
  };

  struct State {
    int32_t codes = kNone;  // that its readers want
    int32_t reads = kNone;  // of a product: the codes of its input
    bool needs_floats = false;
    bool has_decoding_reader = false;
    bool views_codes = false;  // its codes are a view of its operands'
    bool is_weights = false;
    // In the result.
    ValueId floats = kNoValue;
    ValueId coded = kNoValue;
  };

  int32_t root(int32_t codes) {
    while (codes_[codes].joined_to != codes)
      codes = codes_[codes].joined_to = codes_[codes_[codes].joined_to].joined_to;
    return codes;
  }

  bool can_have(ValueId value, int32_t codes) const {
    const int32_t own = values_[value].codes;
    return own == kNone ||
           (codes_[own].bits == codes_[codes].bits && codes_[own].input_zero == codes_[codes].input_zero);
  }

  void ask_for(ValueId value, int32_t codes) {
    int32_t& own = values_[value].codes;
    if (own != kNone) codes_[root(own)].joined_to = root(codes);
    own = codes;
  }

  /// Products with the same weights share their crossbars, and so their formats.
  int32_t codes_of_product(const Node& node) {
    const int32_t bits = node.setup.input_bits != 0 ? node.setup.input_bits : graph_[node.operands[0]].type.bits;
    const int32_t zero = node.setup.arrays.input_zero;
    const auto [entry, is_new] = by_weights_.try_emplace({node.operands[1], bits, zero}, codes_.size());
    if (is_new) codes_.push_back({bits, zero, entry->second});
    return entry->second;
  }

  /// Padding with zeros suits codes, whose 0 is 0. Encoding before a slice would do work for nothing.
  bool can_view_codes(ValueId value) const {
    const Node& node = graph_[value];
    // An input's transpose is free, as its strides, only if it comes first.
    if (node.prim == Prim::Transpose && graph_[node.operands[0]].prim == Prim::Input) return false;
    const auto* padding = std::get_if<Padding>(&node.attributes);
    if (!is_movement(node.prim) || node.prim == Prim::Gather || (padding != nullptr && padding->value != 0))
      return false;
    return std::ranges::all_of(node.operands, [&](ValueId operand) {
      return graph_[operand].prim != Prim::Constant && can_have(operand, values_[value].codes) &&
             element_count(graph_.shape(operand)) <= element_count(node.type.shape);
    });
  }

  /// Only a node that takes a tail can encode its values before it stores them.
  bool can_keep_codes_alone(ValueId value) const {
    const State& own = values_[value];
    const Node& node = graph_[value];
    if (own.codes == kNone) return false;
    const Codes& codes = codes_[own.codes];
    const bool is_fine =
        codes.input_zero != ArraySetup::kRealInputs || (codes.bits >= kSharedCodeBits && !is_exact_[value]);
    return is_fine && (own.views_codes || node.has_weights() || is_pool(node.prim) || is_elementwise(node.prim));
  }

  /// Once all its readers have told it what they need.
  void tell_operands(ValueId value) {
    const Node& node = graph_[value];
    State& own = values_[value];
    own.views_codes = own.codes != kNone && can_view_codes(value);
    if (own.has_decoding_reader && !can_keep_codes_alone(value)) own.needs_floats = true;
    if (multiplies_weights(node)) {
      own.reads = codes_of_product(node);
      values_[node.operands[1]].is_weights = true;
      if (can_have(node.operands[0], own.reads)) return ask_for(node.operands[0], own.reads);
    }
    for (const ValueId operand : node.operands) {
      const bool decodes =
          is_pool(node.prim) || (is_elementwise(node.prim) && graph_.shape(operand) == node.type.shape);
      if (own.views_codes) ask_for(operand, own.codes);
      if (decodes) values_[operand].has_decoding_reader = true;
      if (own.views_codes ? own.needs_floats : !decodes) values_[operand].needs_floats = true;
    }
  }

  int32_t number_of(int32_t codes) {
    int32_t& number = codes_[root(codes)].number;
    if (number == kNone) number = formats_++;
    return number;
  }

  int32_t float_bits(ValueId value) const { return is_exact_[value] ? kFullFloatBits : chip_.vector.float_bits(); }

  ValueId add(Node node) {
    result_.nodes.push_back(std::move(node));
    return result_.size() - 1;
  }

  ValueId convert(Prim prim, ValueId source, int32_t codes, int32_t bits, int32_t layer) {
    Node node{.prim = prim, .type = result_[source].type, .operands = {source}, .layer = layer};
    node.type.bits = bits;
    node.setup.arrays.code_format = number_of(codes);
    return add(std::move(node));
  }

  ValueId encode(ValueId value, int32_t codes) {
    return convert(Prim::Encode, values_[value].floats, codes, codes_[codes].bits, graph_[value].layer);
  }

  /// Whether the codes need all their bits for the magnitude. A quantised model's do, unless its zero is in the middle.
  /// One more bit would double a pulse, so there calibration leaves the sign's bit unused instead.
  bool lacks_sign_bit(ValueId input, const Codes& codes, const Dac& dac) const {
    if (codes.input_zero == ArraySetup::kRealInputs) return is_unsigned_[input] && !dac.pulse_width;
    const int64_t middle = int64_t{1} << (codes.bits - 1);
    return codes.input_zero != middle && codes.input_zero != middle - 1;
  }

  void read_codes(Node& product, ValueId value) {
    const int32_t codes = values_[value].reads;
    const ValueId input = graph_[value].operands[0];
    const bool is_shared = values_[input].codes != kNone && root(values_[input].codes) == root(codes);
    const ValueId coded = is_shared ? values_[input].coded : encode(input, codes);
    product.operands = {coded, values_[product.operands[1]].floats};
    product.setup.input_bits = 0;  // the codes have that width
    if (product.is_digital_product()) {
      product.operands[0] = convert(Prim::Decode, coded, codes, product.type.bits, product.layer);
    } else {
      const auto [sums, is_new] = sums_.try_emplace({graph_[value].operands[1], root(codes), product.setup.sum_bits});
      if (is_new) sums->second = formats_++;
      product.setup.arrays.sum_format = sums->second;
      const int32_t kind = std::min(product.setup.core_kind, chip_.kind_count() - 1);
      const Dac& dac = chip_.parts_of_kind(kind).dac;
      if (dac.signed_inputs && lacks_sign_bit(input, codes_[codes], dac)) product.setup.arrays.unsigned_inputs = 1;
    }
    product.setup.arrays.code_format = number_of(codes);
  }

  void read_floats(Node& node) {
    for (ValueId& operand : node.operands) {
      const State& source = values_[operand];
      if (source.needs_floats || source.codes == kNone) {
        operand = source.floats;
      } else if (is_pool(node.prim)) {
        operand = source.coded;
        node.setup.arrays.code_format = number_of(source.codes);
      } else {
        operand = convert(Prim::Decode, source.coded, source.codes, node.type.bits, node.layer);
      }
    }
  }

  void rebuild(ValueId value) {
    State& own = values_[value];
    Node node = graph_[value];
    node.fused_into = kNoValue;
    if (own.views_codes) {
      Node view = node;
      for (ValueId& operand : view.operands) operand = values_[operand].coded;
      view.type.bits = codes_[own.codes].bits;
      own.coded = add(std::move(view));
      if (!own.needs_floats) return;
    }
    if (!own.is_weights) node.type.bits = float_bits(value);
    multiplies_weights(node) ? read_codes(node, value) : read_floats(node);
    own.floats = add(std::move(node));
    if (own.codes != kNone && !own.views_codes) own.coded = encode(value, own.codes);
  }

  const Graph& graph_;
  const Chip& chip_;
  const std::vector<bool> is_exact_;
  const std::vector<bool> is_unsigned_;
  std::vector<State> values_;
  std::vector<Codes> codes_;
  std::map<std::array<int32_t, 3>, int32_t> by_weights_;  // into codes_
  std::map<std::array<int32_t, 3>, int32_t> sums_;        // their numbers, by weights, codes and width
  int32_t formats_ = 0;
  Graph result_;
};

bool has_conversions(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return is_conversion(node.prim); });
}

bool may_hold_whole_numbers(const Node& node) {
  return node.prim == Prim::Encode || node.prim == Prim::Constant || is_movement(node.prim);
}

/// No chip wrote such a width, so it is a wish that must not be dropped.
void refuse_odd_floats(const Graph& graph) {
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    const int32_t bits = node.type.bits;
    if (may_hold_whole_numbers(node) || bits == 0 || bits == kHalfFloatBits || bits == kFullFloatBits) continue;
    fail("%{} has {} bits, but is a float, which has {} or {}; give that width to the encode that a product reads",
         value, bits, kHalfFloatBits, kFullFloatBits);
  }
}

/// The width of the encoding that a product reads, through any views.
int32_t encoded_bits(const Graph& graph, ValueId value) {
  while (graph[value].prim != Prim::Encode && !graph[value].operands.empty()) value = graph[value].operands[0];
  return graph[value].type.bits;
}

}  // namespace

void assign_formats(Graph& graph, const Chip& chip) { graph = FormatAssigner(graph, chip).run(); }

bool suits_formats_of(const Graph& graph, const Chip& chip) {
  if (!chip.rules.number_formats) return !has_conversions(graph);
  const auto is_float_of_chip = [&](int32_t bits) {
    return bits == kFullFloatBits || bits == chip.vector.float_bits();
  };
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    if (multiplies_weights(node) && !node.setup.arrays.reads_codes()) return false;
    return may_hold_whole_numbers(node) || is_float_of_chip(node.type.bits);
  });
}

void strip_formats(Graph& graph, const Chip& chip) {
  if (!has_conversions(graph)) return;
  refuse_odd_floats(graph);
  const Graph formatted = graph;
  std::vector<bool> keeps_width(graph.nodes.size());
  for (Node& node : graph.nodes) {
    for (ValueId& operand : node.operands) {
      while (is_conversion(formatted[operand].prim)) operand = formatted[operand].operands[0];
    }
    node.setup.arrays.code_format = node.setup.arrays.sum_format = kNone;
    node.setup.arrays.unsigned_inputs = 0;
    if (multiplies_weights(node)) keeps_width[node.operands[1]] = true;
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    Node& node = graph.nodes[value];
    // What is wider than this chip's floats stays so.
    const bool is_widened = node.type.bits == kFullFloatBits && chip.vector.float_bits() < kFullFloatBits;
    if (!keeps_width[value] && !(is_widened && chip.rules.number_formats)) node.type.bits = 0;
    if (!multiplies_weights(node)) continue;
    const int32_t bits = encoded_bits(formatted, formatted[value].operands[0]);
    const bool has_other_width = graph[node.operands[0]].type.bits != 0;
    if (bits != chip.precision.activation || has_other_width) node.setup.input_bits = bits;
  }
  for (Port& port : graph.outputs) {
    while (is_conversion(formatted[port.value].prim)) port.value = formatted[port.value].operands[0];
  }
  remove_unused_nodes(graph);
}

}  // namespace pimcc
