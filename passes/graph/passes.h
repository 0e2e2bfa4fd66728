// The passes of the graph level, in the pipeline's order. Each takes time linear in the number of nodes.
#pragma once

#include "ir/graph/graph.h"

namespace pimcc {

/// Computes the nodes whose operands are all constants, and removes tensors without elements.
void fold_constants(Graph& graph);

/// Cuts the rows of a table that run-time indices read into pieces of at most `longest_row` elements.
void split_gathers(Graph& graph, int64_t longest_row);

/// Merges equal constants, and equal nodes of the same operands. Worth running again after the passes below.
void eliminate_common_subexpressions(Graph& graph);

/// Joins scores, their softmax and the weighted values into one node, unless they are few or are read elsewhere.
void fuse_attention(Graph& graph);

/// Moves transposes until they cancel, reach a port, or enter a constant. The importer wraps each convolution
/// and pool in a pair of them, so that afterwards a pixel's channels are contiguous throughout a CNN.
void to_channels_last(Graph& graph);

/// Multiplies by the reciprocal of a constant divisor, unless a rounding or a comparison could see the difference.
void replace_constant_division(Graph& graph);

/// Makes explicit padding part of the window that reads it, where that pads with the same value.
void fold_pads(Graph& graph);

/// Folds constant factors by channel, as of a batch norm, into the weights before or after them, and adds up biases.
void fold_scales(Graph& graph);

void eliminate_dead_code(Graph& graph);

/// Finds the products whose results a top-k router weighs, zeroes the inputs that it does not choose, and marks them as
/// experts. Returns how many there are.
int64_t gate_experts(Graph& graph);

/// Marks element-wise nodes that run in the tasks of the node that feeds them, on data that is already there.
void fuse_tails(Graph& graph);

}  // namespace pimcc
