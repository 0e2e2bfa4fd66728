// From a language model's graph for one sequence to that for several.
#pragma once

#include "ir/graph/graph.h"

namespace pimcc {

/// Every value that is no constant gains a first axis, with an entry for each sequence. The graph has no widths yet.
Graph batch_sequences(const Graph& graph, int64_t sequences);

}  // namespace pimcc
