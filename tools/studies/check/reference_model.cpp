#include "tools/studies/check/reference_model.h"

#include "ir/graph/evaluate.h"
#include "scheduler/place/state_blocks.h"
#include "tools/studies/check/checking.h"

namespace pimcc {

ReferenceModel::ReferenceModel(const Graph& graph, const StatePorts& states) : graph_(graph), states_(states) {
  for (const auto& [input, output] : states) {
    const Type& type = graph[state_port(graph.inputs, input).value].type;
    kept_[input] = Tensor::zeros(type.dtype, type.shape);
  }
}

std::vector<Tensor> ReferenceModel::random_inputs(uint64_t seed) const {
  std::vector<Tensor> all = pimcc::random_inputs(graph_, seed);
  std::vector<Tensor> inputs;
  for (size_t index = 0; index < all.size(); ++index) {
    if (!states_.contains(graph_.inputs[index].name)) inputs.push_back(std::move(all[index]));
  }
  return inputs;
}

std::vector<Tensor> ReferenceModel::run(const std::vector<Tensor>& inputs) {
  if (states_.empty()) return evaluate(graph_, inputs);
  std::vector<Tensor> all;
  size_t next = 0;
  for (const Port& port : graph_.inputs)
    all.push_back(kept_.contains(port.name) ? kept_[port.name] : inputs.at(next++));
  std::vector<Tensor> results = evaluate(graph_, all);
  std::vector<Tensor> outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    bool is_state = false;
    for (const auto& [input, output] : states_) {
      if (output != graph_.outputs[index].name) continue;
      kept_[input] = results[index];
      is_state = true;
    }
    if (!is_state) outputs.push_back(std::move(results[index]));
  }
  return outputs;
}

}  // namespace pimcc
