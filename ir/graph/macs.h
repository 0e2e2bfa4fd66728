// The work of a model, as papers count it: the multiply-adds (MACs) of its convolutions and matrix products.
#pragma once

#include <map>

#include "ir/graph/graph.h"

namespace pimcc {

/// 0 unless the node is a product.
int64_t count_macs(const Graph& graph, const Node& node);
/// By name, of the layers that have any.
using MacsByLayer = std::map<std::string, int64_t>;
MacsByLayer count_macs(const Graph& graph);
int64_t total_macs(const MacsByLayer& by_layer);

}  // namespace pimcc
