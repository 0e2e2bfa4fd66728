// From one step of a language model, which reads and writes its whole cache, to a graph that keeps the cache.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/base/error.h"
#include "ir/graph/graph.h"

namespace pimcc {

struct CacheStep {
  std::map<std::string, int64_t> caches;  // by input: its axis of positions
  std::string logits;                     // all other outputs are the caches after the step
  int64_t position = 0;                   // of the step's first token; at least 1
  int64_t tokens = 1;
  int64_t context = 0;
};

/// What a mask lets each query see.
struct Sight {
  int64_t reach = 0;
  std::vector<float> slopes;  // by head of the queries: what its bias gains from one key to the next
};

/// By layer.
using Sights = std::map<std::string, Sight>;

/// A step masks its keys otherwise than a Sight can say, or than the given one does.
class OtherMask : public UserError {
 public:
  using UserError::UserError;
};

/// Replaces each attention over a cache by a node with that context. The logits become the only output, and the caches
/// are no inputs any more. A model that does anything else with a cache is a UserError.
///
/// A layer's mask must agree with its entry in `sights`, or else gives it one. Only the last position shows all of it.
Sights keep_cache(Graph& graph, const CacheStep& step, Sights sights = {});

}  // namespace pimcc
