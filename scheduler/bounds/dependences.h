// What the graph's shape says of time: how long before and after each value other work must go on.
#pragma once

#include "scheduler/bounds/needs.h"

namespace pimcc {

/// Of one value.
struct Dependence {
  std::optional<NeededBox> needed;  // by the results
  double first_ns = 0;              // no element exists sooner
  double rest_ns = 0;  // once any one of those that are needed exists, the run goes on for at least so long

  double elements() const { return needed ? static_cast<double>(needed->volume()) : 0; }
};

/// `step_ns` is the least time from a node's last operand to any element of its own.
std::vector<Dependence> find_dependences(const Graph& graph, const std::vector<ValueId>& results,
                                         const std::vector<double>& step_ns);

}  // namespace pimcc
