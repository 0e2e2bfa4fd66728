// What a user has to know about a model's weights before trusting its figures.
#pragma once

#include "frontend/onnx_model.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// Which tensors the file leaves out, and why. Empty if none.
std::string describe_missing_data(const OnnxModel& model);

/// Notes weights that are missing, and inputs that look like weights but use no crossbar.
void note_weights(const OnnxModel& model, const Graph& graph, std::vector<std::string>& notes);

}  // namespace pimcc
