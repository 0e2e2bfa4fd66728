#include "tools/api/calls/inspect.h"

#include <map>
#include <set>

#include "frontend/onnx/registry.h"
#include "ir/base/files.h"
#include "ir/formats/syntax.h"
#include "ir/graph/macs.h"
#include "ir/graph/missing.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"

namespace pimcc::api {
namespace {

struct LayerWork {
  bool runs = false;
  int64_t weights = 0;
  int64_t macs = 0;
};

/// Shared weights count for the first layer that uses them.
std::vector<LayerWork> measure_layers(const Graph& graph) {
  std::vector<LayerWork> layers(graph.layers.size());
  std::set<ValueId> counted;
  for (const Node& node : graph.nodes) {
    LayerWork& layer = layers[node.layer];
    layer.runs = layer.runs || !node.operands.empty();
    layer.macs += count_macs(graph, node);
    const bool has_weights = is_product(node.prim) && node.prim != Prim::Dot;
    if (has_weights && counted.insert(node.operands[1]).second)
      layer.weights += element_count(graph.shape(node.operands[1]));
  }
  return layers;
}

/// IR text has no operators, so each layer goes by its first primitive.
ModelSurvey survey_graph(Graph graph) {
  std::map<int32_t, SurveyedNode> layers;
  for (const Node& node : graph.nodes) {
    if (node.operands.empty()) continue;
    const SurveyedNode first{graph.layers[node.layer], std::string(prim_name(node.prim)), node.layer};
    layers.emplace(node.layer, first).first->second.results = {node.type};
  }
  ModelSurvey survey{.graph = std::move(graph)};
  for (const auto& [layer, node] : layers) survey.nodes.push_back(node);
  return survey;
}

ModelSurvey survey_model(const InspectRequest& request, Reporter& reporter) {
  const MappedFile file = map_file(request.model);
  if (!text_level(file.bytes).empty()) return survey_graph(read_graph(request.model, request.import, reporter));
  std::vector<std::string> notes;
  ModelSurvey survey = survey_onnx(file.bytes, request.model, request.import, notes);
  for (const std::string& note : notes) reporter.note(note);
  return survey;
}

std::vector<PortSummary> summarise_ports(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<PortSummary> summaries;
  summaries.reserve(ports.size());
  for (const Port& port : ports) summaries.push_back({port.name, graph[port.value].type});
  return summaries;
}

void summarise_nodes(const ModelSurvey& survey, InspectResult& result) {
  const std::vector<LayerWork> work = measure_layers(survey.graph);
  for (const SurveyedNode& node : survey.nodes) {
    ++result.operator_counts[node.op_type];
    if (!node.problem.empty()) result.unsupported.push_back(node);
    const LayerWork& layer = work[node.layer];
    if (!layer.runs && !node.results.empty()) continue;
    LayerSummary summary{node.name, node.op_type, {}, layer.weights, layer.macs};
    for (const Type& type : node.results) summary.shapes.push_back(type.shape);
    result.layers.push_back(std::move(summary));
    result.weights += layer.weights;
    result.macs += layer.macs;
  }
}

Json ports_to_json(const std::vector<PortSummary>& ports) {
  Json list = Json::array();
  for (const auto& [name, type] : ports)
    list.push(Json::object().set("name", name).set("dtype", dtype_name(type.dtype)).set("shape", type.shape));
  return list;
}

Json layers_to_json(const std::vector<LayerSummary>& layers) {
  Json list = Json::array();
  for (const LayerSummary& layer : layers) {
    list.push(Json::object()
                  .set("name", layer.name)
                  .set("op", layer.op_type)
                  .set("shapes", layer.shapes)
                  .set("weights", layer.weights)
                  .set("macs", layer.macs));
  }
  return list;
}

}  // namespace

InspectResult inspect(const InspectRequest& request, const Listener& listener) {
  InspectResult result;
  Reporter reporter(listener);
  if (request.list_operators) {
    note_idle_settings(given_settings(request), {.call = Call::Inspect}, reporter);
    result.operator_tables = operator_tables();
    return reporter.finish(std::move(result));
  }
  result.chip = request.chip.resolve(reporter);
  ModelSurvey survey = survey_model(request, reporter);
  const CompileOptions options{.layers = request.layers};
  note_idle_settings(given_settings(request), {.call = Call::Inspect, .chip = &result.chip, .compiler = &options},
                     reporter);
  result.opset = survey.opset;
  result.producer = survey.producer;
  result.refusal = survey.refusal;
  result.weights_missing = lacks_weights(survey.graph);
  result.inputs = summarise_ports(survey.graph, survey.graph.inputs);
  summarise_nodes(survey, result);
  if (survey.refusal.empty()) {
    result.outputs = summarise_ports(survey.graph, survey.graph.outputs);
    result.smallest = smallest_chip(std::move(survey.graph), result.chip, request.layers);
    if (result.chip.chips_as_needed) result.chip = result.chip.with_chips(result.smallest.chips);
  }
  return reporter.finish(std::move(result));
}

Json InspectResult::to_json() const {
  if (!operator_tables.empty()) return Json::object().set("markdown", operator_tables);
  Json json = Json::object();
  if (opset > 0) json.set("opset", opset).set("producer", producer);
  json.set("inputs", ports_to_json(inputs));
  if (refusal.empty()) json.set("outputs", ports_to_json(outputs));
  json.set("layers", layers_to_json(layers)).set("weights", weights).set("macs", macs);
  if (weights_missing) json.set("weights_missing", true);
  Json& counts = json.child("operators");
  for (const auto& [name, count] : operator_counts) counts.set(name, count);
  Json problems = Json::array();
  for (const SurveyedNode& node : unsupported)
    problems.push(Json::object().set("name", node.name).set("op", node.op_type).set("reason", node.problem));
  json.set("supported", refusal.empty()).set("unsupported", std::move(problems));
  if (!refusal.empty()) return json;
  json.set("smallest_chip", Json::object().set("cores", smallest.cores).set("crossbars", smallest.crossbars));
  json.set("chips_needed", smallest.chips).set("fits", fits()).set("needs_rewriting", !fits_at_once());
  return json;
}

}  // namespace pimcc::api
