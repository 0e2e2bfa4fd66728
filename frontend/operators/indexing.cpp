#include <algorithm>

#include "frontend/operators/composites.h"
#include "frontend/operators/scatter.h"
#include "ir/base/limits.h"
#include "ir/graph/evaluate.h"

namespace pimcc {
namespace {

using namespace ops;

Results gather_operator(Op& op) {
  const Value &x = op.input(0), indices = op.if_taken(op.input(1));
  const int64_t axis = x.axis(op.integer("axis", 0));
  if (indices.is_known()) {
    Shape shape = x.shape();
    shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
    return reshape(take(x, axis, op.known_integers(1, "indices")), shape);
  }
  Value result = gather(move_axis(x, axis, 0), indices);
  for (int64_t i = 0; i < axis; ++i) result = move_axis(result, indices.rank() + i, i);
  return result;
}

/// Builds row numbers of a table from one index for each of its leading axes.
class RowNumbers {
 public:
  explicit RowNumbers(Shape extents) : extents_(std::move(extents)), strides_(row_major_strides(extents_)) {}

  void add_position(int64_t axis, const Value& position) { sum_ = sum_ + position * whole(strides_[axis]); }

  /// An index of the model's, which may count from the end, or be out of range.
  void add_index(int64_t axis, const Value& index) {
    const int64_t extent = extents_[axis], rows = element_count(extents_);
    if (index.is_known()) {
      const Value checked = take(integers(integer_range(0, extent)), 0, convert(index.tensor(), DType::I64).ints);
      return add_position(axis, reshape(checked, index.shape()));
    }
    if (rows > limits::kExactInteger)
      fail("its run-time indices reach {} elements, but are exact only up to 2^24", rows);
    // An index out of range must stay out of range, so that the simulator reports it.
    const Value is_outside = max(less(index, whole(-extent)), less(whole(extent - 1), index));
    add_position(axis, select(is_outside, whole(rows), from_start(index, extent)));
  }

  Value numbers(const Shape& shape) const { return broadcast(sum_, shape); }

 private:
  Shape extents_, strides_;
  Value sum_ = whole(0);
};

Value element_numbers(const Value& x, const Value& indices, int64_t axis) {
  if (indices.rank() != x.rank()) fail("its data and its indices differ in rank");
  RowNumbers rows(x.shape());
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other == x.axis(axis)) continue;
    if (indices.dim(other) > x.dim(other)) fail("its indices are larger than its data along axis {}", other);
    rows.add_position(other, positions(indices, other));
  }
  rows.add_index(x.axis(axis), indices);
  return rows.numbers(indices.shape());
}

/// x as a table, and the rows of it that the tuples along the last axis of `indices` name.
std::pair<Value, Value> tuple_rows(const Value& x, const Value& indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes + indices.dim(-1) > x.rank()) {
    fail("indices of {} do not suit data of {}", format_shape(indices.shape()), format_shape(x.shape()));
  }
  const int64_t depth = batch_axes + indices.dim(-1);
  RowNumbers rows({x.shape().begin(), x.shape().begin() + depth});
  for (int64_t axis = 0; axis < depth; ++axis) {
    if (axis < batch_axes) {
      rows.add_position(axis, positions(indices, axis));
    } else {
      rows.add_index(axis, slice(indices, -1, axis - batch_axes, 1));
    }
  }
  Shape table{extent_of(x.shape(), 0, depth)}, one_each = indices.shape();
  table.insert(table.end(), x.shape().begin() + depth, x.shape().end());
  one_each.back() = 1;
  return {reshape(x, table), squeeze(rows.numbers(one_each), -1)};
}

Results gather_elements(Op& op) {
  const Value& x = op.input(0);
  return gather(reshape(x, {x.size()}), element_numbers(x, op.if_taken(op.input(1)), op.integer("axis", 0)));
}

Results gather_nd(Op& op) {
  const auto [table, rows] = tuple_rows(op.input(0), op.if_taken(op.input(1)), op.integer("batch_dims", 0));
  return gather(table, rows);
}

std::optional<Prim> read_reduction(Op& op) {
  return parse_prim(op.choice("reduction", {"none", "add", "mul", "max", "min"}));
}

/// Writes input 2 over the known rows of the table, or combines it with them.
Value scatter_rows(Op& op, Value table, const Value& rows) {
  const std::optional<Prim> reduction = read_reduction(op);
  const std::vector<int64_t> targets = convert(rows.tensor(), DType::I64).ints;
  Shape shape = table.shape();
  shape[0] = std::ssize(targets);
  const Value updates = reshape(op.input(2), shape);
  const int64_t count = table.dim(0);
  // Each round touches a row at most once.
  for (Axes waiting = integer_range(0, std::ssize(targets)); !waiting.empty();) {
    Axes now, touched, later, sources = integer_range(0, count);
    for (const int64_t update : waiting) {
      if (sources[targets[update]] >= count && reduction) {
        later.push_back(update);
        continue;
      }
      sources[targets[update]] = count + std::ssize(now);
      now.push_back(update);
      touched.push_back(targets[update]);
    }
    Value fresh = take(updates, 0, now);
    if (reduction) fresh = elementwise(*reduction, {take(table, 0, touched), fresh});
    table = take(concat({table, fresh}, 0), 0, sources);
    waiting = std::move(later);
  }
  return reshape(table, op.input(0).shape());
}

/// Each line along the axis is a table of its own.
Value scatter_along(Op& op, const Value& x, const Value& indices, int64_t axis) {
  if (indices.rank() != x.rank() || op.input(2).shape() != indices.shape())
    fail("its indices must have the rank of its data, and the shape of its updates");
  const Shape none(x.rank(), 0);
  Shape unnamed = none;
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other != x.axis(axis)) unnamed[other] = x.dim(other) - indices.dim(other);
    if (unnamed[other] < 0) fail("its indices are larger than its data along axis {}", other);
  }
  if (indices.size() == 0) return x;
  const Value targets = pad(checked_positions(indices, x.dim(axis)), none, unnamed, -1);
  const Value table = move_axis(x, axis, -1);
  const int64_t lines = extent_of(table.shape(), 0, x.rank() - 1);
  const auto by_line = [&](const Value& value) {
    return reshape(move_axis(value, axis, -1), {lines, value.dim(axis), 1});
  };
  const Value written = scatter(by_line(x), squeeze(by_line(targets), 2), by_line(pad(op.input(2), none, unnamed, 0)),
                                read_reduction(op));
  return move_axis(reshape(written, table.shape()), -1, axis);
}

Results scatter_elements(Op& op) {
  const Value &x = op.input(0), indices = op.if_taken(op.input(1));
  const int64_t axis = op.integer("axis", 0);
  if (!indices.is_constant()) return scatter_along(op, x, indices, axis);
  return scatter_rows(op, reshape(x, {x.size()}), element_numbers(x, indices, axis));
}

Results scatter_nd(Op& op) {
  const Value& x = op.input(0);
  const auto [table, rows] = tuple_rows(x, op.if_taken(op.input(1)), 0);
  if (rows.is_constant()) return scatter_rows(op, table, rows);
  const int64_t count = rows.size(), width = extent_of(table.shape(), 1, table.rank());
  const Value targets = checked_positions(reshape(rows, {1, count}), table.dim(0));
  const Value updates = reshape(op.input(2), {1, count, width});
  return reshape(scatter(reshape(table, {1, table.dim(0), width}), targets, updates, read_reduction(op)), x.shape());
}

Results one_hot(Op& op) {
  const int64_t axis = op.integer("axis", -1), depth = op.known_integer(1, "depth");
  const Value index = unsqueeze(cast(op.input(0), DType::I64), axis);
  Shape shape = index.shape();
  shape[index.axis(axis)] = depth;
  element_count(shape);
  const Value classes = along_axis(integers(integer_range(0, depth)), index.axis(axis), index.rank());
  const Value values = reshape(op.input(2), {2});
  const Value distance = from_start(index, depth) - classes;
  return select(distance, slice(values, 0, 0, 1), slice(values, 0, 1, 1));
}

Results triangle(Op& op) {
  const Value& x = op.input(0);
  const Value diagonal = positions(x, -1) - positions(x, -2);
  const Value k = reshape(op.input_or(1, whole(0)), {});
  return select(op.flag("upper", true) ? less(diagonal, k) : less(k, diagonal), scalar(0, x.dtype()), x);
}

Results reverse_sequence(Op& op) {
  const Value& x = op.input(0);
  const int64_t time = x.axis(op.integer("time_axis", 0));
  const Value lengths = along_axis(op.if_taken(op.input(1)), x.axis(op.integer("batch_axis", 1)), x.rank());
  const Value step = positions(x, time);
  const Value sources = broadcast(select(less(step, lengths), lengths - whole(1) - step, step), x.shape());
  return gather(reshape(x, {x.size()}), element_numbers(x, sources, time));
}

constexpr std::string_view kAtRunTime = "indices may be computed at run time";
constexpr std::string_view kScatter =
    "with run-time indices, every update is compared with every position that it could have";

constexpr auto kIndexingOperators = std::to_array<Operator>({
    {"Gather", 2, gather_operator, kAtRunTime},
    {"GatherElements", 2, gather_elements, kAtRunTime},
    {"GatherND", 2, gather_nd, kAtRunTime},
    {"ScatterElements", 3, scatter_elements, kScatter},
    {"Scatter", 3, scatter_elements, kScatter},
    {"ScatterND", 3, scatter_nd, kScatter},
    {"OneHot", 3, one_hot, "the depth must be known"},
    {"Trilu", 2, triangle},
    {"ReverseSequence", 2, reverse_sequence},
});

}  // namespace

OperatorFamily indexing_operators() { return {"Indexing", kIndexingOperators}; }

}  // namespace pimcc
