#include "frontend/operators/scatter.h"

#include <cmath>

#include "frontend/operators/composites.h"
#include "ir/base/limits.h"

namespace pimcc::ops {
namespace {

/// Loading a row from global memory takes about as long as selecting among so many elements.
constexpr int64_t kElementsWorthALoad = 1024;

// In these two, `misses` is [U, B, N, 1], and 0 where an update names a row. The updates are [U, B, 1, W].

Value combine_updates(Prim reduction, const Value& misses, const Value& updates) {
  if (reduction == Prim::Min) return negate(combine_updates(Prim::Max, misses, negate(updates)));
  if (reduction == Prim::Max) return reduce(Prim::ReduceMax, select(misses, -INFINITY, updates), 0);
  if (reduction == Prim::Mul) return reduce(Prim::ReduceProd, select(misses, 1.0, updates), 0);
  return reduce(Prim::ReduceSum, select(misses, 0.0, updates), 0);
}

Value take_last_updates(const Value& table, const Value& misses, const Value& updates) {
  const int64_t count = updates.dim(0), width = table.dim(-1);
  if (count == 1) return select(misses, table, updates);
  const Value turns = positions(updates, 0) + whole(1);
  const Value last = reduce(Prim::ReduceMax, select(misses, whole(0), turns), 0);
  if (count * width <= kElementsWorthALoad)
    return select(last, combine_updates(Prim::Add, last - turns, updates), table);
  const int64_t batch = table.dim(0), rows = batch * table.dim(1);
  const Value own = reshape(integers(integer_range(0, rows)), last.shape());
  const Value written = last * whole(batch) + (positions(last, 1) + whole(rows - batch));
  const Value both = concat({reshape(table, {rows, width}), reshape(updates, {count * batch, width})}, 0);
  return gather(both, select(last, written, own));
}

}  // namespace

Value checked_positions(const Value& indices, int64_t extent) {
  if (extent > limits::kExactInteger)
    fail("its run-time indices reach {} elements, but are exact only up to 2^24", extent);
  return gather(integers(integer_range(0, extent)), indices);
}

Value scatter(const Value& table, const Value& targets, const Value& updates, std::optional<Prim> reduction) {
  if (updates.size() == 0) return table;
  const int64_t count = targets.dim(1), batch = table.dim(0);
  const Value misses = reshape(transpose(targets, {1, 0}), {count, batch, 1, 1}) - positions(table, 1);
  const Value by_turn = unsqueeze(transpose(updates, {1, 0, 2}), 2);
  const Value result = reduction ? elementwise(*reduction, {table, combine_updates(*reduction, misses, by_turn)})
                                 : take_last_updates(table, misses, by_turn);
  return relabel(reshape(result, table.shape()), table.dtype());
}

}  // namespace pimcc::ops
