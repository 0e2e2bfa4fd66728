// What the lowerings of all nodes share: the plan, the tasks so far, and where each value is.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "ir/target/region.h"
#include "passes/lower/constants.h"
#include "passes/lower/task_builder.h"

namespace pimcc {

struct Tiling {
  /// The constants come first in global memory, and the rest follows them.
  Tiling(const Graph& source, const Chip& chip, const Plan& followed);

  const Graph& graph;
  const Plan& plan;
  Chip region;  // the cores that share a node's work: those of the plan's region, on one chip
  TaskStore store;
  ConstantLayout constants;
  std::vector<PartId> loaders;                 // parts without crossbars, on the plan's loaders
  std::vector<PartId> even_parts;              // one on each core of the region, once a node has asked for them
  std::map<ValueId, int64_t> index_addresses;  // of gathers, where they lie before the weights
  std::set<int32_t> table_layers;              // they store a table in the global memory
  std::vector<std::optional<View>> views;      // by value, at its stored width
  int64_t token_groups;                        // of a language model: no task should make one wait for another
  std::map<std::pair<ValueId, int64_t>, View> other_views;  // by value and bytes of an element
};

}  // namespace pimcc
