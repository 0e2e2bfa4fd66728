#include <algorithm>

#include "frontend/operators/composites.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

using namespace ops;

Shape required_list(Op& op, std::string_view name, size_t index) {
  std::optional<Shape> list = op.attribute_or_input(name, index);
  if (!list) fail("'{}' is missing", name);
  return std::move(*list);
}

Results reshape_operator(Op& op) {
  const Value& x = op.input(0);
  Shape shape = required_list(op, "shape", 1);
  const bool allows_zero = op.flag("allowzero");
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !allows_zero) shape[axis] = x.dim(axis);
  }
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<int64_t>(element_count(shape), 1);
  }
  return reshape(x, shape);
}

Results flatten(Op& op) {
  const Value& x = op.input(0);
  int64_t axis = op.integer("axis", 1);
  if (axis != x.rank()) axis = x.axis(axis);
  return reshape(x, {extent_of(x.shape(), 0, axis), extent_of(x.shape(), axis, x.rank())});
}

Results squeeze_operator(Op& op) {
  Value x = op.input(0);
  const Axes axes = sorted_axes(x, op.attribute_or_input("axes", 1).value_or(Axes{}));
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (axes.empty() ? x.dim(axis) == 1 : std::binary_search(axes.begin(), axes.end(), axis)) x = squeeze(x, axis);
  }
  return x;
}

Results unsqueeze_operator(Op& op) {
  Value x = op.input(0);
  Axes axes = required_list(op, "axes", 1);
  const int64_t rank = x.rank() + std::ssize(axes);
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) fail("a result of {} axes has no axis {}", rank, axis);
    if (axis < 0) axis += rank;
  }
  std::sort(axes.begin(), axes.end());
  for (const int64_t axis : axes) x = unsqueeze(x, axis);
  return x;
}

Results transpose_operator(Op& op) {
  const Axes forwards = integer_range(0, op.input(0).rank());
  return transpose(op.input(0), op.integers("perm", {forwards.rbegin(), forwards.rend()}));
}

Results concat_operator(Op& op) {
  return concat(op.all_inputs(), op.opset < 4 ? op.integer("axis", 1) : op.required<int64_t>("axis"));
}

Results split_operator(Op& op) {
  const Value& x = op.input(0);
  const int64_t axis = op.integer("axis", 0), extent = x.dim(axis);
  const auto count = static_cast<int64_t>(op.output_count);
  if (op.integer("num_outputs", count) != count) fail("'num_outputs' differs from its {} outputs", count);
  Shape sizes = op.attribute_or_input("split", 1).value_or(Shape{});
  if (sizes.empty()) {
    const int64_t size = ceil_div(extent, count);
    for (int64_t i = 0; i < count; ++i) sizes.push_back(std::clamp<int64_t>(extent - i * size, 0, size));
  }
  if (std::ssize(sizes) != count) fail("it has {} sizes for {} outputs", sizes.size(), count);
  return split_by_sizes(x, axis, sizes);
}

Results slice_operator(Op& op) {
  const Value& x = op.input(0);
  const Shape starts = required_list(op, "starts", 1), ends = required_list(op, "ends", 2);
  const Axes axes = op.attribute_or_input("axes", 3).value_or(integer_range(0, std::ssize(starts)));
  const Shape steps = op.has(4) ? op.known_integers(4, "steps") : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("its starts, ends, axes and steps differ in length");
  }
  Strided strided{Shape(x.rank(), 0), Shape(x.rank(), 1)};
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = x.axis(axes[i]), extent = x.dim(axis);
    const int64_t step = std::clamp(steps[i], -limits::kTensorElements, limits::kTensorElements);
    if (step == 0) fail("a step is 0");
    if (extent == 0) continue;
    const int64_t highest = step > 0 ? extent : extent - 1;
    const int64_t start = std::clamp<int64_t>(starts[i] < 0 ? starts[i] + extent : starts[i], 0, highest);
    const int64_t end = std::clamp<int64_t>(ends[i] < 0 ? ends[i] + extent : ends[i], step > 0 ? 0 : -1, highest);
    strided.starts[axis] = start;
    strided.steps[axis] = step;
    shape[axis] = std::max<int64_t>(step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step), 0);
  }
  return slice(x, strided, shape);
}

Results expand(Op& op) {
  const Shape wanted = op.known_integers(1, "shape");
  return broadcast(op.input(0), broadcast_shapes(op.input(0).shape(), wanted).value_or(wanted));
}

Results tile(Op& op) {
  Value x = op.input(0);
  const Shape repeats = op.known_integers(1, "repeats");
  if (std::ssize(repeats) != x.rank()) fail("it has {} repeats for {} axes", repeats.size(), x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape copies = x.shape(), shape = x.shape();
    copies.insert(copies.begin() + axis, repeats[axis]);
    shape[axis] = checked_mul(shape[axis], repeats[axis]);
    x = reshape(broadcast(unsqueeze(x, axis), copies), shape);
  }
  return x;
}

/// Where a position outside an axis reads from.
int64_t padded_source(const std::string& mode, int64_t position, int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  const int64_t period = mode == "wrap" ? extent : 2 * (extent - 1);
  const int64_t phase = position - floor_div(position, period) * period;
  return phase < extent ? phase : period - phase;
}

Value pad_with_value(Op& op, const Value& x, const Shape& before, const Shape& after) {
  if (!op.has(2) || op.input(2).size() == 0) return pad(x, before, after, op.real("value", 0));
  const Value value = reshape(op.input(2), {});
  if (value.is_known() && relabel(relabel(value, DType::F32), value.dtype()).tensor() == value.tensor()) {
    return pad(x, before, after, static_cast<float>(value.tensor().at(0)));
  }
  const Value inside = pad(broadcast(scalar(1, DType::Bool), x.shape()), before, after, 0);
  return select(inside, pad(x, before, after, 0), value);
}

Results pad_operator(Op& op) {
  Value x = op.input(0);
  const std::string mode = op.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = required_list(op, "pads", 1);
  const Axes axes = op.has(3) ? op.known_integers(3, "axes") : integer_range(0, x.rank());
  if (pads.size() != 2 * axes.size()) fail("it has {} pads for {} axes", pads.size(), axes.size());
  Shape before(x.rank(), 0), after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = x.axis(axes[i]), first = pads[i], last = pads[axes.size() + i];
    if (std::min(first, last) < -x.dim(axis))
      fail("it removes more than the {} elements of axis {}", x.dim(axis), axis);
    before[axis] = std::max<int64_t>(first, 0);
    after[axis] = std::max<int64_t>(last, 0);
    x = slice(x, axis, before[axis] - first, x.dim(axis) + (first - before[axis]) + (last - after[axis]));
  }
  if (mode == "constant") return pad_with_value(op, x, before, after);
  op.ignore("value");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    if (x.dim(axis) == 0) fail("axis {} has no elements to repeat", axis);
    Shape shape = x.shape();
    shape[axis] = checked_add(shape[axis], checked_add(before[axis], after[axis]));
    element_count(shape);
    std::vector<int64_t> sources = integer_range(-before[axis], x.dim(axis) + after[axis]);
    for (int64_t& source : sources) source = padded_source(mode, source, x.dim(axis));
    x = take(x, axis, std::move(sources));
  }
  return x;
}

int64_t read_block_size(Op& op) {
  const auto size = op.required<int64_t>("blocksize");
  if (op.input(0).rank() != 4 || size < 1 || size > limits::kTensorElements)
    fail("it needs four axes and a positive block size");
  return size;
}

Results depth_to_space(Op& op) {
  const Value& x = op.input(0);
  const int64_t size = read_block_size(op), n = x.dim(0), c = x.dim(1) / (size * size), h = x.dim(2), w = x.dim(3);
  const Value blocks = op.choice("mode", {"DCR", "CRD"}) == "DCR"
                           ? transpose(reshape(x, {n, size, size, c, h, w}), {0, 3, 4, 1, 5, 2})
                           : transpose(reshape(x, {n, c, size, size, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * size, w * size});
}

Results space_to_depth(Op& op) {
  const Value& x = op.input(0);
  const int64_t size = read_block_size(op), n = x.dim(0), c = x.dim(1), h = x.dim(2) / size, w = x.dim(3) / size;
  const Value blocks = transpose(reshape(x, {n, c, h, size, w, size}), {0, 3, 5, 1, 2, 4});
  return reshape(blocks, {n, c * size * size, h, w});
}

constexpr std::string_view kKnownShapes = "shapes, axes, bounds, sizes and pads must be known";

constexpr auto kShapeOperators = std::to_array<Operator>({
    {"Identity", 1, [](Op& op) -> Results { return op.any_input(0); }},
    {"Flatten", 1, flatten},
    {"Transpose", 1, transpose_operator},
    {"Concat", kAnyNumber, concat_operator},
    {"DepthToSpace", 1, depth_to_space},
    {"SpaceToDepth", 1, space_to_depth},
    {"Reshape", 2, reshape_operator, kKnownShapes},
    {"Squeeze", 2, squeeze_operator, kKnownShapes},
    {"Unsqueeze", 2, unsqueeze_operator, kKnownShapes},
    {"Split", 2, split_operator, kKnownShapes},
    {"Slice", 5, slice_operator, kKnownShapes},
    {"Expand", 2, expand, kKnownShapes},
    {"Tile", 2, tile, kKnownShapes},
    {"Pad", 4, pad_operator, kKnownShapes},
});

}  // namespace

OperatorFamily shape_operators() { return {"Shapes and layout", kShapeOperators}; }

}  // namespace pimcc
