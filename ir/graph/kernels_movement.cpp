#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/parallel.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/kernels.h"
#include "ir/graph/shapes.h"

namespace pimcc::kernels {
namespace {

/// One axis of a copy: its extent, and its strides in the source and the target.
struct Walk {
  int64_t extent, from, to;
};

template <typename T>
void copy_walks(const T* from, T* to, std::span<const Walk> outer, const Walk& inner) {
  if (outer.empty()) {
    for (int64_t i = 0; i < inner.extent; ++i) to[i * inner.to] = from[i * inner.from];
    return;
  }
  for (int64_t i = 0; i < outer[0].extent; ++i) {
    copy_walks(from + i * outer[0].from, to + i * outer[0].to, outer.subspan(1), inner);
  }
}

template <typename T>
void copy_elements(const T* from, T* to, std::vector<Walk> walks) {
  constexpr int64_t kBand = 32;
  std::erase_if(walks, [](const Walk& walk) { return walk.extent == 1; });
  if (walks.empty()) walks.push_back({1, 1, 1});
  const Walk inner = walks.back();
  walks.pop_back();
  if (inner.from <= 1 || walks.empty()) return copy_walks(from, to, walks, inner);
  // A transposition: read a band of rows side by side, each in its own order, so that both sides use the cache.
  std::sort(walks.begin(), walks.end(), [](const Walk& a, const Walk& b) { return a.from > b.from; });
  parallel_for(ceil_div(inner.extent, kBand), [&](int64_t index) {
    const int64_t first = index * kBand;
    const Walk band{std::min(kBand, inner.extent - first), inner.from, inner.to};
    copy_walks(from + first * inner.from, to + first * inner.to, walks, band);
  });
}

/// Both tensors hold floats, or both integers.
void copy_box(const Tensor& from, int64_t from_offset, const Shape& from_strides, Tensor& to, int64_t to_offset,
              const Shape& box) {
  if (element_count(box) == 0) return;
  const Shape to_strides = row_major_strides(to.shape);
  std::vector<Walk> walks;
  for (size_t axis = 0; axis < box.size(); ++axis) walks.push_back({box[axis], from_strides[axis], to_strides[axis]});
  if (is_float(to.dtype)) {
    copy_elements(from.floats.data() + from_offset, to.floats.data() + to_offset, std::move(walks));
  } else {
    copy_elements(from.ints.data() + from_offset, to.ints.data() + to_offset, std::move(walks));
  }
}

Tensor read_strided(const Tensor& x, int64_t offset, const Shape& strides, const Shape& shape) {
  Tensor result = Tensor::zeros(x.dtype, shape);
  copy_box(x, offset, strides, result, 0, shape);
  return result;
}

Tensor slice(const Tensor& x, const Strided& strided, const Shape& shape) {
  Shape strides = row_major_strides(x.shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    offset += strided.starts[axis] * strides[axis];
    strides[axis] *= strided.steps[axis];
  }
  return read_strided(x, offset, strides, shape);
}

Tensor concat(const Node& node, Operands operands) {
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  Tensor result = Tensor::zeros(node.type.dtype, node.type.shape);
  int64_t offset = 0;
  for (const Tensor* operand : operands) {
    Tensor storage;
    const Tensor& part = stored_as(*operand, result.dtype, storage);
    copy_box(part, 0, row_major_strides(part.shape), result, offset, part.shape);
    offset += part.shape[axis] * row_major_strides(result.shape)[axis];
  }
  return result;
}

Tensor pad(const Tensor& x, const Padding& padding, const Shape& shape) {
  Tensor result = broadcast(convert({DType::F32, {}, {padding.value}}, x.dtype), shape);
  const Shape strides = row_major_strides(shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset += padding.before[axis] * strides[axis];
  copy_box(x, 0, row_major_strides(x.shape), result, offset, x.shape);
  return result;
}

Tensor take(const Tensor& x, int64_t axis, const std::vector<int64_t>& indices, const Shape& shape) {
  Tensor result = Tensor::zeros(x.dtype, shape);
  const int64_t extent = x.shape[axis];
  const int64_t inner = extent_of(x.shape, axis + 1, std::ssize(x.shape));
  const int64_t outer = extent_of(x.shape, 0, axis);
  int64_t to = 0;
  for (int64_t row = 0; row < outer; ++row) {
    for (const int64_t index : indices) {
      if (index < -extent || index >= extent) fail("the index {} is outside a table of {} rows", index, extent);
      const int64_t from = (row * extent + (index < 0 ? index + extent : index)) * inner;
      if (is_float(x.dtype)) {
        std::copy_n(x.floats.begin() + from, inner, result.floats.begin() + to);
      } else {
        std::copy_n(x.ints.begin() + from, inner, result.ints.begin() + to);
      }
      to += inner;
    }
  }
  return result;
}

}  // namespace

Tensor broadcast(const Tensor& x, const Shape& shape) {
  const Shape own = with_rank(x.shape, shape.size());
  Shape strides = row_major_strides(own);
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1) strides[axis] = 0;
  }
  return read_strided(x, 0, strides, shape);
}

Tensor move_data(const Node& node, Operands operands) {
  const Tensor& x = *operands[0];
  const Shape& shape = node.type.shape;
  switch (node.prim) {
    case Prim::Reshape:
      return {x.dtype, shape, x.floats, x.ints};
    case Prim::Transpose:
      return read_strided(x, 0, permuted(row_major_strides(x.shape), std::get<Permutation>(node.attributes).order),
                          shape);
    case Prim::Slice:
      return slice(x, std::get<Strided>(node.attributes), shape);
    case Prim::Concat:
      return concat(node, operands);
    case Prim::Pad:
      return pad(x, std::get<Padding>(node.attributes), shape);
    case Prim::Broadcast:
      return broadcast(x, shape);
    case Prim::Take:
      return take(x, std::get<Picks>(node.attributes).axis, std::get<Picks>(node.attributes).indices, shape);
    case Prim::Gather:
      return take(x, 0, convert(*operands[1], DType::I64).ints, shape);
    default:
      bug("{} does not move data", prim_name(node.prim));
  }
}

}  // namespace pimcc::kernels
