// What a program should compute, run after run: the model's own evaluation, with its states fed back.
#pragma once

#include <map>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"

namespace pimcc {

/// Its inputs and outputs are the program's: those of the graph that are no states. It refers to the graph.
class ReferenceModel {
 public:
  /// The states begin as zeros.
  ReferenceModel(const Graph& graph, const StatePorts& states);

  std::vector<Tensor> random_inputs(uint64_t seed) const;
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

 private:
  const Graph& graph_;
  StatePorts states_;
  std::map<std::string, Tensor> kept_;  // by input
};

}  // namespace pimcc
