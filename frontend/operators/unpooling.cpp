#include "frontend/operators/unpooling.h"

#include <algorithm>
#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/scatter.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"

namespace pimcc::ops {
namespace {

/// Positions in a flattened [N, C, spatial...] image, for tensors that have their channels last.
class FlatPositions {
 public:
  FlatPositions(Shape image, bool is_column_major) : image_(std::move(image)) {
    Shape spatial(image_.begin() + 2, image_.end());
    if (is_column_major) std::ranges::reverse(spatial);
    strides_ = row_major_strides(spatial);
    if (is_column_major) std::ranges::reverse(strides_);
  }

  /// Of each channel's first element.
  Value of_channels() const {
    Shape shape(image_.size(), 1);
    shape.front() = image_[0];
    shape.back() = image_[1];
    return reshape(integers(integer_range(0, image_[0] * image_[1])), shape) * whole(extent_of(image_, 2, rank()));
  }

  /// Of each window's first tap, within its channel.
  Value of_windows(const Sweeps& sweeps) const {
    Value sum = whole(0);
    for (int64_t axis = 0; axis < std::ssize(sweeps); ++axis) {
      const Sweep& sweep = sweeps[axis];
      const Value starts = integers(integer_range(0, sweep.out)) * whole(sweep.stride) - whole(sweep.before);
      sum = sum + along_axis(starts * whole(strides_[axis]), 1 + axis, rank());
    }
    return sum;
  }

  /// From a window's first tap.
  Value of_tap(const Sweeps& sweeps, const Shape& tap) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < sweeps.size(); ++axis) offset += tap[axis] * sweeps[axis].dilation * strides_[axis];
    return whole(offset);
  }

 private:
  int64_t rank() const { return std::ssize(image_); }

  Shape image_;
  Shape strides_;
};

/// The pool that found these indices, if one did.
const Node* pool_behind(const Value& indices) {
  if (indices.is_constant()) return nullptr;
  const Graph& graph = indices.builder()->graph();
  // The latest node comes first, so the pool is met before whatever made its input.
  for (std::set<ValueId, std::greater<>> open{indices.id()}; !open.empty();) {
    const Node& node = graph[open.extract(open.begin()).value()];
    if (node.prim == Prim::MaxPool) return &node;
    if (combines_elements(node.prim)) return nullptr;
    open.insert(node.operands.begin(), node.operands.end());
  }
  return nullptr;
}

/// A MaxUnpool has no dilations, and with an output's shape it need not state the pads.
void adopt_window(Sweeps& sweeps, const Window& window) {
  if (sweeps.size() > window.kernel.size()) return;  // such a pool has several nodes
  for (size_t axis = 0; axis < sweeps.size(); ++axis) {
    sweeps[axis] = {window.kernel[axis], window.strides[axis], window.dilations[axis], window.pads_before[axis], 0,
                    sweeps[axis].out};
  }
}

/// By position along the axis: the last window that begins there or earlier, or the one that is `back` before that.
Axes windows_over(const Sweep& sweep, int64_t extent, int64_t back) {
  Axes windows;
  for (int64_t position = 0; position < extent; ++position)
    windows.push_back(std::clamp<int64_t>((position + sweep.before) / sweep.stride - back, 0, sweep.out - 1));
  return windows;
}

Value any_outside_its_window(const Value& in_channel, const Sweeps& sweeps, const FlatPositions& flat) {
  const Value in_window = in_channel - flat.of_windows(sweeps);
  Value is_outside = whole(1);
  for (const Shape& tap : taps_of(sweeps))
    is_outside = select(in_window - flat.of_tap(sweeps, tap), is_outside, whole(0));
  return reduce(Prim::ReduceMax, reshape(is_outside, {is_outside.size()}), 0);
}

/// Each position looks only at the windows that cover it. Of several, the last wins.
Value unpool_in_windows(const Op& op, const Value& x, const Value& indices, const Sweeps& sweeps, const Shape& image) {
  const FlatPositions flat(image, false);
  const Value in_channel = move_axis(indices, 1, -1) - flat.of_channels();
  Sweeps pixels, overlaps;
  for (size_t axis = 0; axis < sweeps.size(); ++axis) {
    pixels.push_back({.out = image[2 + axis]});
    overlaps.push_back({.kernel = ceil_div(sweeps[axis].reach(), sweeps[axis].stride)});
  }
  std::vector<Shape> steps_back = taps_of(overlaps);
  std::ranges::reverse(steps_back);
  Value result = scalar(0, x.dtype());
  for (const Shape& back : steps_back) {
    Value values = move_axis(x, 1, -1), targets = in_channel;
    for (int64_t axis = 0; axis < std::ssize(sweeps); ++axis) {
      const Axes windows = windows_over(sweeps[axis], image[2 + axis], back[axis]);
      values = take(values, 1 + axis, windows);
      targets = take(targets, 1 + axis, windows);
    }
    result = select(targets - flat.of_windows(pixels), result, values);
  }
  // An index outside its window ends the simulation. That check needs every index, so only the last row waits for it.
  const std::vector<Value> rows = split_by_sizes(result, 1, {image[2] - 1, 1});
  const Value fault = checked_positions(op.if_taken(any_outside_its_window(in_channel, sweeps, flat)), 1);
  const Value checked = select(fault, scalar(0, x.dtype()), rows[1]);
  return move_axis(concat({rows[0], checked}, 1), -1, 1);
}

/// Along `axis`, x has each window's taps in turn. Adds up those that fall on one position.
Value add_up_windows(const Value& x, int64_t axis, const Sweep& sweep, int64_t extent) {
  const int64_t zero = x.dim(axis);
  std::vector<Axes> terms{Axes(extent, zero)};
  std::vector<size_t> counts(extent);
  for (int64_t index = 0; index < zero; ++index) {
    const int64_t position = sweep.position(index / sweep.kernel, index % sweep.kernel);
    if (position < 0 || position >= extent) continue;
    if (counts[position] == terms.size()) terms.emplace_back(extent, zero);
    terms[counts[position]++][position] = index;
  }
  Shape after(x.rank(), 0);
  after[axis] = 1;
  const Value padded = pad(x, Shape(x.rank(), 0), after, 0);
  Value sum = scalar(0, x.dtype());
  for (const Axes& term : terms) sum = sum + take(padded, axis, term);
  return sum;
}

}  // namespace

Value positions_of_maxima(const Value& x, const Value& largest, const Sweeps& sweeps, bool is_column_major) {
  const FlatPositions flat(x.shape(), is_column_major);
  const std::vector<Shape> taps = taps_of(sweeps);
  const std::vector<Value> seen = seen_by_taps(relabel(move_axis(x, 1, -1), DType::F32), sweeps, -INFINITY);
  const Value maxima = move_axis(largest, 1, -1);
  Value offset = whole(0);
  for (size_t tap = taps.size(); tap-- > 0;)
    offset = select(less(seen[tap], maxima), offset, flat.of_tap(sweeps, taps[tap]));
  return move_axis(offset + flat.of_windows(sweeps) + flat.of_channels(), -1, 1);
}

Results max_unpool(Op& op) {
  const Value &x = op.input(0), &indices = op.input(1);
  if (indices.shape() != x.shape())
    fail("its indices are {}, and its input is {}", format_shape(indices.shape()), format_shape(x.shape()));
  Sweeps sweeps = read_sweeps(op, x.shape(), op.required<Shape>("kernel_shape"));
  Shape least{x.dim(0), x.dim(1)};
  for (Sweep& sweep : sweeps) {
    sweep.out = x.dim(std::ssize(least));
    least.push_back((sweep.out - 1) * sweep.stride + sweep.kernel - sweep.before - sweep.after);
  }
  const Shape image =
      checked_list(op.has(2) ? op.known_integers(2, "output's shape") : least, "output_shape", x.rank(), 1);
  if (image[0] != x.dim(0) || image[1] != x.dim(1)) fail("its output of {} has other channels", format_shape(image));
  const int64_t size = element_count(image);
  if (size > limits::kExactInteger) fail("its indices reach {} elements, but are exact only up to 2^24", size);
  if (const Node* pool = pool_behind(indices)) {
    adopt_window(sweeps, std::get<Window>(pool->attributes));
    return unpool_in_windows(op, x, indices, sweeps, image);
  }
  if (image != least) {
    fail("ONNX counts its indices in an image of {} and onnxruntime in one of {}, and no MaxPool shows which is meant",
         format_shape(least), format_shape(image));
  }
  const Value targets = checked_positions(reshape(op.if_taken(indices), {1, x.size()}), size);
  const Value zeros = broadcast(scalar(0, x.dtype()), {1, size, 1});
  return reshape(scatter(zeros, targets, reshape(x, {1, x.size(), 1}), std::nullopt), image);
}

Results columns_to_image(Op& op) {
  const Value& x = op.input(0);
  const Shape spatial = op.known_integers(1, "image's shape"), block = op.known_integers(2, "block's shape");
  Shape image{x.dim(0), 1};
  for (const int64_t extent : checked_list(spatial, "image_shape", spatial.size(), 1)) image.push_back(extent);
  const Sweeps sweeps = read_forward_sweeps(op, image, block, false);
  const Shape windows = swept_shape(1, sweeps, 1);
  const int64_t taps = element_count(block), rank = std::ssize(sweeps);
  if (x.rank() != 3 || x.dim(1) % taps != 0 || x.dim(2) != element_count(windows)) {
    fail("its input of {} does not hold {} blocks of {}", format_shape(x.shape()), element_count(windows),
         format_shape(block));
  }
  // From [N, C, taps..., windows...] to [N, (window, tap)..., C].
  Shape split{x.dim(0), x.dim(1) / taps}, merged{x.dim(0)};
  split.insert(split.end(), block.begin(), block.end());
  Axes order{0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    split.push_back(sweeps[axis].out);
    order.insert(order.end(), {2 + rank + axis, 2 + axis});
    merged.push_back(sweeps[axis].out * block[axis]);
  }
  order.push_back(1);
  merged.push_back(split[1]);
  Value result = reshape(transpose(reshape(x, split), order), merged);
  for (int64_t axis = 0; axis < rank; ++axis) result = add_up_windows(result, 1 + axis, sweeps[axis], spatial[axis]);
  return move_axis(result, -1, 1);
}

}  // namespace pimcc::ops
