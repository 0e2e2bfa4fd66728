#include "passes/quantise/quantised_layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/base/parallel.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

/// Of whole numbers. An end may be infinite.
struct Interval {
  double lowest = 0;
  double highest = 0;
};
using Intervals = std::vector<std::optional<Interval>>;

std::optional<Interval> of_constant(const Tensor& tensor) {
  if (tensor.is_missing() || tensor.size() == 0) return std::nullopt;
  Interval all{tensor.at(0), tensor.at(0)};
  for (int64_t index = 0; index < tensor.size(); ++index) {
    const double value = tensor.at(index);
    if (!std::isfinite(value) || value != std::floor(value)) return std::nullopt;
    all = {std::min(all.lowest, value), std::max(all.highest, value)};
  }
  return all;
}

std::optional<Interval> of_binary(Prim prim, Interval a, Interval b) {
  switch (prim) {
    case Prim::Add:
      return Interval{a.lowest + b.lowest, a.highest + b.highest};
    case Prim::Sub:
      return Interval{a.lowest - b.highest, a.highest - b.lowest};
    case Prim::Max:
      return Interval{std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    case Prim::Min:
      return Interval{std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    case Prim::Mul: {
      if (!std::isfinite(a.highest - a.lowest + b.highest - b.lowest)) return std::nullopt;
      const auto [least, most] =
          std::minmax({a.lowest * b.lowest, a.lowest * b.highest, a.highest * b.lowest, a.highest * b.highest});
      return Interval{least, most};
    }
    default:
      return std::nullopt;
  }
}

std::optional<Interval> interval_of(const Node& node, const Intervals& known) {
  if (node.prim == Prim::Constant) return of_constant(*node.data);
  if (node.prim == Prim::Round) return Interval{-HUGE_VAL, HUGE_VAL};
  if (node.prim == Prim::Less) return Interval{0, 1};
  if (node.prim == Prim::Input) {
    if (is_float(node.type.dtype)) return std::nullopt;
    const auto [lowest, highest] = dtype_range(node.type.dtype);
    return Interval{static_cast<double>(lowest), static_cast<double>(highest)};
  }
  if (!std::ranges::all_of(node.operands, [&](ValueId operand) { return known[operand].has_value(); }))
    return std::nullopt;
  Interval all = *known[node.operands[0]];
  if (node.prim == Prim::Relu) return of_binary(Prim::Max, all, {0, 0});
  if (is_elementwise(node.prim) && node.operands.size() == 2)
    return of_binary(node.prim, all, *known[node.operands[1]]);
  if (!is_movement(node.prim) && node.prim != Prim::MaxPool) return std::nullopt;
  if (const auto* padding = std::get_if<Padding>(&node.attributes); padding != nullptr && padding->value != 0)
    return std::nullopt;
  for (const ValueId operand : node.operands)
    all = {std::min(all.lowest, known[operand]->lowest), std::max(all.highest, known[operand]->highest)};
  return all;
}

/// The most levels that any `rows` consecutive weights of a column span; nothing if some are no multiples of a step.
std::optional<int64_t> widest_span(const Tensor& weights, int64_t rows) {
  const int64_t columns = weights.shape.back();
  const int64_t most_span = int64_t{1} << weights.quantised.bits;
  std::vector<int64_t> spans(columns);
  parallel_for(columns, [&](int64_t column) {
    std::vector<float> values(rows);
    for (int64_t first = 0; first < weights.size() / columns && spans[column] <= most_span; first += rows) {
      for (int64_t row = 0; row < rows; ++row)
        values[row] = static_cast<float>(weights.at((first + row) * columns + column));
      const std::optional<Lattice> lattice = find_lattice(values, most_span);
      spans[column] = std::max(spans[column], lattice ? lattice->range.span() : most_span + 1);
    }
  });
  const int64_t widest = std::ranges::max(spans);
  return widest <= most_span ? std::optional(widest) : std::nullopt;
}

}  // namespace

std::vector<std::optional<LevelRange>> find_whole_values(const Graph& graph) {
  constexpr double kMostLevels = 1 << 16;
  Intervals known;
  std::vector<std::optional<LevelRange>> ranges(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const std::optional<Interval>& interval = known.emplace_back(interval_of(node, known));
    if (!interval) continue;
    const double lowest = std::min(interval->lowest, 0.0);  // padding adds zeros
    const double highest = std::max(interval->highest, 0.0);
    if (highest - lowest < kMostLevels) ranges[known.size() - 1] = {std::llround(lowest), std::llround(highest)};
  }
  return ranges;
}

WholeWeights find_whole_weights(const Graph& graph, const Node& node, const Chip& chip) {
  const Tensor& weights = *graph[node.operands[1]].data;
  const auto [bits, block] = weights.quantised;
  if (bits == 0 || bits > kMostLevelBits) return {bits};
  const int64_t depth = element_count(weights.shape) / weights.shape.back();
  const bool has_blocks = block > 0 && block < depth && node.prim == Prim::Dense;
  const int64_t rows = has_blocks ? std::gcd<int64_t>(depth, block) : depth;
  WholeWeights found{bits, has_blocks ? static_cast<int32_t>(rows) : 0, true};
  if (weights.is_missing()) return found;
  const std::optional<int64_t> span = widest_span(weights, rows);
  if (!span) return {};
  const bool is_binary = bits == 1 && !std::ranges::count(weights.floats, 0.0F);  // a sign alone, in any kind of cell
  while (!is_binary && cell_levels(found.bits, chip.has_offset()).span() < *span) ++found.bits;
  return found;
}

}  // namespace pimcc
