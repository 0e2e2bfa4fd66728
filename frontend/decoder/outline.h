// A language model without its weights, which is cheap enough to import at every position, and how two such imports
// are compared.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "frontend/onnx/onnx_model.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// The model with its large tensors missing, but for those from which it computes something by the position.
/// `data` names the inputs whose values come at run time, and `positions` those that say where the step is.
OnnxModel outline_of(const OnnxModel& model, const std::set<std::string>& data, const std::set<std::string>& positions);

/// What a layer computes, and from which layers and constants.
struct LayerDigest {
  std::string layer;
  uint64_t value = 0;
  bool operator==(const LayerDigest&) const = default;
};

/// Of the layers that compute anything, in the graph's order.
std::vector<LayerDigest> digest_layers(const Graph& graph);

}  // namespace pimcc
