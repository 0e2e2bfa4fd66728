// The text form of the graph level, which docs/ir.md describes, and its picture for Graphviz.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph/graph.h"

namespace pimcc {

std::string print_graph(const Graph& graph);
/// What follows the `=` of its line.
std::string print_node(const Node& node);
/// The result has passed the verifier; text that breaks one of its rules is a UserError.
Graph parse_graph(std::string_view text, std::string_view file_name);

/// Constants are left out.
std::string graph_to_dot(const Graph& graph);

}  // namespace pimcc
