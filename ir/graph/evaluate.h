// The plain evaluator: the meaning of each primitive, with no arithmetic in common with the simulator.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph/graph.h"

namespace pimcc {

/// The result of a verified node that is neither an Input nor a Constant. Integer arithmetic is exact.
Tensor evaluate_node(const Node& node, std::span<const Tensor* const> operands);

using ValueObserver = std::function<void(ValueId, const Tensor&)>;

/// The graph's outputs, for inputs in the order of its ports. `observer` sees each computed value.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, const ValueObserver& observer = {});

using NodeEvaluator = std::function<Tensor(const Node&, std::span<const Tensor* const>)>;
/// The same, with `compute_node` in the place of evaluate_node.
std::vector<Tensor> evaluate_with(const Graph& graph, const std::vector<Tensor>& inputs,
                                  const NodeEvaluator& compute_node, const ValueObserver& observer = {});

/// The same values under another type. Fractions are cut off, and integers saturate at 64 bits.
Tensor convert(Tensor tensor, DType dtype);

}  // namespace pimcc
