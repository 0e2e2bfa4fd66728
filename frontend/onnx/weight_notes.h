// What a user has to know about a model's weights before trusting its figures.
#pragma once

#include <map>

#include "frontend/onnx/onnx_model.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// What the import has to say about nodes: each text with the nodes that it is about.
using NodeNotes = std::map<std::string, std::vector<std::string>>;

/// Whether the file stores anything that could be a layer's weights.
bool has_matrices(const OnnxModel& model);

/// What the value is a rearranged or scaled form of: it follows first operands through movement and arithmetic.
ValueId first_source(const Graph& graph, ValueId value);

/// Which tensors the file leaves out, and why. Empty if none.
std::string describe_missing_data(const OnnxModel& model);

/// Passes on the nodes' own notes. Also notes weights that are missing, or that use no crossbar.
void note_import(const OnnxModel& model, const Graph& graph, const NodeNotes& node_notes,
                 std::vector<std::string>& notes);

}  // namespace pimcc
