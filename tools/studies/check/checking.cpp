#include "tools/studies/check/checking.h"

#include <algorithm>
#include <random>
#include <set>

#include "ir/base/limits.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/shapes.h"
#include "tools/studies/check/rounding.h"

namespace pimcc {
namespace {

// The standard fixes the engine's output but not its distributions', so these use the raw bits.
Tensor random_integers(const Type& type, uint64_t seed, int64_t lowest, int64_t highest) {
  std::mt19937_64 engine(seed);
  Tensor tensor = Tensor::zeros(DType::I64, type.shape);
  for (int64_t& element : tensor.ints) element = lowest + static_cast<int64_t>(engine() % (highest - lowest + 1));
  return convert(std::move(tensor), type.dtype);
}

/// What a value's users ask of it.
struct Demand {
  int64_t rows = INT64_MAX;  // of the smallest table that it indexes
  bool divides = false;
};

std::vector<Demand> find_demands(const Graph& graph) {
  std::vector<Demand> demands(graph.nodes.size());
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      // Only moving a value passes its users' demands on.
      Demand demand = is_movement(node.prim) ? demands[value] : Demand{};
      if (node.prim == Prim::Gather && i == 1) demand = {graph.shape(node.operands[0])[0]};
      if (node.prim == Prim::Div && i == 1) demand.divides = true;
      Demand& total = demands[node.operands[i]];
      total = {std::min(total.rows, demand.rows), total.divides || demand.divides};
    }
  }
  return demands;
}

}  // namespace

Tensor random_tensor(const Type& type, uint64_t seed) {
  if (const auto [lowest, highest] = dtype_range(type.dtype); highest <= UINT8_MAX) {
    return random_integers(type, seed, lowest, highest);
  }
  if (!is_float(type.dtype)) return random_integers(type, seed, 0, 1);
  const int64_t steps = type.dtype == DType::BF16 ? 1 << 7 : type.dtype == DType::F16 ? 1 << 10 : 1 << 23;
  Tensor tensor = random_integers(type, seed, -steps, steps - 1);
  for (float& element : tensor.floats) element /= static_cast<float>(steps);
  return tensor;
}

std::vector<Tensor> random_inputs(const Graph& graph, uint64_t seed) {
  constexpr int64_t kLargestDivisor = 9;
  const std::vector<Demand> demands = find_demands(graph);
  std::mt19937_64 seeds(seed);
  std::vector<Tensor> inputs;
  for (const Port& port : graph.inputs) {
    const Type& type = graph[port.value].type;
    const Demand& demand = demands[port.value];
    const int64_t highest = dtype_range(type.dtype).second;
    if (demand.rows != INT64_MAX) {
      inputs.push_back(random_integers(type, seeds(), 0, std::min({demand.rows - 1, highest, limits::kExactInteger})));
    } else if (demand.divides && !is_float(type.dtype)) {
      inputs.push_back(random_integers(type, seeds(), 1, std::min(kLargestDivisor, highest)));
    } else {
      inputs.push_back(random_tensor(type, seeds()));
    }
  }
  return inputs;
}

std::optional<WrongLayer> find_first_wrong_layer(Graph graph, const std::vector<Tensor>& inputs, const GraphRunner& run,
                                                 Tolerance tolerance) {
  // A layer's results are the values that the outputs, or other layers, read.
  std::set<ValueId> results;
  for (const Port& port : graph.outputs) results.insert(port.value);
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) {
      if (graph[operand].layer != node.layer && !graph[operand].operands.empty()) results.insert(operand);
    }
  }
  std::vector<std::string> layers;
  graph.outputs.clear();
  for (const ValueId value : results) {
    layers.push_back(graph.layers[graph[value].layer]);
    // As reals, since an output of integers could not show a NaN.
    graph.nodes.push_back({.prim = Prim::Reshape,
                           .type = {DType::F32, graph.shape(value)},
                           .operands = {value},
                           .layer = graph[value].layer});
    graph.outputs.push_back({"%" + std::to_string(value), graph.size() - 1});
  }

  const std::vector<Tensor> expected = evaluate(graph, inputs);
  const std::vector<Tensor> got = run(graph);
  std::vector<bool> excused(got.size());
  if (forgives_rounding(tolerance))
    excused = explained_by_rounding(graph, inputs, got, {expected.begin(), expected.end()}, tolerance);
  std::set<std::string> right;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Comparison comparison = compare_tensors(layers[i], got[i], expected[i], tolerance);
    if (!comparison.match && !excused[i])
      return WrongLayer{layers[i], std::ssize(right) - (right.contains(layers[i]) ? 1 : 0), comparison};
    right.insert(layers[i]);
  }
  return std::nullopt;
}

}  // namespace pimcc
