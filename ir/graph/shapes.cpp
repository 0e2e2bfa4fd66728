#include "ir/graph/shapes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pimcc {

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = with_rank(a, b.size());
  const Shape other = with_rank(b, a.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) {
      result[axis] = other[axis];
    } else if (other[axis] != 1 && other[axis] != result[axis]) {
      return std::nullopt;
    }
  }
  return result;
}

Shape with_rank(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

int64_t extent_of(const Shape& shape, int64_t begin, int64_t end) {
  return element_count(std::span(shape).subspan(begin, end - begin));
}

Axes integer_range(int64_t begin, int64_t end) {
  Axes values(std::max<int64_t>(end - begin, 0));
  std::iota(values.begin(), values.end(), begin);
  return values;
}

bool is_order_of_axes(const Axes& order, size_t rank) {
  Axes sorted = order;
  std::sort(sorted.begin(), sorted.end());
  return sorted == integer_range(0, static_cast<int64_t>(rank));
}

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return inverse;
}

std::vector<int64_t> permuted(const std::vector<int64_t>& values, const Axes& order) {
  std::vector<int64_t> result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[i] = values[order[i]];
  return result;
}

bool keeps_element_order(const Shape& shape, const Axes& order) {
  int64_t last = -1;
  for (const int64_t axis : order) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

std::pair<int64_t, int64_t> dtype_range(DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return {0, 1};
    case DType::I2:
      return {-2, 1};
    case DType::U2:
      return {0, 3};
    case DType::I4:
      return {-8, 7};
    case DType::U4:
      return {0, 15};
    case DType::I8:
      return {INT8_MIN, INT8_MAX};
    case DType::U8:
      return {0, UINT8_MAX};
    case DType::I16:
      return {INT16_MIN, INT16_MAX};
    case DType::U16:
      return {0, UINT16_MAX};
    case DType::I32:
      return {INT32_MIN, INT32_MAX};
    case DType::U32:
      return {0, UINT32_MAX};
    case DType::U64:
      return {0, INT64_MAX};
    default:
      return {INT64_MIN, INT64_MAX};
  }
}

bool dtype_holds(DType dtype, double value) {
  if (is_float(dtype)) return true;
  const auto [lowest, highest] = dtype_range(dtype);
  return value == std::trunc(value) && value >= static_cast<double>(lowest) && value <= static_cast<double>(highest);
}

}  // namespace pimcc
