// Checking a compilation against the plain evaluator.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/base/compare.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// Seeded values for a tensor of that type: reals in [-1, 1), bytes over their range, other integers 0 or 1.
Tensor random_tensor(const Type& type, uint64_t seed);

/// The same for each of the graph's inputs, except that indices stay inside their table and divisors are not 0.
std::vector<Tensor> random_inputs(const Graph& graph, uint64_t seed);

struct WrongLayer {
  std::string layer;
  int64_t layers_before = 0;  // which are all right
  Comparison comparison;
};

/// Compiles and simulates a graph on the inputs under test.
using GraphRunner = std::function<std::vector<Tensor>(Graph)>;

/// Makes the results of every layer outputs, and finds the first that `run` and the evaluator disagree on.
std::optional<WrongLayer> find_first_wrong_layer(Graph graph, const std::vector<Tensor>& inputs, const GraphRunner& run,
                                                 Tolerance tolerance);

}  // namespace pimcc
