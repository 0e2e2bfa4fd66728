#include "frontend/onnx/remedies.h"

#include <algorithm>

#include "frontend/onnx/weight_notes.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/evaluate.h"

namespace pimcc {
namespace {

/// The usual sides of images come first, and then lengths of signals.
constexpr std::array<int64_t, 12> kTrialExtents = {64, 224, 32, 28, 128, 256, 512, 1024, 4096, 16000, 65536, 1};

constexpr int64_t kLongestSide = 1024;

/// Only a signal is tried at a greater length: a square image, or the mask of so many tokens, would fill the memory.
bool is_fixed_or_signal(const ModelInput& input) {
  const auto open = std::ranges::count(input.open_axes, true);
  return open == 0 || (open == 1 && is_float(input.type.dtype));
}

bool has_layer_with_weights(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.prim == Prim::Conv || node.prim == Prim::Dense; });
}

/// Empty if nothing would be left of the model, or none of its weights.
std::string cut_options(const OnnxModel& model, const ImportAttempt& attempt) {
  if (has_matrices(model) && !has_layer_with_weights(attempt.graph)) return "";
  std::vector<std::string> options;
  options.reserve(attempt.cut.size());
  for (const std::string& tensor : attempt.cut) options.push_back(option_ref("cut", quoted_value(tensor)));
  return join(options, " ");
}

/// With 1 for each number that the compiler must know, since the user will be asked for it next.
ImportAttempt attempt_with_stand_ins(const OnnxModel& model, std::vector<ModelInput> inputs,
                                     const std::vector<OnnxPort>& outputs, const ImportOptions& options) {
  for (;;) {
    ImportAttempt attempt = attempt_import(model, inputs, outputs, options);
    bool bound_any = false;
    for (ModelInput& input : inputs) {
      if (!attempt.inputs_to_know.contains(input.name) || !input.type.shape.empty()) continue;
      input.value = convert({DType::F32, {}, {1}}, input.type.dtype);
      input.is_constant = bound_any = true;
    }
    if (!bound_any) return attempt;
  }
}

/// Whether the shapes raise no problem. An input that the compiler must know is a matter of its own.
bool imports(const OnnxModel& model, const std::vector<ModelInput>& inputs, const std::vector<OnnxPort>& outputs,
             const ImportOptions& options) {
  try {
    const ImportAttempt attempt = attempt_with_stand_ins(model, inputs, outputs, options);
    const auto is_empty = [&](const Port& port) { return element_count(attempt.graph.shape(port.value)) == 0; };
    return attempt.failed_nodes == attempt.nodes_wanting_inputs &&
           std::ranges::none_of(attempt.graph.outputs, is_empty);
  } catch (const UserError&) {
    return false;
  }
}

/// With N for the open axes, unless their extents are known to work.
std::string shape_options(const std::vector<ModelInput>& inputs, bool extents_work) {
  std::vector<std::string> options;
  for (const ModelInput& input : inputs) {
    if (input.open_axes.empty()) continue;
    std::vector<std::string> extents;
    for (size_t axis = 0; axis < input.open_axes.size(); ++axis) {
      extents.push_back(input.open_axes[axis] && !extents_work ? "N" : std::to_string(input.type.shape[axis]));
    }
    options.push_back(option_ref("shape", name_as_value(input.name) + "=" + join(extents, "x")));
  }
  return join(options, " ");
}

}  // namespace

std::string describe_problems(const OnnxModel& model, const ImportAttempt& attempt) {
  std::vector<std::string> lines;
  for (const SurveyedNode& node : attempt.nodes) {
    if (!node.problem.empty()) lines.push_back(fmt::format("  '{}' ({}): {}", node.name, node.op_type, node.problem));
  }
  if (lines.empty()) return "";
  lines.insert(lines.begin(), lines.size() == 1 ? "a node cannot be imported:"
                                                : fmt::format("{} nodes cannot be imported:", lines.size()));
  if (const std::string missing = describe_missing_data(model); !missing.empty())
    lines.push_back("Note that " + missing);
  if (!attempt.stray_attributes.empty()) {
    const std::string names = join({attempt.stray_attributes.begin(), attempt.stray_attributes.end()}, ",");
    lines.push_back(fmt::format("If these attributes are another tool's notes, and do not change the values, give {}",
                                option_ref("ignore-attributes", name_as_value(names))));
  }
  if (attempt.failed_nodes > attempt.nodes_wanting_inputs) {
    const std::string them = attempt.failed_nodes == 1 ? "that node" : "those nodes";
    const std::string cut = cut_options(model, attempt);
    lines.push_back("Export the model without " + them + (cut.empty() ? "" : ", or compile the rest with " + cut));
  }
  return join(lines, "\n");
}

std::string remedy_for_open_shapes(const OnnxModel& model, const ImportOptions& options,
                                   const std::vector<OnnxPort>& outputs) {
  std::vector<ModelInput> inputs;
  for (const int64_t extent : kTrialExtents) {
    std::vector<std::string> notes;
    inputs = settle_inputs(model.graph, options, notes, extent);
    if (extent > kLongestSide && !std::ranges::all_of(inputs, is_fixed_or_signal)) continue;
    if (imports(model, inputs, outputs, options)) return "fix it, as in " + shape_options(inputs, true);
  }
  return fmt::format("fix it with {}, with a size that the model takes for each N", shape_options(inputs, false));
}

}  // namespace pimcc
