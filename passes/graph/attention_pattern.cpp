#include "passes/graph/attention_pattern.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "ir/graph/ops.h"
#include "ir/graph/shapes.h"
#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

/// No exporter writes more nodes between a dot and the softmax.
constexpr size_t kMostSteps = 24;

/// Also a transpose that moves only axes of size 1.
bool reshapes(const Graph& graph, const Node& node) {
  const auto* permutation = std::get_if<Permutation>(&node.attributes);
  return node.prim == Prim::Reshape ||
         (permutation != nullptr && keeps_element_order(graph.shape(node.operands[0]), permutation->order));
}

bool is_step(const Graph& graph, const Node& node) { return is_elementwise(node.prim) || reshapes(graph, node); }

/// Whether the nodes of `inner` are read only by each other and by `last`.
bool is_private(const Graph& graph, const std::vector<int32_t>& uses, const std::set<ValueId>& inner, ValueId last) {
  std::map<ValueId, int32_t> reads;
  for (const ValueId reader : inner) {
    for (const ValueId operand : graph[reader].operands) ++reads[operand];
  }
  for (const ValueId operand : graph[last].operands) ++reads[operand];
  return std::ranges::all_of(inner, [&](ValueId value) { return reads[value] == uses[value]; });
}

/// The nodes from a softmax to `weights`, if they compute from nothing else but numbers. The softmax is the first.
std::set<ValueId> nodes_after_softmax(const Graph& graph, ValueId weights) {
  std::set<ValueId> found{weights};
  int softmaxes = 0;
  for (auto next = found.rbegin(); next != found.rend(); ++next) {
    const Node& node = graph[*next];
    if (node.prim == Prim::Softmax) {
      ++softmaxes;
      continue;
    }
    if (!is_step(graph, node) || found.size() > kMostSteps) return {};
    for (const ValueId operand : node.operands) {
      const Node& source = graph[operand];
      if (source.prim != Prim::Constant) found.insert(operand);
      if (source.prim == Prim::Constant && (source.data->is_missing() || source.data->size() != 1)) return {};
      if (source.prim != Prim::Constant && element_count(source.type.shape) != element_count(node.type.shape))
        return {};
    }
  }
  return softmaxes == 1 ? found : std::set<ValueId>{};
}

/// What those nodes make of one weight.
double pass_through(const Graph& graph, const std::set<ValueId>& nodes, double weight) {
  std::map<ValueId, Value> values;
  for (const ValueId id : nodes) {
    const Node& node = graph[id];
    if (node.prim == Prim::Softmax) {
      values[id] = weight;
      continue;
    }
    std::vector<Value> operands;
    for (const ValueId operand : node.operands)
      operands.push_back(values.contains(operand) ? values[operand] : ops::reshape(Value(graph[operand].data), {}));
    values[id] = make_node(reshapes(graph, node) ? Prim::Reshape : node.prim, {node.type.dtype, {}}, operands);
  }
  return values[*nodes.rbegin()].tensor().at(0);
}

/// Only comparisons and choices: a formula that changes weights, as a quantiser does, must not pass by chance.
bool only_guards(const Graph& graph, const std::set<ValueId>& nodes) {
  const auto is_guard = [&](ValueId id) {
    const Node& node = graph[id];
    if (node.prim == Prim::Less) {
      return std::ranges::none_of(node.operands,
                                  [&](ValueId operand) { return known_scalar(graph[operand]).has_value(); });
    }
    return !is_float(node.type.dtype) || node.prim == Prim::Softmax || reshapes(graph, node) ||
           node.prim == Prim::Select;
  };
  constexpr double kTypicalWeight = 0.3125;
  return std::ranges::all_of(nodes, is_guard) && pass_through(graph, nodes, kTypicalWeight) == kTypicalWeight;
}

/// Follows the steps back from `value` to a dot, and lists them in order.
ValueId find_scores(const Graph& graph, ValueId value, std::vector<ValueId>& steps, size_t& visits) {
  const Node& node = graph[value];
  if (node.prim == Prim::Dot) return value;
  if (!is_step(graph, node) || ++visits > 2 * kMostSteps) return kNoValue;
  for (const ValueId operand : node.operands) {
    if (element_count(graph.shape(operand)) != element_count(node.type.shape)) continue;
    const ValueId scores = find_scores(graph, operand, steps, visits);
    if (scores == kNoValue) continue;
    steps.push_back(value);
    return scores;
  }
  return kNoValue;
}

bool masks(const Node& node) {
  if (!node.data || node.data->is_missing() || node.data->size() != 1) return false;
  // Far enough below any score that adding one changes nothing.
  constexpr double kDrownsScores = -1e12;
  return node.data->at(0) < kDrownsScores;
}

/// Returns false if the step is of another kind. `side` is the operand that carries the scores.
bool add_step(ScoreTerms& terms, const Graph& graph, const Node& step, size_t side, const std::vector<Value>& values) {
  if (reshapes(graph, step)) {
    const Shape& before = graph.shape(step.operands[0]);
    if (terms.bias.size() > 1 && before != step.type.shape)
      terms.bias = ops::reshape(ops::broadcast(terms.bias, before), step.type.shape);
    if (terms.bias.size() == 1) terms.bias = ops::reshape(terms.bias, {});
    return is_float(step.type.dtype);
  }
  const ValueId other = step.operands.size() == 2 ? step.operands[1 - side] : kNoValue;
  const double number = other != kNoValue ? known_scalar(graph[other]).value_or(0) : 0;
  const bool is_unbiased = terms.bias.is_known() && terms.bias.size() == 1 && terms.bias.tensor().at(0) == 0;
  if (number > 0 && (step.prim == Prim::Mul || (step.prim == Prim::Div && side == 0))) {
    const double factor = step.prim == Prim::Mul ? number : 1 / number;
    (terms.cap != 0 ? terms.cap : terms.scale) *= factor;
    terms.bias = terms.bias * factor;
  } else if (step.prim == Prim::Add) {
    terms.bias = terms.bias + values[other];
  } else if (step.prim == Prim::Sub && side == 0) {
    terms.bias = terms.bias - values[other];
  } else if (step.prim == Prim::Tanh && terms.cap == 0 && is_unbiased) {
    terms.cap = 1;
  } else if (step.prim == Prim::Max && masks(graph[other])) {
    terms.bias = ops::max(terms.bias, values[other]);
  } else if (step.prim == Prim::Select && side > 0 && masks(graph[step.operands[3 - side]])) {
    std::vector<Value> operands = operands_of(step, values);
    operands[side] = terms.bias;
    terms.bias = ops::elementwise(Prim::Select, operands);
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<double> known_scalar(const Node& node) {
  if (!node.data || node.data->is_missing() || node.data->size() != 1 || !std::isfinite(node.data->at(0)))
    return std::nullopt;
  return node.data->at(0);
}

std::optional<AttentionPattern> match_attention(const Graph& graph, const std::vector<int32_t>& uses, ValueId product) {
  if (graph[product].prim != Prim::Dot) return std::nullopt;
  const ValueId weights = graph[product].operands[0];
  std::set<ValueId> inner = nodes_after_softmax(graph, weights);
  if (inner.empty() || !only_guards(graph, inner)) return std::nullopt;
  AttentionPattern pattern{.softmax = *inner.begin(), .clears_nans = !std::isnan(pass_through(graph, inner, NAN))};
  size_t visits = 0;
  pattern.scores = find_scores(graph, graph[pattern.softmax].operands[0], pattern.steps, visits);
  if (pattern.scores == kNoValue) return std::nullopt;
  const Shape& shape = graph.shape(pattern.scores);
  if (graph.shape(weights) != shape || graph.shape(pattern.softmax).back() != shape[2]) return std::nullopt;
  inner.insert(pattern.steps.begin(), pattern.steps.end());
  inner.insert(pattern.scores);
  if (inner.contains(graph[product].operands[1]) || !is_private(graph, uses, inner, product)) return std::nullopt;
  return pattern;
}

std::optional<ScoreTerms> score_terms(const Graph& graph, const AttentionPattern& pattern,
                                      const std::vector<Value>& values) {
  ScoreTerms terms;
  ValueId carrier = pattern.scores;
  for (const ValueId id : pattern.steps) {
    const Node& step = graph[id];
    const auto is_inner = [&](ValueId operand) {
      return operand == pattern.scores || std::ranges::count(pattern.steps, operand) > 0;
    };
    if (std::ranges::count_if(step.operands, is_inner) != 1) return std::nullopt;
    const size_t side = std::ranges::find(step.operands, carrier) - step.operands.begin();
    if (!add_step(terms, graph, step, side, values)) return std::nullopt;
    carrier = id;
  }
  return terms;
}

}  // namespace pimcc
