// What no mapping of a model can beat on a chip. docs/bounds.md has the argument for each term.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/options.h"
#include "ir/target/chip.h"

namespace pimcc {

struct BoundTerm {
  std::string name;
  double ns = 0;
  std::string derivation;
};

/// The first of the largest. The list is not empty.
const BoundTerm& binding_term(const std::vector<BoundTerm>& terms);

struct ModelBounds {
  std::vector<BoundTerm> latency;
  std::vector<BoundTerm> interval;
  double energy_pj = 0;

  /// In ns or pJ.
  double of(Objective objective) const;
};

/// The graph has been through the graph passes. Of the options, only the state and whether outputs are stored count.
ModelBounds model_bounds(const Graph& graph, const Chip& chip, const CompileOptions& options);

}  // namespace pimcc
