// Models without weights. A constant that the file leaves out has a type but no elements, and so has every constant
// that is computed from it. Such a model can be mapped and timed, since neither reads a weight.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace pimcc {

bool lacks_weights(const Graph& graph);

/// What constant folding gives if an operand is missing. The same node of equal operands gets the same id, so that
/// layers which would share their weights still do.
Tensor missing_result(const Node& node, std::span<const Tensor* const> operands);

/// Of the type that an input declares. Its id is apart from those of the file's own missing tensors.
Tensor missing_input(const Type& type, std::string_view name);

/// For whatever computes values.
void require_weights(const Graph& graph);
[[noreturn]] void refuse_values_without_weights();

}  // namespace pimcc
