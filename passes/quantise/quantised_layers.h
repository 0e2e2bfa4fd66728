// What a quantised model says of its layers' widths.
#pragma once

#include "ir/base/levels.h"
#include "ir/graph/graph.h"
#include "ir/target/chip.h"

namespace pimcc {

/// By value: the range of those that are whole numbers, as a rounding with bounds leaves them.
std::vector<std::optional<LevelRange>> find_whole_values(const Graph& graph);

struct WholeWeights {
  int32_t bits = 0;        // the model's, or more if the chip's cells need that to hold every level; 0: not quantised
  int32_t scale_rows = 0;  // as in ProductSetup
  bool is_exact = false;   // the integers can be found again
};

/// Of a Conv or a Dense.
WholeWeights find_whole_weights(const Graph& graph, const Node& node, const Chip& chip);

}  // namespace pimcc
