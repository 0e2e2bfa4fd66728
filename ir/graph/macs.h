// The work of a model, as papers count it: the multiply-adds (MACs) of its convolutions and matrix products.
#pragma once

#include "ir/graph/graph.h"

namespace pimcc {

/// 0 unless the node is a product.
int64_t count_macs(const Graph& graph, const Node& node);
int64_t count_macs(const Graph& graph);

}  // namespace pimcc
