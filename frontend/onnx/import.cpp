#include "frontend/onnx/import.h"

#include <algorithm>

#include "frontend/onnx/graph_importer.h"
#include "frontend/onnx/remedies.h"
#include "frontend/onnx/weight_notes.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/json.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

constexpr int64_t kNewestOpset = 24;
constexpr const char* kRangesKey = "pimcc.input_ranges";

std::vector<OnnxPort> choose_outputs(const OnnxGraph& graph, const std::vector<std::string>& cut) {
  if (cut.empty() && graph.outputs.empty()) fail("the model has no outputs; name some with {}", option_ref("cut"));
  if (cut.empty()) return graph.outputs;
  std::vector<std::string> tensors;
  for (const OnnxPort& port : graph.inputs) tensors.push_back(port.name);
  for (const OnnxNode& node : graph.nodes) tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  std::erase(tensors, "");
  std::vector<OnnxPort> outputs;
  for (const std::string& name : cut) {
    if (std::find(tensors.begin(), tensors.end(), name) == tensors.end()) {
      fail("{} names '{}', but no node has such an output{}", option_ref("cut"), name, did_you_mean(name, tensors));
    }
    outputs.push_back({name});
  }
  return outputs;
}

/// Turns the samples of those inputs into constants. False if there was none.
bool bind_samples(std::vector<ModelInput>& inputs, const std::set<std::string>& names,
                  std::vector<std::string>& notes) {
  bool bound_any = false;
  for (ModelInput& input : inputs) {
    if (input.is_constant || !input.value || !names.contains(input.name)) continue;
    input.is_constant = bound_any = true;
    notes.push_back(fmt::format("the input '{}' is bound as a constant, since the compiler must know it", input.name));
  }
  return bound_any;
}

void remove_unused_layers(Graph& graph) {
  std::vector<int32_t> moved(graph.layers.size(), -1);
  std::vector<std::string> kept;
  for (Node& node : graph.nodes) {
    if (moved[node.layer] < 0) {
      moved[node.layer] = static_cast<int32_t>(kept.size());
      kept.push_back(std::move(graph.layers[node.layer]));
    }
    node.layer = moved[node.layer];
  }
  graph.layers = std::move(kept);
}

/// What pimcc.torch.export wrote.
std::map<std::string, InputRange> stated_ranges(const OnnxModel& model) try {
  std::map<std::string, InputRange> ranges;
  const auto found = model.metadata.find(kRangesKey);
  if (found == model.metadata.end()) return ranges;
  const Json by_layer = Json::parse(found->second, "its text");
  for (const Json& ends : by_layer.members()) ranges[ends.key()] = InputRange::from_json(ends);
  return ranges;
} catch (const UserError& error) {
  fail("the metadata '{}' is damaged: {}; export the model again, or remove that entry", kRangesKey, error.what());
}

ModelSurvey survey_model(const OnnxModel& model, const ImportOptions& options, std::vector<std::string>& notes) {
  if (model.opset > kNewestOpset) {
    notes.push_back(
        fmt::format("the model has opset {}; its operators are read as in opset {}", model.opset, kNewestOpset));
  }
  const std::vector<OnnxPort> outputs = choose_outputs(model.graph, options.cut);
  std::vector<ModelInput> inputs;
  try {
    inputs = settle_inputs(model.graph, options, notes);
  } catch (const OpenShape& error) {
    fail("{}; {}", error.what(), remedy_for_open_shapes(model, options, outputs));
  }
  for (;;) {
    ImportAttempt attempt = attempt_import(model, inputs, outputs, options);
    if (bind_samples(inputs, attempt.inputs_to_know, notes)) continue;
    std::string refusal = describe_problems(model, attempt);
    attempt.graph.input_ranges = stated_ranges(model);
    note_import(model, attempt.graph, attempt.notes, notes);
    return {model.producer, model.opset, std::move(attempt.nodes), std::move(attempt.graph), std::move(refusal)};
  }
}

}  // namespace

ModelSurvey survey_onnx(std::string_view bytes, const std::filesystem::path& file, const ImportOptions& options,
                        std::vector<std::string>& notes) {
  try {
    ModelSurvey survey = survey_model(parse_onnx(bytes, file), options, notes);
    if (!survey.refusal.empty()) survey.refusal = file.string() + ": " + survey.refusal;
    return survey;
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

Graph import_onnx(const std::filesystem::path& file, const ImportOptions& options, std::vector<std::string>& notes) {
  ModelSurvey survey = survey_onnx(map_file(file).bytes, file, options, notes);
  if (!survey.refusal.empty()) fail("{}", survey.refusal);
  remove_unused_layers(survey.graph);
  return std::move(survey.graph);
}

}  // namespace pimcc
