// The stored width of each value. The chip gives every value one, unless IR text has set its own.
#pragma once

#include <functional>

#include "ir/graph/graph.h"
#include "ir/target/chip.h"

namespace pimcc {

/// Gives a width to each value that has none. Refuses widths that no program could keep.
void assign_widths(Graph& graph, const Chip& chip);

/// The values whose width differs from what the chip would give them.
int64_t count_own_widths(const Graph& graph, const Chip& chip);

// A rewrite makes new values, and cannot know which of a graph's own widths they should have. So a graph with any is
// taken as it is written.

/// For a rewrite that tiling can do without. It is skipped.
void optimise_keeping_widths(Graph& graph, const Chip& chip, const std::function<void(Graph&)>& rewrite);
/// For one that tiling needs. The graph is refused if the rewrite has anything to do.
void legalise_keeping_widths(Graph& graph, const Chip& chip, const std::function<void(Graph&)>& rewrite);

}  // namespace pimcc
