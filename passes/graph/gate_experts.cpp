// Exporters write a router in many ways, so none is matched. A *gate* is any value that comparisons make of one other
// value, the router's scores, and by which rows of something else are multiplied. Whether it is a top-k is found by
// evaluating it. A product is an expert if each of its rows reaches the outputs only times one element of a gate.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "ir/base/error.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/shapes.h"
#include "passes/graph/passes.h"

namespace pimcc {
namespace {

/// Larger values are no router's.
constexpr int64_t kMostScores = 1 << 20;

int64_t row_length(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }
int64_t row_count(const Shape& shape) { return element_count(shape) / std::max<int64_t>(row_length(shape), 1); }

/// What a row of a value is multiplied by, on all its ways to the outputs.
struct Factor {
  static constexpr ValueId kUnread = -2;

  ValueId gate = kUnread;  // or kNoValue, if it always counts
  int64_t element = 0;

  void join(const Factor& other) {
    if (other.gate == kUnread) return;
    *this = gate == kUnread || *this == other ? other : Factor{kNoValue};
  }
  bool operator==(const Factor&) const = default;
};

/// The row of `operand` that lies at these coordinates, where its axes of size 1 broadcast.
int64_t row_at(const Shape& at, const Shape& operand) {
  int64_t row = 0;
  for (size_t axis = 0; axis + 1 < operand.size(); ++axis)
    row = row * operand[axis] + at[at.size() - operand.size() + axis] % operand[axis];
  return row;
}

/// Of the row's first element.
Shape coordinates_of(int64_t row, const Shape& shape) {
  Shape at(shape.size());
  for (auto axis = std::ssize(shape) - 2; axis >= 0; row /= shape[axis--]) at[axis] = row % shape[axis];
  return at;
}

class ExpertFinder {
 public:
  explicit ExpertFinder(const Graph& graph)
      : graph_(graph), scores_(graph.nodes.size()), compares_(graph.nodes.size()), always_(graph.nodes.size()) {
    for (ValueId value = 0; value < graph.size(); ++value) find_scores(value);
    for (const Port& port : graph.outputs) always_[port.value] = true;
    for (ValueId value = graph.size() - 1; value >= 0; --value) tell_operands(value);
  }

  /// By the router's scores: its experts, each with the factors of its rows.
  std::map<ValueId, std::map<ValueId, std::vector<Factor>>> experts() const {
    std::map<ValueId, std::map<ValueId, std::vector<Factor>>> found;
    for (const auto& entry : factors_) {
      const std::vector<Factor>& rows = entry.second;
      const ValueId gate = rows.front().gate;
      const bool has_one_gate = gate >= 0 && std::ranges::count(rows, gate, &Factor::gate) == std::ssize(rows);
      if (graph_[entry.first].prim == Prim::Dense && !always_[entry.first] && has_one_gate)
        found[scores_[gate]].insert(entry);
    }
    return found;
  }

  /// All that comparisons make of the scores, if those rise along each row from `lowest` on.
  std::map<ValueId, Tensor> evaluate_gates(ValueId scores, float lowest, float rise) const {
    std::map<ValueId, Tensor> known;
    Tensor& given = known[scores] = Tensor::zeros(DType::F32, graph_.shape(scores));
    const int64_t length = row_length(given.shape);
    for (int64_t at = 0; at < given.size(); ++at)
      given.floats[at] = lowest + rise * static_cast<float>(at % length) / static_cast<float>(length);
    for (ValueId value = scores + 1; value < graph_.size(); ++value) {
      if (scores_[value] != scores) continue;
      std::vector<const Tensor*> operands;
      for (const ValueId operand : graph_[value].operands) {
        const Tensor* data = graph_[operand].data.get();
        if (data != nullptr && data->is_missing()) known[operand] = ones_like(*data);
        operands.push_back(known.contains(operand) ? &known[operand] : data);
      }
      known[value] = evaluate_node(graph_[value], operands);
    }
    return known;
  }

 private:
  static Tensor ones_like(const Tensor& missing) {
    Tensor ones = Tensor::zeros(missing.dtype, missing.shape);
    std::ranges::fill(ones.floats, 1.0F);
    std::ranges::fill(ones.ints, 1);
    return ones;
  }

  /// A value is its own scores unless it is made of constants and of one other's alone, without a product.
  void find_scores(ValueId value) {
    const Node& node = graph_[value];
    std::set<ValueId> sources;
    for (const ValueId operand : node.operands) {
      if (graph_[operand].prim != Prim::Constant) sources.insert(scores_[operand]);
    }
    const bool follows = sources.size() == 1 && !node.has_weights() && node.prim != Prim::Attention;
    scores_[value] = follows ? *sources.begin() : value;
    const auto compares = [&](ValueId operand) { return compares_[operand]; };
    compares_[value] = follows && (node.prim == Prim::Less || std::ranges::any_of(node.operands, compares));
  }

  bool is_gate(ValueId value, ValueId for_value) const {
    const Type& scores = graph_[scores_[value]].type;
    return compares_[value] && scores_[for_value] != scores_[value] && is_float(scores.dtype) &&
           row_length(scores.shape) > 1 && element_count(scores.shape) <= kMostScores;
  }

  void mark(ValueId value, int64_t row, const Factor& factor) {
    std::vector<Factor>& rows = factors_[value];
    rows.resize(row_count(graph_.shape(value)));
    rows[row].join(factor);
  }

  /// Whether the node multiplies an operand's rows by a gate, of which it has then told that operand.
  bool weighs_rows(const Node& node) {
    for (size_t side = 0; side < 2 && (node.prim == Prim::Mul || node.prim == Prim::Dot); ++side) {
      const ValueId gate = node.operands[side];
      const ValueId weighed = node.operands[1 - side];
      if (!is_gate(gate, weighed)) continue;
      const Shape& gates = graph_.shape(gate);
      if (node.prim == Prim::Mul && row_length(gates) == 1 && graph_.shape(weighed) == node.type.shape) {
        for (int64_t row = 0; row < row_count(node.type.shape); ++row)
          mark(weighed, row, {gate, row_at(coordinates_of(row, node.type.shape), gates)});
      } else if (node.prim != Prim::Dot || gates[1] != 1 || !mixes_columns(graph_[weighed], gate)) {
        continue;
      }
      always_[gate] = true;
      return true;
    }
    return false;
  }

  /// The same for a dot product of gates [tokens, 1, experts] with the experts' results, [tokens, outputs, experts].
  bool mixes_columns(const Node& results, ValueId gate) {
    const Shape& shape = results.type.shape;
    if (results.attributes == Attributes(Permutation{{0, 2, 1}})) {
      for (int64_t row = 0; row < shape[0] * shape[2]; ++row) mark(results.operands[0], row, {gate, row});
      return true;
    }
    if (results.prim != Prim::Concat || results.attributes != Attributes(Axis{2}) ||
        std::ssize(results.operands) != shape[2])
      return false;
    for (int64_t expert = 0; expert < shape[2]; ++expert) {
      for (int64_t row = 0; row < shape[0] * shape[1]; ++row)
        mark(results.operands[expert], row, {gate, row / shape[1] * shape[2] + expert});
    }
    return true;
  }

  /// These make each row of the result from whole rows, and no infinity or NaN from a zero.
  static bool works_by_rows(const Node& node) {
    using enum Prim;
    constexpr std::array kByRows = {Dense, Relu, Tanh, Sigmoid, Erf,     Round,  Add,   Sub,
                                    Mul,   Max,  Min,  Less,    Reshape, Select, Slice, Concat};
    const auto* permutation = std::get_if<Permutation>(&node.attributes);
    if (permutation != nullptr) return permutation->order.back() + 1 == std::ssize(permutation->order);
    return std::ranges::count(kByRows, node.prim) > 0 && !node.type.shape.empty();
  }

  void tell_row(const Node& node, int64_t row, const Factor& factor) {
    const ValueId first = node.operands[0];
    if (node.prim == Prim::Reshape) {
      const int64_t length = row_length(node.type.shape);
      const int64_t before = row_length(graph_.shape(first));
      for (int64_t own = row * length / before; own * before < (row + 1) * length; ++own) mark(first, own, factor);
      return;
    }
    Shape at = coordinates_of(row, node.type.shape);
    if (const auto* permutation = std::get_if<Permutation>(&node.attributes))
      at = permuted(at, inverse_order(permutation->order));
    if (const auto* strided = std::get_if<Strided>(&node.attributes)) {
      for (size_t axis = 0; axis < at.size(); ++axis)
        at[axis] = strided->starts[axis] + at[axis] * strided->steps[axis];
    }
    const auto* joined = std::get_if<Axis>(&node.attributes);
    const bool takes_one = joined != nullptr && joined->axis + 1 < std::ssize(at);
    for (const ValueId operand : node.operands) {
      const Shape& shape = graph_.shape(operand);
      if (takes_one && at[joined->axis] >= shape[joined->axis]) {
        at[joined->axis] -= shape[joined->axis];
        continue;
      }
      if (graph_[operand].prim != Prim::Constant) mark(operand, row_at(at, shape), factor);
      if (takes_one) return;
    }
  }

  /// Once all its readers have told it.
  void tell_operands(ValueId value) {
    const Node& node = graph_[value];
    const auto found = factors_.find(value);
    if ((!always_[value] && found == factors_.end()) || weighs_rows(node)) return;
    if (always_[value] || !works_by_rows(node)) {
      for (const ValueId operand : node.operands) always_[operand] = true;
      return;
    }
    for (int64_t row = 0; row < std::ssize(found->second); ++row) tell_row(node, row, found->second[row]);
  }

  const Graph& graph_;
  std::vector<ValueId> scores_;
  std::vector<bool> compares_;  // on the way from its scores
  std::vector<bool> always_;    // all its rows always count
  std::map<ValueId, std::vector<Factor>> factors_;
};

using Experts = std::map<ValueId, std::vector<Factor>>;

/// Of the experts' rows. A top-k chooses as many whatever the scores; anything else gives all.
ArraySetup chosen_rows(const ExpertFinder& finder, ValueId scores, const Experts& experts) try {
  constexpr std::array<std::array<float, 2>, 3> kTrials = {{{2, 1}, {-2, -1}, {-0.05F, 0.1F}}};
  std::set<std::pair<int32_t, int32_t>> shares;
  for (const auto [lowest, rise] : kTrials) {
    const std::map<ValueId, Tensor> gates = finder.evaluate_gates(scores, lowest, rise);
    int32_t chosen = 0;
    int32_t rows = 0;
    for (const auto& expert : experts) {
      for (const Factor& factor : expert.second) chosen += gates.at(factor.gate).at(factor.element) != 0 ? 1 : 0;
      rows += static_cast<int32_t>(expert.second.size());
    }
    shares.emplace(chosen / std::gcd(chosen, rows), rows / std::gcd(chosen, rows));
  }
  const auto [chosen, choices] = *shares.begin();
  return shares.size() == 1 && chosen > 0 ? ArraySetup{.chosen = chosen, .choices = choices} : ArraySetup{};
} catch (const UserError&) {
  return {};  // such scores make an index that is out of range
}

/// Adds nodes at the graph's end.
class Masker {
 public:
  explicit Masker(Graph& graph) : graph_(graph) {}

  void mask_input(ValueId product, const std::vector<Factor>& rows) {
    layer_ = graph_[product].layer;
    Picks picks;
    for (const Factor& row : rows) picks.indices.push_back(row.element);
    const ValueId input = graph_[product].operands[0];
    const auto [entry, is_new] = masked_.try_emplace({input, rows.front().gate, picks.indices});
    if (is_new) {
      const ValueId own = add(Prim::Take, {std::ssize(rows)}, {chosen_by(rows.front().gate)}, picks);
      Shape by_row = graph_.shape(input);
      by_row.back() = 1;
      const ValueId mask = add(Prim::Reshape, by_row, {own});
      entry->second = add(Prim::Mul, graph_.shape(input), {input, mask});
    }
    graph_.nodes[product].operands[0] = entry->second;
  }

 private:
  ValueId add(Prim prim, Shape shape, std::vector<ValueId> operands, Attributes attributes = {}) {
    const DType dtype = prim == Prim::Less ? DType::Bool : DType::F32;
    graph_.nodes.push_back({prim, {dtype, std::move(shape)}, std::move(operands), std::move(attributes), {}, layer_});
    return graph_.size() - 1;
  }

  /// Along one axis: 1 where the gate is not 0.
  ValueId chosen_by(ValueId gate) {
    if (chosen_.contains(gate)) return chosen_[gate];
    const Shape flat{element_count(graph_.shape(gate))};
    const ValueId zero = add(Prim::Constant, {}, {});
    graph_.nodes[zero].data = std::make_shared<const Tensor>(Tensor::zeros(DType::F32, {}));
    const ValueId weights = add(Prim::Reshape, flat, {gate});
    const ValueId above = add(Prim::Reshape, flat, {add(Prim::Less, flat, {zero, weights})});
    const ValueId below = add(Prim::Reshape, flat, {add(Prim::Less, flat, {weights, zero})});
    return chosen_[gate] = add(Prim::Add, flat, {above, below});
  }

  Graph& graph_;
  int32_t layer_ = 0;
  std::map<ValueId, ValueId> chosen_;
  std::map<std::tuple<ValueId, ValueId, std::vector<int64_t>>, ValueId> masked_;
};

/// Keeps their order, except that a node's operands move before it.
void sort_nodes(Graph& graph) {
  std::vector<Node> sorted;
  std::vector<ValueId> moved(graph.nodes.size(), kNoValue);
  for (ValueId next = 0; next < graph.size(); ++next) {
    for (std::vector<ValueId> open{next}; !open.empty();) {
      const ValueId value = open.back();
      const std::vector<ValueId>& operands = graph[value].operands;
      const auto missing = std::ranges::find_if(operands, [&](ValueId operand) { return moved[operand] == kNoValue; });
      if (missing != operands.end()) {
        open.push_back(*missing);
        continue;
      }
      open.pop_back();
      if (moved[value] != kNoValue) continue;
      moved[value] = static_cast<ValueId>(sorted.size());
      for (ValueId& operand : sorted.emplace_back(graph[value]).operands) operand = moved[operand];
    }
  }
  graph.nodes = std::move(sorted);
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.value = moved[port.value];
  }
}

}  // namespace

int64_t gate_experts(Graph& graph) {
  const auto is_expert = [](const Node& node) { return node.setup.arrays.is_expert(); };
  if (std::ranges::none_of(graph.nodes, is_expert)) {
    const Graph plain = graph;
    const ExpertFinder finder(plain);
    Masker masker(graph);
    for (const auto& [scores, experts] : finder.experts()) {
      const ArraySetup routing = chosen_rows(finder, scores, experts);
      if (!routing.is_expert()) continue;
      for (const auto& [product, rows] : experts) {
        masker.mask_input(product, rows);
        graph.nodes[product].setup.arrays.chosen = routing.chosen;
        graph.nodes[product].setup.arrays.choices = routing.choices;
      }
    }
    if (graph.size() > plain.size()) sort_nodes(graph);
  }
  return std::ranges::count_if(graph.nodes, is_expert);
}

}  // namespace pimcc
