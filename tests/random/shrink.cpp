#include "ir/base/error.h"
#include "ir/graph/evaluate.h"
#include "tests/random/random_case.h"

namespace pimcc::testing {
namespace {

SampledGraph without_unused_parts(SampledGraph model) {
  remove_unused_nodes(model.graph);
  const std::vector<int32_t> uses = count_uses(model.graph);
  for (int64_t i = std::ssize(model.inputs) - 1; i >= 0; --i) {
    if (uses[model.graph.inputs[i].value] > 0) continue;
    model.graph.inputs.erase(model.graph.inputs.begin() + i);
    model.inputs.erase(model.inputs.begin() + i);
  }
  remove_unused_nodes(model.graph);
  return model;
}

/// Graphs that end at one value, lack one output, or take one value as an input.
std::vector<SampledGraph> smaller_graphs(const SampledGraph& model) {
  std::vector<SampledGraph> endings, beginnings;
  evaluate(model.graph, model.inputs, [&](ValueId value, const Tensor& sample) {
    endings.emplace_back(model).graph.outputs = {{"result", value}};
    SampledGraph& cut = *beginnings.insert(beginnings.begin(), model);
    cut.graph.nodes[value] = {.prim = Prim::Input, .type = model.graph[value].type, .layer = model.graph[value].layer};
    cut.graph.inputs.push_back({fmt::format("cut{}_{}", model.graph.size(), value), value});
    cut.inputs.push_back(sample);
  });
  for (int64_t i = 0; model.graph.outputs.size() > 1 && i < std::ssize(model.graph.outputs); ++i) {
    std::vector<Port>& outputs = endings.emplace_back(model).graph.outputs;
    outputs.erase(outputs.begin() + i);
  }
  endings.insert(endings.end(), beginnings.begin(), beginnings.end());
  return endings;
}

size_t weight(const Graph& graph) { return 2 * graph.nodes.size() - graph.inputs.size() + graph.outputs.size(); }

}  // namespace

SampledGraph shrink(SampledGraph model, const std::function<bool(const SampledGraph&)>& fails) {
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    for (SampledGraph& candidate : smaller_graphs(model)) {
      candidate = without_unused_parts(std::move(candidate));
      has_shrunk = weight(candidate.graph) < weight(model.graph) && fails(candidate);
      if (!has_shrunk) continue;
      model = std::move(candidate);
      break;
    }
  }
  return model;
}

}  // namespace pimcc::testing
