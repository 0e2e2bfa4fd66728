// Whether float32's rounding explains why two computations of one graph differ.
#pragma once

#include <optional>
#include <vector>

#include "ir/base/compare.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// For each output: whether `got` misses `expected` by more than the tolerance, but by no more than the output moves
/// when the graph is evaluated with other rounding errors. Evaluates nothing if all outputs match.
std::vector<bool> explained_by_rounding(const Graph& graph, const std::vector<Tensor>& inputs,
                                        const std::vector<Tensor>& got,
                                        const std::vector<std::optional<Tensor>>& expected, Tolerance tolerance);

/// A tolerance tighter than the default asks to see rounding too.
inline bool forgives_rounding(Tolerance tolerance) {
  return tolerance.rtol >= Tolerance{}.rtol && tolerance.atol >= Tolerance{}.atol;
}

}  // namespace pimcc
