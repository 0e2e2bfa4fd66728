// What the graph's shape says of time: which values are needed, and how long before and after each other work must go
// on.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace pimcc {

/// Whether every element of the operand has a part in some element of the node.
bool reads_all_of(const Graph& graph, ValueId value, size_t operand);

/// The values of which `results` surely need every element. Of the others, the compiler may drop tasks.
std::vector<bool> wholly_needed(const Graph& graph, const std::vector<ValueId>& results);

/// By value.
struct Chains {
  std::vector<double> first_ns;  // no element of it exists sooner
  std::vector<double> rest_ns;   // once any one element exists, the run goes on for at least so long
};

/// `step_ns` is the least time from a node's last operand to any element of its own.
Chains find_chains(const Graph& graph, const std::vector<bool>& needed, const std::vector<double>& step_ns);

}  // namespace pimcc
