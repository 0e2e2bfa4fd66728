// Bitonic selection. Every element begins as a list of its own. Each round merges the lists in pairs, and once they
// hold as many as are wanted, it drops the smaller half.
//
// The lists are the columns of a tensor [length, lists, rows], so that what a step compares lies in long stretches.
#include "frontend/operators/top_k.h"

#include <cmath>

#include "frontend/operators/composites.h"
#include "ir/base/limits.h"

namespace pimcc::ops {
namespace {

Ranked sliced(const Ranked& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1) {
  return {slice(x.values, axis, start, count, step), slice(x.indices, axis, start, count, step)};
}

Ranked reshaped(const Ranked& x, const Shape& shape) { return {reshape(x.values, shape), reshape(x.indices, shape)}; }

Ranked joined(const Ranked& a, const Ranked& b, int64_t axis) {
  return {concat({a.values, b.values}, axis), concat({a.indices, b.indices}, axis)};
}

/// Element by element: the winners, and the losers. The values do not depend on the indices, which may go unused.
std::pair<Ranked, Ranked> compare(const Ranked& a, const Ranked& b) {
  const Value is_smaller = less(a.values, b.values);
  const Value loses = less(less(b.values, a.values), max(is_smaller, less(b.indices, a.indices)));
  const Value exchange = (b.indices - a.indices) * relabel(loses, DType::I64);
  return {{select(is_smaller, b.values, a.values), a.indices + exchange},
          {select(is_smaller, a.values, b.values), b.indices - exchange}};
}

/// Sorts each stretch of `length` along the first axis, which must fall and then rise, or rise and then fall.
Ranked sort_bitonic(Ranked lists, int64_t length) {
  const Shape shape = lists.values.shape();
  for (int64_t distance = length / 2; distance > 0; distance /= 2) {
    const Ranked pairs = reshaped(lists, {shape[0] / (2 * distance), 2, distance * shape[1] * shape[2]});
    const auto [winners, losers] = compare(sliced(pairs, 1, 0, 1), sliced(pairs, 1, 1, 1));
    lists = joined(winners, losers, 1);
  }
  return reshaped(lists, shape);
}

/// A list that loses even against minus infinity, by its indices.
Ranked with_filler(const Ranked& lists, int64_t extent) {
  const Shape none{0, 0, 0}, one{0, 1, 0};
  return {pad(lists.values, none, one, -INFINITY), pad(lists.indices, none, one, static_cast<float>(extent))};
}

}  // namespace

Ranked largest_by_network(const Value& x, int64_t axis, int64_t count) {
  const int64_t extent = x.dim(axis);
  if (extent > limits::kExactInteger)
    fail("it selects among {} elements, but indices are exact only up to 2^24", extent);
  const Value leading = move_axis(relabel(x, DType::F32), axis, 0);
  const Value values = reshape(leading, {1, extent, x.size() / extent});
  Ranked lists{values, broadcast(positions(values, 1), values.shape())};
  while (lists.values.dim(1) > 1) {
    if (lists.values.dim(1) % 2 == 1) lists = with_filler(lists, extent);
    const int64_t length = lists.values.dim(0), half = lists.values.dim(1) / 2;
    const Ranked reversed = sliced(sliced(lists, 1, half, half), 0, length - 1, length, -1);
    const auto [winners, losers] = compare(sliced(lists, 1, 0, half), reversed);
    lists = sort_bitonic(length < count ? joined(winners, losers, 0) : winners, length);
  }
  Shape shape = leading.shape();
  shape[0] = count;
  const Ranked top = reshaped(sliced(lists, 0, 0, count), shape);
  // A NaN spoils the order, and may let a filler through.
  return {move_axis(top.values, 0, axis), move_axis(min(top.indices, whole(extent - 1)), 0, axis)};
}

}  // namespace pimcc::ops
