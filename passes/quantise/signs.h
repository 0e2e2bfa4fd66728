// What a graph shows of its values' signs.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace pimcc {

/// By value: whether it is never below 0, whatever the inputs.
std::vector<bool> find_unsigned_values(const Graph& graph);

}  // namespace pimcc
