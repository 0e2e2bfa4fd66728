// Arithmetic on shapes and orders of axes.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/base/tensor.h"

namespace pimcc {

using Axes = std::vector<int64_t>;

/// By numpy's rule; nothing if the shapes do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
/// With leading ones up to the rank.
Shape with_rank(Shape shape, size_t rank);
/// The product of the extents of axes [begin, end).
int64_t extent_of(const Shape& shape, int64_t begin, int64_t end);

/// The integers of [begin, end).
Axes integer_range(int64_t begin, int64_t end);
bool is_order_of_axes(const Axes& order, size_t rank);
Axes inverse_order(const Axes& order);
/// result[i] = values[order[i]]
std::vector<int64_t> permuted(const std::vector<int64_t>& values, const Axes& order);
/// Whether transposing by `order` leaves the elements where they are, since only axes of size 1 move.
bool keeps_element_order(const Shape& shape, const Axes& order);

/// The smallest and the largest value of an integer type; 64-bit types stop at what int64_t holds.
std::pair<int64_t, int64_t> dtype_range(DType dtype);
/// Whether an element of that type can have the value. Floating types hold any.
bool dtype_holds(DType dtype, double value);

}  // namespace pimcc
