#include "frontend/onnx/graph_importer.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "frontend/onnx/node_order.h"
#include "frontend/onnx/operator.h"
#include "frontend/onnx/registry.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

/// Ends the whole import, where a UserError only fails its node.
struct Fatal {
  std::string message;
};

/// Fails a node whose subgraph has already reported why.
struct FailedInside {};

struct Binding {
  Value value;
  bool has_failed = false;
};

/// The tensors of one graph, or of one call of a function.
struct Scope {
  const OnnxGraph& graph;
  int64_t opset = 0;
  Scope* parent = nullptr;
  const OnnxAttributes* arguments = nullptr;
  std::string prefix;  // of its layers' names
  int64_t depth = 0;
  std::unordered_map<std::string, Binding> bindings;
  std::unordered_map<std::string, int64_t> readers;  // still to come
};

std::vector<std::string> port_names(const std::vector<OnnxPort>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const OnnxPort& port : ports) names.push_back(port.name);
  return names;
}

const Binding& look_up(Scope& scope, const std::string& name) {
  if (const auto bound = scope.bindings.find(name); bound != scope.bindings.end()) return bound->second;
  if (const auto stored = scope.graph.initializers.find(name); stored != scope.graph.initializers.end()) {
    try {
      return scope.bindings[name] = {Value(stored->second.load())};
    } catch (const UserError& error) {
      throw Fatal{fmt::format("the initializer '{}': {}", name, error.what())};
    }
  }
  if (scope.parent == nullptr) fail("nothing defines the tensor '{}'", name);
  return look_up(*scope.parent, name);
}

OnnxAttributes resolve_attributes(const OnnxNode& node, const Scope& scope) {
  OnnxAttributes resolved;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<AttributeReference>(&attribute);
    if (reference == nullptr) {
      resolved[name] = attribute;
    } else if (scope.arguments != nullptr && scope.arguments->contains(reference->name)) {
      resolved[name] = scope.arguments->at(reference->name);
    }
  }
  return resolved;
}

class GraphImporter {
 public:
  GraphImporter(const OnnxModel& model, const ImportOptions& options) : model_(model), options_(options) {}

  ImportAttempt run(const std::vector<ModelInput>& inputs, const std::vector<OnnxPort>& outputs) {
    Scope scope{model_.graph, model_.opset};
    for (const ModelInput& input : inputs) scope.bindings[input.name].value = declare(input);
    import_nodes(scope, port_names(outputs));
    for (const OnnxPort& port : outputs) {
      const Binding& binding = look_up(scope, port.name);
      if (sequences_.find(binding.value) != nullptr) {
        fail("the output '{}' is not a tensor; name tensors as the outputs with {}", port.name, option_ref("cut"));
      }
      if (binding.has_failed) continue;
      builder_.output(port.name, binding.value);
      attempt_.cut.push_back(port.name);
    }
    for (const auto& [name, value] : frontier_) {
      if (std::find(attempt_.cut.begin(), attempt_.cut.end(), name) != attempt_.cut.end()) continue;
      attempt_.cut.push_back(name);
      builder_.output(name, value);
    }
    attempt_.graph = builder_.finish();
    return std::move(attempt_);
  }

 private:
  Value declare(const ModelInput& input) {
    if (input.is_constant) return Value(*input.value);
    try {
      builder_.begin_layer(input.name);
      return builder_.input(input.name, input.type);
    } catch (const UserError& error) {
      fail("the input '{}': {}", input.name, error.what());
    }
  }

  /// An empty body counts as a node, or loops around it would never end.
  void count_step() {
    if (++steps_ <= limits::kNodes) return;
    throw Fatal{fmt::format("the model unfolds to more than the limit of {} nodes; cut it with {}", limits::kNodes,
                            option_ref("cut"))};
  }

  void import_nodes(Scope& scope, const std::vector<std::string>& outputs) {
    if (scope.depth > limits::kNesting) {
      throw Fatal{
          fmt::format("functions and subgraphs nest deeper than the limit of {}, as when a function calls itself",
                      limits::kNesting)};
    }
    const std::vector<const OnnxNode*> nodes = needed_nodes(scope.graph, outputs);
    if (nodes.empty()) count_step();
    for (const std::string& name : outputs) ++scope.readers[name];
    for (const OnnxNode* node : nodes) {
      for (const std::string& name : names_read_by(*node)) ++scope.readers[name];
    }
    for (const OnnxNode* node : nodes) {
      import_node(scope, *node);
      // Weights are let go as soon as they have been rearranged.
      for (const std::string& name : names_read_by(*node)) {
        if (--scope.readers[name] == 0) scope.bindings.erase(name);
      }
    }
  }

  void import_node(Scope& scope, const OnnxNode& node) {
    count_step();
    const size_t entry = attempt_.nodes.size();
    const int32_t layer = builder_.begin_layer(scope.prefix + node.name);
    attempt_.nodes.push_back({builder_.graph().layers[layer], node.op_type, layer});
    try {
      const Results results = expand(scope, node, entry);
      bind_results(scope, node, results);
      for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
        attempt_.nodes[entry].results.push_back(results[i].type());
      }
      return;
    } catch (const NotConstant& error) {
      attempt_.nodes[entry].problem = error.what() + trace_to_inputs(error.value, node);
      ++attempt_.failed_nodes;
    } catch (const UserError& error) {
      attempt_.nodes[entry].problem = error.what();
      ++attempt_.failed_nodes;
    } catch (const FailedInside&) {
      attempt_.nodes[entry].results.clear();
    }
    if (scope.depth == 0) note_frontier(scope, node);
    for (const std::string& name : node.outputs) scope.bindings[name].has_failed = true;
  }

  /// The node's results still stand, so that one refusal can name the stray attributes of all nodes.
  void note_stray_attributes(std::vector<std::string> names, size_t surveyed) {
    const std::vector<std::string>& ignored = options_.ignored_attributes;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::find(ignored, name) != ignored.end(); });
    if (names.empty()) return;
    attempt_.stray_attributes.insert(names.begin(), names.end());
    attempt_.nodes[surveyed].problem = names.size() == 1
                                           ? fmt::format("the attribute '{}' is not supported", names[0])
                                           : fmt::format("the attributes '{}' are not supported", join(names, "', '"));
  }

  /// `surveyed` is the node's place in the attempt's list.
  Results expand(Scope& scope, const OnnxNode& node, size_t surveyed) {
    const int32_t layer = attempt_.nodes[surveyed].layer;
    const auto function = model_.functions.find(node.op_type);
    const Operator* entry = find_operator(node.op_type);
    if (entry == nullptr && function == model_.functions.end()) fail("{}", why_unsupported(node.op_type));

    Op op;
    op.opset = scope.opset;
    op.sequences = &sequences_;
    op.output_count = node.outputs.size();
    op.attributes = resolve_attributes(node, scope);
    bool follows_failure = false;
    for (const std::string& name : node.inputs) {
      const Binding binding = name.empty() ? Binding{} : look_up(scope, name);
      follows_failure = follows_failure || binding.has_failed;
      op.inputs.push_back(binding.value);
    }
    const std::string prefix = scope.prefix + node.name + "/";
    if (function != model_.functions.end())
      return call_function(function->second, op, prefix, scope.depth, follows_failure);
    if (follows_failure) throw FailedInside{};

    if (std::ssize(op.inputs) > entry->most_inputs)
      fail("it has {} inputs, but takes at most {}", op.inputs.size(), entry->most_inputs);
    if (options_.replace_constant) offer_constants(op, node, scope.prefix);
    op.call = [&](const OnnxGraph& graph, const std::vector<Value>& arguments) {
      Scope inner{graph, scope.opset, &scope, scope.arguments, prefix, scope.depth + 1};
      if (arguments.size() != graph.inputs.size())
        fail("its subgraph takes {} inputs, not {}", graph.inputs.size(), arguments.size());
      for (size_t i = 0; i < arguments.size(); ++i) inner.bindings[graph.inputs[i].name].value = arguments[i];
      std::vector<Value> results = import_body(inner);
      builder_.set_layer(layer);
      return results;
    };
    op.call_branch = [&](const OnnxGraph& graph, const Value& condition) {
      return import_branch(op, graph, condition);
    };
    op.is_taken = is_taken_;
    op.model_has_weights = model_has_weights_;
    op.note = [&](const std::string& text) { attempt_.notes[text].push_back(attempt_.nodes[surveyed].name); };
    op.ignore("consumed_inputs");  // a hint on buffers, before opset 6
    Results results = entry->import(op);
    note_stray_attributes(op.unconsumed_attributes(), surveyed);
    return results;
  }

  std::optional<std::vector<Value>> import_branch(const Op& op, const OnnxGraph& graph, const Value& condition) {
    is_taken_ = op.is_taken ? op.is_taken * condition : condition;
    std::optional<std::vector<Value>> results;
    try {
      results = op.call(graph, {});
    } catch (const FailedInside&) {
      results.reset();
    }
    is_taken_ = op.is_taken;
    return results;
  }

  void offer_constants(Op& op, const OnnxNode& node, const std::string& prefix) {
    if (std::ranges::all_of(op.inputs, [](const Value& input) { return !input || input.is_constant(); })) return;
    const auto offer = [this](const std::string& name, std::string_view op_type, const Value& value) {
      return value.is_constant() ? options_.replace_constant(name, op_type, value, builder_) : value;
    };
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (sequences_.find(op.inputs[i]) == nullptr)
        op.inputs[i] = offer(prefix + node.inputs[i], node.op_type, op.inputs[i]);
    }
    // Named after the first output, since exporters leave many nodes without a name.
    op.by_position = [offer, name = prefix + (node.outputs.empty() ? node.name : node.outputs[0])](const Value& value) {
      return offer(name, "", value);
    };
  }

  Results call_function(const OnnxFunction& function, const Op& op, const std::string& prefix, int64_t depth,
                        bool follows_failure) {
    const std::vector<OnnxPort>& ports = function.body.inputs;
    if (op.inputs.size() > ports.size())
      fail("it has {} inputs, but its function takes {}", op.inputs.size(), ports.size());
    OnnxAttributes arguments = op.attributes;
    for (const auto& [name, attribute] : arguments) {
      const auto& names = function.attribute_names;
      if (!function.defaults.contains(name) && std::find(names.begin(), names.end(), name) == names.end()) {
        fail("its function has no attribute '{}'", name);
      }
    }
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Scope inner{function.body, function.opset, nullptr, &arguments, prefix, depth + 1};
    // After a failure the body is still walked, to list what is unsupported in it.
    for (size_t i = 0; i < ports.size(); ++i) {
      inner.bindings[ports[i].name] = {op.has(i) ? op.inputs[i] : Value(), follows_failure};
    }
    return import_body(inner);
  }

  std::vector<Value> import_body(Scope& scope) {
    const std::vector<std::string> outputs = port_names(scope.graph.outputs);
    import_nodes(scope, outputs);
    std::vector<Value> results;
    for (const std::string& name : outputs) {
      const Binding& binding = look_up(scope, name);
      if (binding.has_failed) throw FailedInside{};
      if (!binding.value) fail("its output '{}' has no value", name);
      results.push_back(binding.value);
    }
    return results;
  }

  static void bind_results(Scope& scope, const OnnxNode& node, const Results& results) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (!scope.readers.contains(name)) continue;
      if (i >= results.size() || !results[i])
        fail("its output {} ('{}') is not supported{}", i, name,
             results.why_missing.empty() ? "" : ": " + results.why_missing);
      scope.bindings[name] = {results[i]};
    }
  }

  void note_frontier(const Scope& scope, const OnnxNode& node) {
    for (const std::string& name : names_read_by(node)) {
      const auto bound = scope.bindings.find(name);
      if (bound == scope.bindings.end() || bound->second.value.builder() == nullptr) continue;
      const Value& value = bound->second.value;
      if (builder_.graph()[value.id()].prim != Prim::Input) frontier_.emplace_back(name, value);
    }
  }

  /// Finds the inputs whose binding would make the value a constant, and words the remedy.
  std::string trace_to_inputs(ValueId start, const OnnxNode& failed) {
    const Graph& graph = builder_.graph();
    std::unordered_set<ValueId> seen{start};
    std::vector<ValueId> unvisited{start};
    while (!unvisited.empty()) {
      const Node& node = graph[unvisited.back()];
      unvisited.pop_back();
      // Binding the inputs of such a node would take the network itself off the chip.
      if (combines_elements(node.prim)) return ", which the model computes from its data";
      for (const ValueId operand : node.operands) {
        if (seen.insert(operand).second) unvisited.push_back(operand);
      }
    }
    std::vector<std::string> options;
    for (const Port& port : graph.inputs) {
      if (!seen.contains(port.value)) continue;
      attempt_.inputs_to_know.insert(port.name);
      const Shape& shape = graph.shape(port.value);
      const bool is_weights = shape.size() > 1 && is_float(graph[port.value].type.dtype) &&
                              std::ranges::find(failed.inputs, port.name) != failed.inputs.end();
      options.push_back(option_ref("constant", name_as_value(port.name) + (shape.empty() ? "=NUMBER" : "=FILE")));
      if (is_weights)
        options.back() +=
            fmt::format(" (or, to time it without values, {})", option_ref("weights", name_as_value(port.name)));
    }
    ++attempt_.nodes_wanting_inputs;
    return ", which an input decides; bind it with " + join(options, " ");
  }

  const OnnxModel& model_;
  const ImportOptions& options_;
  const bool model_has_weights_ = has_matrices(model_);
  Builder builder_;
  Value is_taken_;  // as in Op
  Sequences sequences_;
  ImportAttempt attempt_;
  int64_t steps_ = 0;
  std::vector<std::pair<std::string, Value>> frontier_;
};

}  // namespace

ImportAttempt attempt_import(const OnnxModel& model, const std::vector<ModelInput>& inputs,
                             const std::vector<OnnxPort>& outputs, const ImportOptions& options) {
  try {
    return GraphImporter(model, options).run(inputs, outputs);
  } catch (const Fatal& fatal) {
    fail("{}", fatal.message);
  }
}

}  // namespace pimcc
