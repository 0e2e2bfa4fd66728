// The evaluator's parts. Each takes a verified node with at least one element.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace pimcc::kernels {

using Operands = std::span<const Tensor* const>;

/// Reshape to Gather.
Tensor move_data(const Node& node, Operands operands);
Tensor broadcast(const Tensor& x, const Shape& shape);

/// Conv, Dense and Dot, on floating operands.
Tensor multiply(const Node& node, const Tensor& x, const Tensor& weights);
Tensor attend(const Node& node, Operands operands);
Tensor pool(const Node& node, const Tensor& x);

/// The operand itself if it holds floats, or integers, as `dtype` does; else a converted copy in `storage`.
const Tensor& stored_as(const Tensor& operand, DType dtype, Tensor& storage);

}  // namespace pimcc::kernels
