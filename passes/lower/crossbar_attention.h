// Attention on rewritable crossbars: a task writes one head's keys and values into slots, and its queries are mvmuls.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "passes/lower/tiler.h"

namespace pimcc {

/// Uses the crossbars that the layers leave spare. A task writes all that it multiplies with, so the tasks of all nodes
/// can share them in any order.
class CrossbarAttention {
 public:
  /// Once the module has the groups of all layers.
  explicit CrossbarAttention(SpatialModule& module);

  /// Of a node without a cache. Nothing if no core has room for a head.
  std::optional<View> lower(const Tiler& tiler, ValueId value);

 private:
  /// A part on each core that has room for the groups, which take turns as copies.
  std::vector<PartId> add_parts(const std::vector<ArrayGroup>& groups, int64_t most_parts, int64_t most_copies);

  SpatialModule& module_;
  std::vector<int64_t> first_spare_;  // by core
};

}  // namespace pimcc
