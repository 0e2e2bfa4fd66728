// Which nodes of an ONNX graph are needed, and in which order.
#pragma once

#include <string>
#include <vector>

#include "frontend/onnx/onnx_model.h"

namespace pimcc {

/// The tensors that a node reads: its inputs, and whatever its subgraphs name.
std::vector<std::string> names_read_by(const OnnxNode& node);

/// The nodes that the outputs depend on, each after its producers and otherwise in the file's order.
/// Refuses a cycle, and a tensor that is computed twice.
std::vector<const OnnxNode*> needed_nodes(const OnnxGraph& graph, const std::vector<std::string>& outputs);

}  // namespace pimcc
