// From one step of a language model, which reads and writes its whole cache, to a graph that keeps the cache.
#pragma once

#include <map>
#include <string>

#include "ir/graph/graph.h"

namespace pimcc {

struct CacheStep {
  std::map<std::string, int64_t> caches;  // by input: its axis of positions
  std::string logits;                     // all other outputs are the caches after the step
  int64_t position = 0;                   // of the step's first token; at least 1
  int64_t tokens = 1;
  int64_t context = 0;
};

/// Replaces each attention over a cache by a node with that context. The logits become the only output, and the caches
/// are no inputs any more. A model that does anything else with a cache is a UserError.
void keep_cache(Graph& graph, const CacheStep& step);

}  // namespace pimcc
