#include <algorithm>
#include <cmath>

#include "ir/graph/ops.h"
#include "ir/graph/shapes.h"
#include "passes/graph/attention_pattern.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewrite.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// Whether every query is known to see some key, so that no weight is NaN.
bool hides_no_whole_row(const Value& bias) {
  if (!bias.is_known()) return false;
  const Value largest = bias.rank() == 0 ? bias : ops::reduce(Prim::ReduceMax, bias, -1);
  return std::ranges::all_of(largest.tensor().floats, [](float most) { return std::isfinite(most); });
}

/// From a shape that broadcasts to the softmax's, for scores of [heads, queries, keys].
Value bias_by_head(const Value& bias, const Shape& softmax, const Shape& scores) {
  const Shape own = with_rank(bias.shape(), std::max<size_t>(softmax.size(), 2));
  const int64_t rows = bias.size() / own.back();
  const bool is_one_matrix = rows == own[own.size() - 2] && rows == scores[1];
  if (rows == 1 || is_one_matrix) return ops::reshape(bias, {1, 1, rows, own.back()});
  return ops::reshape(ops::broadcast(bias, softmax), {scores[0], 1, scores[1], scores[2]});
}

}  // namespace

void fuse_attention(Graph& graph) {
  if (std::ranges::count(graph.nodes, Prim::Softmax, &Node::prim) == 0) return;
  const std::vector<int32_t> uses = count_uses(graph);
  rewrite(graph, [&](const Node& node, ValueId id, const std::vector<Value>& values) -> Value {
    const std::optional<AttentionPattern> pattern = match_attention(graph, uses, id);
    if (!pattern || element_count(graph.shape(pattern->scores)) < guess::kFewestRowProducts) return {};
    const std::optional<ScoreTerms> terms = score_terms(graph, *pattern, values);
    if (!terms || (pattern->clears_nans && !hides_no_whole_row(terms->bias))) return {};
    const Node& scores = graph[pattern->scores];
    const Value queries = values[scores.operands[0]] * terms->scale;
    const Value bias = bias_by_head(terms->bias, graph.shape(pattern->softmax), scores.type.shape);
    const Value result = ops::attention(ops::reshape(queries, {queries.dim(0), 1, queries.dim(1), queries.dim(2)}),
                                        values[scores.operands[1]], ops::transpose(values[node.operands[1]], {0, 2, 1}),
                                        bias, {.cap = static_cast<float>(terms->cap)});
    return ops::reshape(result, node.type.shape);
  });
}

}  // namespace pimcc
