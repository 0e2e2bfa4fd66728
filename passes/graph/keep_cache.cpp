// Exporters reach the same attention by many ways: heads are repeated, transposed, scaled and sliced on their way from
// the cache to a product. So no such way is matched. Instead single elements of the product's operand are traced back,
// to an element of a cache or of the step's own keys, and the mask is read from its values.
#include "passes/graph/keep_cache.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/base/error.h"
#include "ir/graph/ops.h"
#include "ir/graph/shapes.h"
#include "passes/graph/attention_pattern.h"
#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

/// An element of a value, times a factor.
struct Element {
  ValueId value = kNoValue;
  int64_t index = 0;
  double factor = 1;
  bool operator==(const Element&) const = default;
};

Shape coordinates(int64_t index, const Shape& shape) {
  Shape at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) at[axis] = index % shape[axis];
  return at;
}

/// Leading coordinates that the shape lacks are dropped, and its axes of size 1 broadcast.
int64_t flat_index(const Shape& at, const Shape& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index = index * shape[axis] + at[at.size() - shape.size() + axis] % shape[axis];
  return index;
}

/// The operand's element that a node only moves or scales; nothing if it computes.
std::optional<Element> step_back(const Graph& graph, const Element& element) {
  const Node& node = graph[element.value];
  if (node.prim == Prim::Reshape) return Element{node.operands[0], element.index, element.factor};
  Shape at = coordinates(element.index, node.type.shape);
  size_t side = 0;
  double factor = element.factor;
  if (node.prim == Prim::Transpose) {
    at = permuted(at, inverse_order(std::get<Permutation>(node.attributes).order));
  } else if (const auto* strided = std::get_if<Strided>(&node.attributes)) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = strided->starts[axis] + at[axis] * strided->steps[axis];
  } else if (const auto* picks = std::get_if<Picks>(&node.attributes)) {
    at[picks->axis] = picks->indices[at[picks->axis]];
  } else if (node.prim == Prim::Concat) {
    const int64_t axis = std::get<Axis>(node.attributes).axis;
    for (; at[axis] >= graph.shape(node.operands[side])[axis]; ++side)
      at[axis] -= graph.shape(node.operands[side])[axis];
  } else if (node.prim == Prim::Mul || node.prim == Prim::Div) {
    side = node.prim == Prim::Mul && known_scalar(graph[node.operands[0]]) ? 1 : 0;
    const std::optional<double> number = known_scalar(graph[node.operands[1 - side]]);
    if (!number) return std::nullopt;
    factor = node.prim == Prim::Mul ? factor * *number : factor / *number;
  } else if (node.prim != Prim::Broadcast) {
    return std::nullopt;
  }
  return Element{node.operands[side], flat_index(at, graph.shape(node.operands[side])), factor};
}

/// The step's own keys or values of one product, as [heads, tokens, size].
struct Fresh {
  ValueId source = kNoValue;
  std::vector<int64_t> indices;
  Shape shape;
  double factor = 1;
  int64_t passed_on = 0;  // the entries that the cache has after the step
};

class CacheKeeper {
 public:
  CacheKeeper(const Graph& graph, const CacheStep& step)
      : graph_(graph), step_(step), uses_(count_uses(graph)), holds_cache_(graph.nodes.size()) {
    for (const Port& port : graph.inputs) {
      if (!step.caches.contains(port.name)) continue;
      axes_[port.value] = step.caches.at(port.name);
      holds_cache_[port.value] = true;
    }
    for (ValueId value = 0; value < graph.size(); ++value) {
      const Node& node = graph[value];
      if (combines_elements(node.prim)) continue;
      for (const ValueId operand : node.operands) holds_cache_[value] = holds_cache_[value] || holds_cache_[operand];
    }
  }

  Value replace(ValueId id, const std::vector<Value>& values, Sights& sights) const {
    const Node& product = graph_[id];
    const std::optional<AttentionPattern> pattern = match_attention(graph_, uses_, id);
    if (!pattern || !holds_cache_[product.operands[1]]) return {};
    const Node& scores = graph_[pattern->scores];
    const std::optional<ScoreTerms> terms = score_terms(graph_, *pattern, values);
    if (!terms || !terms->bias.is_known())
      refuse(id, "its scores are not scaled, capped and masked in a way that pimcc knows");
    const Fresh keys = find_fresh(scores.operands[1], 1);
    const Fresh fresh_values = find_fresh(product.operands[1], 2);
    const int64_t heads = keys.shape[0];
    const int64_t rows = scores.type.shape[0] * scores.type.shape[1];
    if (fresh_values.shape[0] != heads || scores.type.shape[1] % step_.tokens != 0)
      refuse(id, "its keys and values have different heads");
    const int64_t sharers = rows / heads / step_.tokens;
    const Value bias = ops::broadcast(terms->bias, graph_.shape(pattern->softmax));
    const Sight& sight = sights.emplace(graph_.layers[product.layer], read_sight(bias.tensor(), rows)).first->second;
    check_mask(id, bias.tensor(), rows, sight);
    if (std::min(keys.passed_on, fresh_values.passed_on) < std::min(sight.reach - 1, step_.position + step_.tokens))
      refuse(id, "it drops entries of the cache that its mask does not hide");
    const Value queries = scaled_early(scores.operands[0], terms->scale * keys.factor, values);
    const Value result =
        ops::attention(ops::reshape(queries, {heads, sharers, step_.tokens, queries.dim(2)}), take_fresh(keys, values),
                       take_fresh(fresh_values, values), bias_by_key(sight, heads),
                       {step_.context, sight.reach, static_cast<float>(terms->cap)});
    return ops::reshape(result * fresh_values.factor, product.type.shape);
  }

 private:
  std::string refusal(ValueId value, std::string_view reason) const {
    return fmt::format("layer '{}' cannot keep its cache on the chip: {}", graph_.layers[graph_[value].layer], reason);
  }

  [[noreturn]] void refuse(ValueId value, std::string_view reason) const { fail("{}", refusal(value, reason)); }

  /// Before the heads are moved, so that the factor folds into the same weights for one token as for several.
  Value scaled_early(ValueId value, double factor, const std::vector<Value>& values) const {
    const Node& node = graph_[value];
    if (node.prim == Prim::Reshape || node.prim == Prim::Transpose)
      return rebuild(node, {scaled_early(node.operands[0], factor, values)});
    const std::optional<double> own = node.prim == Prim::Mul ? known_scalar(graph_[node.operands[1]]) : std::nullopt;
    if (own) return ops::reshape(scaled_early(node.operands[0], factor * *own, values), node.type.shape);
    return values[value] * factor;
  }

  /// Back to a cache, or to the first value that has nothing of one.
  Element trace(Element element) const {
    while (holds_cache_[element.value] && !axes_.contains(element.value)) {
      const std::optional<Element> earlier = step_back(graph_, element);
      if (!earlier) refuse(element.value, "it computes with every entry of the cache, beyond moving and scaling it");
      element = *earlier;
    }
    return element;
  }

  /// The entries of the output that holds `fresh` where the next step will look for it: beside `old`, at the position
  /// of the last token. 0 if no output does.
  int64_t entries_after(const Element& old, const Element& fresh) const {
    const int64_t axis = axes_.at(old.value);
    const Shape& before = graph_.shape(old.value);
    for (const Port& port : graph_.outputs) {
      const Shape& after = graph_.shape(port.value);
      if (!holds_cache_[port.value] || after.size() != before.size()) continue;
      // A sliding window may drop the oldest entries.
      const int64_t entries = std::min(after[axis], step_.position + step_.tokens);
      Shape at = coordinates(old.index, before);
      at[axis] = entries - 1;
      if (entries > 0 && trace({port.value, flat_index(at, after)}) == Element{fresh.value, fresh.index})
        return entries;
    }
    return 0;
  }

  /// Of a dot's right operand, which has its heads first and its positions along `key_axis`.
  Fresh find_fresh(ValueId operand, int64_t key_axis) const {
    const Shape& shape = graph_.shape(operand);
    const int64_t size = shape[3 - key_axis];
    const int64_t last = step_.position + step_.tokens - 1;
    if (shape[key_axis] <= last) refuse(operand, "it does not attend to all that the cache holds");
    const auto element = [&](int64_t head, int64_t key, int64_t i) {
      return trace({operand, key_axis == 1 ? flat_index({head, key, i}, shape) : flat_index({head, i, key}, shape)});
    };
    int64_t repeats = 1;
    while (repeats < shape[0] && element(repeats, 0, 0) == element(0, 0, 0)) ++repeats;
    const Element first = element(0, last, 0);
    Fresh fresh{first.value, {}, {shape[0] / repeats, step_.tokens, size}, first.factor};
    bool is_plain = shape[0] % repeats == 0 && !holds_cache_[first.value];
    for (int64_t head = 0; head < shape[0] && is_plain; head += repeats) {
      for (int64_t at = 0; at < step_.tokens * size; ++at) {
        const Element own = element(head, step_.position + at / size, at % size);
        is_plain = is_plain && own.value == fresh.source && own.factor == fresh.factor;
        fresh.indices.push_back(own.index);
      }
      for (const int64_t key : {int64_t{0}, step_.position - 1}) {
        const Element old = element(head, key, size - 1);
        is_plain = is_plain && axes_.contains(old.value) && old.factor == fresh.factor &&
                   old == element(head + repeats - 1, key, size - 1) &&
                   coordinates(old.index, graph_.shape(old.value))[axes_.at(old.value)] == key;
        if (is_plain) fresh.passed_on = entries_after(old, element(head, last, size - 1));
        is_plain = is_plain && fresh.passed_on > 0;
      }
    }
    if (!is_plain)
      refuse(operand, "it does not append the step's keys and values to the cache, and attend to the result");
    return fresh;
  }

  static Value take_fresh(const Fresh& fresh, const std::vector<Value>& values) {
    const Value& source = values[fresh.source];
    return ops::reshape(ops::take(ops::reshape(source, {source.size()}), 0, fresh.indices), fresh.shape);
  }

  /// From the last token, which sees the most.
  Sight read_sight(const Tensor& bias, int64_t rows) const {
    const int64_t keys = bias.size() / rows;
    const int64_t own = step_.position + step_.tokens - 1;
    Sight sight{step_.context, {}};
    for (int64_t row = step_.tokens - 1; row < rows; row += step_.tokens) {
      const auto at = [&](int64_t key) { return bias.at(row * keys + key); };
      int64_t begin = 0;
      while (begin < own && at(begin) < kMaskingBias) ++begin;
      if (begin > 0) sight.reach = own + 1 - begin;
      const double slope = begin < own ? (at(own) - at(begin)) / static_cast<double>(own - begin) : 0;
      sight.slopes.push_back(static_cast<float>(slope));
    }
    return sight;
  }

  /// A query sees its own key and some before it, with a bias that is a straight line.
  void check_mask(ValueId product, const Tensor& bias, int64_t rows, const Sight& sight) const {
    constexpr double kStraightness = 1e-3;
    const int64_t keys = bias.size() / rows;
    bool agrees = std::ssize(sight.slopes) * step_.tokens == rows;
    for (int64_t row = 0; row < rows && agrees; ++row) {
      const auto at = [&](int64_t key) { return bias.at(row * keys + key); };
      const int64_t own = step_.position + row % step_.tokens;
      const double slope = sight.slopes[row / step_.tokens];
      const double own_bias = at(own);
      agrees = own_bias >= kMaskingBias;
      for (int64_t key = 0; key < keys && agrees; ++key) {
        const double line = own_bias - slope * static_cast<double>(own - key);
        const bool is_seen = key <= own && own - key < sight.reach;
        agrees = is_seen ? std::abs(at(key) - line) <= kStraightness * (1 + std::abs(line)) : at(key) < kMaskingBias;
      }
    }
    if (agrees) return;
    throw OtherMask(refusal(
        product, "its mask is neither causal nor one sliding window, or its bias is not linear in the position"));
  }

  Value bias_by_key(const Sight& sight, int64_t heads) const {
    if (std::ranges::count(sight.slopes, 0) == std::ssize(sight.slopes)) return ops::floats({0}, {1, 1, 1, 1});
    return ops::floats(sight.slopes, {heads, std::ssize(sight.slopes) / heads, 1, 1}) *
           ops::integers(integer_range(0, step_.context));
  }

  const Graph& graph_;
  const CacheStep& step_;
  std::vector<int32_t> uses_;
  std::vector<bool> holds_cache_;    // by value: whether it has elements of a cache
  std::map<ValueId, int64_t> axes_;  // of the caches
};

}  // namespace

Sights keep_cache(Graph& graph, const CacheStep& step, Sights sights) {
  const CacheKeeper keeper(graph, step);
  rewrite(graph, [&](const Node&, ValueId id, const std::vector<Value>& values) {
    return keeper.replace(id, values, sights);
  });
  std::erase_if(graph.outputs, [&](const Port& port) { return port.name != step.logits; });
  std::erase_if(graph.inputs, [&](const Port& port) { return step.caches.contains(port.name); });
  remove_unused_nodes(graph);
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) {
      if (graph[operand].prim != Prim::Input || std::ranges::count(graph.inputs, operand, &Port::value) > 0) continue;
      fail(
          "layer '{}' cannot keep the cache '{}' on the chip: it is not used as the keys or values of a softmax "
          "attention",
          graph.layers[node.layer], graph.layers[graph[operand].layer]);
    }
  }
  return sights;
}

}  // namespace pimcc
