// The graph passes for a model that was quantised.
#pragma once

#include "ir/graph/graph.h"

namespace pimcc {

/// Replaces Quantize and Dequantize by arithmetic.
void expand_quantization(Graph& graph);

/// Keeps quantised values as whole numbers between layers: zero points cancel, bounds merge, a second rounding to the
/// same levels goes, and a scale moves behind the product that reads it, where fold_scales finds it.
void simplify_levels(Graph& graph);

}  // namespace pimcc
