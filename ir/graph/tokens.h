// The tokens that one run of a language model's graph takes.
#pragma once

#include "ir/graph/graph.h"

namespace pimcc {

/// Of all its sequences; 0 for a graph without a cache.
inline int64_t tokens_in_run(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const auto* how = std::get_if<Attending>(&node.attributes);
    if (how != nullptr && how->context > 0) return how->sequences * node.type.shape[2];
  }
  return 0;
}

}  // namespace pimcc
