// Number formats. A product with weights reads whole numbers, its *codes*, and crossbars give whole *sums*. All other
// values are floats of the vector unit. docs/formats.md explains them.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target/chip.h"

namespace pimcc {

/// Gives every value its format, with a node for each conversion. The graph has its widths, and no conversion yet.
void assign_formats(Graph& graph, const Chip& chip);

/// Whether the graph has formats if the chip asks for them, and else none.
bool suits_formats_of(const Graph& graph, const Chip& chip);

/// Takes the conversions out again, so that the graph can be rewritten or go to another chip. Products keep their
/// widths.
void strip_formats(Graph& graph, const Chip& chip);

}  // namespace pimcc
