#include "frontend/onnx/weight_notes.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

constexpr size_t kMostNamed = 3;

std::string some_names(const std::vector<std::string>& names) {
  const size_t named = std::min(names.size(), kMostNamed);
  const std::string list = "'" + join({names.begin(), names.begin() + static_cast<ptrdiff_t>(named)}, "', '") + "'";
  return named == names.size() ? list : fmt::format("{} and {} more", list, names.size() - named);
}

/// The matrices among the inputs that are multiplied from the right, as they are, and so on the vector unit.
std::vector<std::string> inputs_like_weights(const Graph& graph) {
  std::set<ValueId> sources;
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Dot) continue;
    ValueId source = node.operands[1];
    while (is_movement(graph[source].prim) && graph[source].operands.size() == 1) source = graph[source].operands[0];
    if (graph.shape(source).size() == 2) sources.insert(source);
  }
  std::vector<std::string> names;
  for (const Port& port : graph.inputs) {
    if (sources.contains(port.value)) names.push_back(port.name);
  }
  return names;
}

void note_dynamic_quantisation(const Graph& graph, std::vector<std::string>& notes) {
  std::vector<std::string> layers;
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Quantize || graph[node.operands[1]].prim == Prim::Constant) continue;
    if (layers.empty() || layers.back() != graph.layers[node.layer]) layers.push_back(graph.layers[node.layer]);
  }
  if (layers.empty()) return;
  notes.push_back(fmt::format(
      "dynamic quantisation, in {}, finds its scale from a whole tensor, so the layers cannot overlap, which can make "
      "the model several times slower; quantise it statically, or give the model in floats",
      some_names(layers)));
}

/// A product with a matrix that an index picks from constant ones, as in a mixture of experts.
void note_picked_weights(const Graph& graph, std::vector<std::string>& notes) {
  std::vector<std::string> layers;
  std::set<ValueId> tables;
  int64_t weights = 0;
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Dot) continue;
    for (const ValueId operand : node.operands) {
      const Node& source = graph[first_source(graph, operand)];
      if (source.prim != Prim::Gather || graph[source.operands[0]].prim != Prim::Constant) continue;
      const Shape& table = graph.shape(source.operands[0]);
      // A row that is one vector is an embedding.
      if (extent_of(table, 1, std::ssize(table)) <= graph.shape(operand).back()) continue;
      if (tables.insert(source.operands[0]).second) weights += element_count(table);
      if (layers.empty() || layers.back() != graph.layers[node.layer]) layers.push_back(graph.layers[node.layer]);
    }
  }
  if (layers.empty()) return;
  notes.push_back(fmt::format(
      "in {}, an index picks matrices out of {} weights, as in a mixture of experts; these are loaded from global "
      "memory, use no crossbar, and are not counted as a layer's weights. To put them on crossbars, multiply by "
      "all and pick among the results",
      some_names(layers), format_count(weights)));
}

}  // namespace

bool has_matrices(const OnnxModel& model) {
  return std::ranges::any_of(model.graph.initializers, [](const auto& entry) {
    return std::ranges::count_if(entry.second.shape, [](int64_t extent) { return extent > 1; }) > 1;
  });
}

ValueId first_source(const Graph& graph, ValueId value) {
  const auto passes_on = [](const Node& node) {
    return !node.operands.empty() && node.prim != Prim::Gather && !combines_elements(node.prim);
  };
  while (passes_on(graph[value])) value = graph[value].operands[0];
  return value;
}

std::string describe_missing_data(const OnnxModel& model) {
  const MissingData& missing = model.missing;
  if (missing.tensors == 0) return "";
  const std::string tensors =
      missing.tensors == 1 ? fmt::format("the tensor '{}' has no data", missing.first_name)
                           : fmt::format("{} tensors, such as '{}', have no data", missing.tensors, missing.first_name);
  if (missing.files.empty()) return tensors + " in the file";
  return fmt::format("{}, since the external data {} is missing (if you have it, copy it beside the model)", tensors,
                     some_names({missing.files.begin(), missing.files.end()}));
}

void note_import(const OnnxModel& model, const Graph& graph, const NodeNotes& node_notes,
                 std::vector<std::string>& notes) {
  for (const auto& [text, nodes] : node_notes) notes.push_back(fmt::format("in {}, {}", some_names(nodes), text));
  if (lacks_weights(graph)) {
    const std::string reason = describe_missing_data(model);
    notes.push_back(fmt::format("the weights are missing, so the model can be timed, but has no values{}",
                                reason.empty() ? "" : ": " + reason));
  }
  note_dynamic_quantisation(graph, notes);
  note_picked_weights(graph, notes);
  const std::vector<std::string> inputs = inputs_like_weights(graph);
  if (inputs.empty()) return;
  std::vector<std::string> options;
  options.reserve(inputs.size());
  for (const std::string& name : inputs) options.push_back(option_ref("weights", name_as_value(name)));
  notes.push_back(fmt::format(
      "products with the input {} run on the vector unit, and use no crossbar; if these are weights, give {}",
      some_names(inputs), join(options, " ")));
}

}  // namespace pimcc
