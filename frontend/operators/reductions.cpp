#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/top_k.h"

namespace pimcc {
namespace {

using namespace ops;

template <Prim kPrim>
Value plain(const Value& x, const Axes& axes) {
  return reduce_over(kPrim, x, axes);
}
Value sum(const Value& x, const Axes& axes) { return reduce_over(Prim::ReduceSum, x, axes); }
/// Of integers, by a true division: 41 * (1 / 41) would be cut to 0.
Value average(const Value& x, const Axes& axes) {
  if (is_float(x.dtype()) || x.size() == 0) return reduce_over(Prim::ReduceMean, x, axes);
  const Value total = sum(x, axes);
  return total / whole(x.size() / total.size());
}
Value smallest(const Value& x, const Axes& axes) { return negate(reduce_over(Prim::ReduceMax, negate(x), axes)); }
Value sum_of_squares(const Value& x, const Axes& axes) { return sum(x * x, axes); }
Value l1(const Value& x, const Axes& axes) { return sum(abs(x), axes); }
Value l2(const Value& x, const Axes& axes) { return sqrt(sum_of_squares(x, axes)); }
Value log_sum(const Value& x, const Axes& axes) { return log(sum(x, axes)); }

Value log_sum_exp(const Value& x, const Axes& axes) {
  // A finite shift, so that infinite elements give an infinity and not a NaN.
  const Value shift = clip(reduce_over(Prim::ReduceMax, x, axes), -1e38, 1e38);
  return log_sum(exp(x - shift), axes) + shift;
}

Value drop_axes(Value x, const Axes& sorted) {
  for (size_t i = sorted.size(); i > 0; --i) x = squeeze(x, sorted[i - 1]);
  return x;
}

template <Value (*kReduce)(const Value&, const Axes&)>
Results reduction(Op& op) {
  const Value& x = op.input(0);
  Axes axes = sorted_axes(x, op.attribute_or_input("axes", 1).value_or(Axes{}));
  if (!op.flag("noop_with_empty_axes") && axes.empty()) axes = integer_range(0, x.rank());
  const Value result = as_result(kReduce(x, axes), x.dtype());
  return op.flag("keepdims", true) ? result : drop_axes(result, axes);
}

/// By position along the axis: the elements from there to its end.
Value distances_to_end(const Value& x, int64_t axis) { return whole(x.dim(axis)) - positions(x, axis); }

/// The position of the first element for which the condition holds.
Value first_position(const Value& condition, int64_t axis, const Value& distances) {
  const Value furthest = reduce(Prim::ReduceMax, condition * distances, axis);
  return make_node(Prim::Sub, {DType::I64, furthest.shape()}, {whole(condition.dim(axis)), furthest});
}

Results arg_max_of(Op& op, const Value& x) {
  const int64_t axis = op.integer("axis", 0);
  const Value is_largest = logical_not(less(x, reduce(Prim::ReduceMax, x, axis)));
  const Value position = op.flag("select_last_index")
                             ? relabel(reduce(Prim::ReduceMax, is_largest * positions(x, axis), axis), DType::I64)
                             : first_position(is_largest, axis, distances_to_end(x, axis));
  return op.flag("keepdims", true) ? position : squeeze(position, axis);
}

/// Takes the largest, strikes it out, and repeats.
Ranked largest_by_passes(Value rest, int64_t axis, int64_t count) {
  const Value index = positions(rest, axis), distances = distances_to_end(rest, axis);
  Value is_left = scalar(1, DType::Bool);
  std::vector<Value> values, indices;
  for (int64_t i = 0; i < count; ++i) {
    values.push_back(reduce(Prim::ReduceMax, rest, axis));
    indices.push_back(first_position(less(less(rest, values.back()), is_left), axis, distances));
    if (i + 1 == count) break;
    is_left = select(index - indices.back(), is_left, scalar(0, DType::Bool));
    rest = select(is_left, rest, -INFINITY);
  }
  return {concat(values, axis), concat(indices, axis)};
}

Results top_k(Op& op) {
  constexpr int64_t kMostPasses = 4;  // a network is faster from here on
  const int64_t axis = op.integer("axis", -1);
  const int64_t count = op.opset < 10 ? op.required<int64_t>("k") : op.known_integer(1, "k");
  const bool largest = op.flag("largest", true);
  op.ignore("sorted");
  const Value x = largest ? op.input(0) : negate(op.input(0));
  if (count < 1 || count > x.dim(axis)) fail("k is {}, but must be from 1 to {}", count, x.dim(axis));
  const auto [values, indices] =
      count <= kMostPasses ? largest_by_passes(x, axis, count) : largest_by_network(x, axis, count);
  return {relabel(largest ? values : negate(values), op.input(0).dtype()), indices};
}

/// Moves the elements along an axis, with zeros behind them.
Value shifted(const Value& x, int64_t axis, int64_t distance, bool backwards) {
  Shape before(x.rank(), 0), after(x.rank(), 0);
  (backwards ? after : before)[axis] = distance;
  return pad(slice(x, axis, backwards ? distance : 0, x.dim(axis) - distance), before, after, 0);
}

Results cumulative_sum(Op& op) {
  Value x = op.input(0);
  const int64_t axis = x.axis(op.known_integer(1, "axis"));
  const bool backwards = op.flag("reverse");
  if (op.flag("exclusive") && x.dim(axis) > 0) x = shifted(x, axis, 1, backwards);
  for (int64_t distance = 1; distance < x.dim(axis); distance *= 2) x = x + shifted(x, axis, distance, backwards);
  return x;
}

constexpr std::string_view kAxes = "the axes must be known";

constexpr auto kReductionOperators = std::to_array<Operator>({
    {"ReduceSum", 2, reduction<sum>, kAxes},
    {"ReduceMean", 2, reduction<average>, kAxes},
    {"ReduceMax", 2, reduction<plain<Prim::ReduceMax>>, kAxes},
    {"ReduceMin", 2, reduction<smallest>, kAxes},
    {"ReduceProd", 2, reduction<plain<Prim::ReduceProd>>, kAxes},
    {"ReduceL1", 2, reduction<l1>, kAxes},
    {"ReduceL2", 2, reduction<l2>, kAxes},
    {"ReduceSumSquare", 2, reduction<sum_of_squares>, kAxes},
    {"ReduceLogSum", 2, reduction<log_sum>, kAxes},
    {"ReduceLogSumExp", 2, reduction<log_sum_exp>, kAxes},
    {"CumSum", 2, cumulative_sum, kAxes},
    {"ArgMax", 1, [](Op& op) { return arg_max_of(op, op.input(0)); }},
    {"ArgMin", 1, [](Op& op) { return arg_max_of(op, negate(op.input(0))); }},
    {"TopK", 2, top_k, "k must be known; up to 4 take a pass each, and more a sorting network"},
});

}  // namespace

OperatorFamily reduction_operators() { return {"Reductions", kReductionOperators}; }

}  // namespace pimcc
