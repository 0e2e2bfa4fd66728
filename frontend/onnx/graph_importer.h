// One attempt at importing a model: walks its nodes, subgraphs and functions, and carries on past faults.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "frontend/onnx/import.h"
#include "frontend/onnx/model_inputs.h"
#include "frontend/onnx/onnx_model.h"
#include "frontend/onnx/weight_notes.h"

namespace pimcc {

struct ImportAttempt {
  Graph graph;
  std::vector<SurveyedNode> nodes;
  std::set<std::string> inputs_to_know;  // binding these as constants would remove a problem
  std::vector<std::string> cut;  // the outputs that no problem affects, and the last tensors before the problems
  std::set<std::string> stray_attributes;
  NodeNotes notes;
  int64_t failed_nodes = 0;          // with a problem other than stray attributes
  int64_t nodes_wanting_inputs = 0;  // of those, the ones that `inputs_to_know` would mend
};

ImportAttempt attempt_import(const OnnxModel& model, const std::vector<ModelInput>& inputs,
                             const std::vector<OnnxPort>& outputs, const ImportOptions& options);

}  // namespace pimcc
