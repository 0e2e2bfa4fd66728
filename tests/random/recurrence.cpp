#include "tests/random/recurrence.h"

#include "ir/base/compare.h"
#include "ir/base/error.h"
#include "ir/graph/evaluate.h"
#include "sim/values/engine.h"

namespace pimcc::testing {

constexpr size_t kRecurrentSamples = 4;

std::optional<Recurrence> with_feedback(SampledGraph model, Dice& dice) {
  Graph& graph = model.graph;
  const int64_t input = dice.one_in(2) ? 0 : dice.index(graph.inputs.size());
  const Type type = graph[graph.inputs[input].value].type;
  if (type.dtype != DType::F32) return std::nullopt;
  std::vector<ValueId> alike;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.prim != Prim::Constant && node.type.dtype == type.dtype && node.type.shape == type.shape)
      alike.push_back(value);
  }
  const ValueId source = dice.one_in(2) ? alike.back() : alike[dice.index(alike.size())];
  // A sigmoid keeps the state in range, and takes it away from its first zeros.
  const auto next = static_cast<ValueId>(graph.size());
  graph.nodes.push_back({.prim = Prim::Sigmoid, .type = type, .operands = {source}, .layer = graph[source].layer});
  graph.outputs.push_back({"copy", next});
  graph.outputs.push_back({"next", next});
  return Recurrence{std::move(model), input};
}

void check_recurrence(const Recurrence& recurrence, const Program& program) {
  const Graph& graph = recurrence.model.graph;
  std::vector<Tensor> inputs = recurrence.model.inputs;
  std::vector<Tensor> from_host = inputs;
  from_host.erase(from_host.begin() + recurrence.input);
  Tensor& state = inputs[recurrence.input];
  state = Tensor::zeros(state.dtype, state.shape);
  const std::vector<std::vector<Tensor>> samples(kRecurrentSamples, from_host);
  for (const ValueResult& result : ValueEngine(program, *program.chip).run_stream(samples)) {
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    for (size_t i = 0; i + 1 < expected.size(); ++i) {
      const Comparison comparison = compare_tensors(graph.outputs[i].name, result.outputs.at(i), expected[i]);
      if (!comparison.match) bug("{}", comparison.message);
    }
    // The chip's own bits, since a rounding of the state could otherwise fall either way.
    state = result.outputs.back();
  }
}

}  // namespace pimcc::testing
