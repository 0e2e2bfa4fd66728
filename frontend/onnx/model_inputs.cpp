#include "frontend/onnx/model_inputs.h"

#include <algorithm>
#include <set>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/missing.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

using Symbols = std::map<std::string, int64_t>;

std::string describe_shape(const std::vector<OnnxDimension>& dimensions) {
  std::vector<std::string> parts;
  parts.reserve(dimensions.size());
  for (const OnnxDimension& dimension : dimensions) {
    parts.push_back(dimension.extent >= 0      ? std::to_string(dimension.extent)
                    : dimension.symbol.empty() ? "?"
                                               : dimension.symbol);
  }
  return "[" + join(parts, ", ") + "]";
}

void refuse_unknown_name(const std::string& name, std::string_view option, const std::vector<std::string>& names) {
  if (std::find(names.begin(), names.end(), name) != names.end()) return;
  fail("{} names '{}', but the model's inputs are: {}{}", option_ref(option), name, join(names, ", "),
       did_you_mean(name, names));
}

void learn_symbols(const OnnxPort& port, const Shape& shape, Symbols& symbols) {
  if (!port.shape) return;
  if (port.shape->size() != shape.size()) {
    fail("the input '{}' has the shape {}, so it cannot be {}; give {} dimensions", port.name,
         describe_shape(*port.shape), format_shape(shape), port.shape->size());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& symbol = (*port.shape)[axis].symbol;
    if (!symbol.empty() && symbol != "?") symbols.emplace(symbol, shape[axis]);
  }
}

void take_declared_shape(ModelInput& input, const OnnxPort& port, Symbols& symbols, std::optional<int64_t> trial_extent,
                         std::optional<int64_t> batch, std::vector<std::string>& notes) {
  if (!port.shape) {
    fail("the input '{}' has no shape; give its dimensions, as in {}", port.name,
         option_ref("shape", port.name + "=NxCxHxW"));
  }
  Shape& shape = input.type.shape;
  bool has_open_batch = false;
  for (const OnnxDimension& dimension : *port.shape) {
    const auto known = symbols.find(dimension.symbol);
    shape.push_back(dimension.extent < 0 && known != symbols.end() ? known->second : dimension.extent);
  }
  std::vector<std::string> open;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    if (axis == 0) {
      has_open_batch = !batch;
      shape[axis] = batch.value_or(1);
      continue;
    }
    const std::string& symbol = (*port.shape)[axis].symbol;
    open.push_back(symbol.empty() ? fmt::format("axis {}", axis) : "'" + symbol + "'");
    input.open_axes.resize(shape.size());
    input.open_axes[axis] = true;
    shape[axis] = trial_extent.value_or(0);
  }
  if (!open.empty() && !trial_extent) {
    throw OpenShape(fmt::format("the input '{}' has the symbolic shape {}, with no value for {}", port.name,
                                describe_shape(*port.shape), join(open, ", ")));
  }
  if (has_open_batch) {
    notes.push_back(fmt::format("the input '{}' has the shape {}; taking {} ({} changes that)", port.name,
                                describe_shape(*port.shape), format_shape(shape), option_ref("shape")));
  }
  learn_symbols(port, shape, symbols);
}

/// The inputs that the user can feed or bind: the graph's, and any initializer that is given a value anew.
std::vector<OnnxPort> open_ports(const OnnxGraph& graph, const ImportOptions& options) {
  std::vector<OnnxPort> ports;
  std::set<std::string_view> seen;
  for (const OnnxPort& port : graph.inputs) {
    if (graph.initializers.contains(port.name) && !options.constants.contains(port.name)) continue;
    if (!seen.insert(port.name).second) fail("two inputs are named '{}'; export the model again", port.name);
    ports.push_back(port);
  }
  for (const auto& [name, initializer] : graph.initializers) {
    if (!options.constants.contains(name) || seen.contains(name)) continue;
    OnnxPort& port = ports.emplace_back(OnnxPort{name, true, initializer.type_code, std::vector<OnnxDimension>{}});
    for (const int64_t extent : initializer.shape) port.shape->push_back({extent});
  }
  return ports;
}

Tensor as_declared(const OnnxPort& port, const Tensor& value, DType dtype) {
  if (dtype == DType::BF16 && value.dtype == DType::U16)
    fail("the input '{}' is bfloat16, but its file holds uint16, as for bit patterns; give float32 values", port.name);
  for (int64_t i = 0; i < value.size() && !is_float(dtype); ++i) {
    if (dtype_holds(dtype, value.at(i))) continue;
    fail("the input '{}' is {}, but its element {} is {}; give values of that type", port.name, dtype_name(dtype), i,
         value.at(i));
  }
  return convert(value, dtype);
}

Shape shape_for_number(const OnnxPort& port) {
  if (!port.shape) return {};
  for (const OnnxDimension& dimension : *port.shape) {
    if (dimension.extent == 1 || dimension.extent < 0) continue;
    fail("the input '{}' has the shape {}, so one number does not fill it; give {}", port.name,
         describe_shape(*port.shape), option_ref("constant", port.name + "=FILE"));
  }
  Shape ones(port.shape->size(), 1);
  return ones;
}

DType port_dtype(const OnnxPort& port) {
  try {
    if (!port.is_tensor) fail("it is a sequence, a map or an optional; export the model with tensors as its inputs");
    return dtype_of_onnx(port.type_code);
  } catch (const UserError& error) {
    fail("the input '{}': {}", port.name, error.what());
  }
}

std::map<std::string, Tensor> ask_for_samples(const OnnxGraph& graph, std::vector<std::string> names,
                                              const ImportOptions& options) {
  std::map<std::string, Tensor> by_name;
  if (!options.samples) return by_name;
  std::erase_if(names, [&](const std::string& name) { return graph.initializers.contains(name); });
  std::vector<std::optional<Tensor>> samples = options.samples(names);
  for (size_t i = 0; i < std::min(samples.size(), names.size()); ++i) {
    if (std::optional<Tensor>& sample = samples[i]) by_name[names[i]] = std::move(*sample);
  }
  return by_name;
}

void check_batch(const std::vector<ModelInput>& inputs, const std::vector<OnnxPort>& ports, int64_t batch) {
  bool is_taken = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].type.shape;
    if (shape.empty() || inputs[i].is_constant) continue;
    is_taken = is_taken || shape[0] == batch;
    const bool is_symbolic = ports[i].shape && ports[i].shape->front().extent < 0;
    if (is_symbolic && shape[0] != batch) {
      fail("{} contradicts the input '{}', which is given as {}; leave one of them out", option_ref("batch", batch),
           inputs[i].name, format_shape(shape));
    }
  }
  if (!is_taken) {
    fail("{} has no effect: no input has a symbolic leading dimension; export the model with one, or try {}",
         option_ref("batch", batch), option_ref("shape"));
  }
}

}  // namespace

std::vector<ModelInput> settle_inputs(const OnnxGraph& graph, const ImportOptions& options,
                                      std::vector<std::string>& notes, std::optional<int64_t> trial_extent) {
  const std::vector<OnnxPort> ports = open_ports(graph, options);
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const OnnxPort& port : ports) names.push_back(port.name);
  for (const std::string& name : options.weights) {
    if (!graph.initializers.contains(name)) refuse_unknown_name(name, "weights", names);
  }
  for (const auto& [name, shape] : options.shapes) refuse_unknown_name(name, "shape", names);
  for (const auto& [name, tensor] : options.constants) refuse_unknown_name(name, "constant", names);

  std::map<std::string, Tensor> samples = ask_for_samples(graph, names, options);
  std::vector<ModelInput> inputs;
  Symbols symbols;
  for (const OnnxPort& port : ports) {
    ModelInput input{port.name, {port_dtype(port)}, std::nullopt, options.constants.contains(port.name)};
    if (input.is_constant) {
      input.value = options.constants.at(port.name);
      if (input.value->shape.empty()) input.value->shape = shape_for_number(port);
    } else if (samples.contains(port.name)) {
      input.value = std::move(samples[port.name]);
    }
    if (input.value) {
      input.value = as_declared(port, *input.value, input.type.dtype);
      input.type.shape = input.value->shape;
    }
    if (const auto given = options.shapes.find(port.name); given != options.shapes.end()) {
      if (input.value && input.value->shape != given->second) {
        fail("{} makes the input '{}' {}, but its file holds {}; leave one of them out", option_ref("shape"), port.name,
             format_shape(given->second), format_shape(input.value->shape));
      }
      input.type.shape = given->second;
    }
    if (input.value || options.shapes.contains(port.name)) learn_symbols(port, input.type.shape, symbols);
    inputs.push_back(std::move(input));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].value && !options.shapes.contains(names[i]))
      take_declared_shape(inputs[i], ports[i], symbols, trial_extent, options.batch, notes);
  }
  if (options.batch) check_batch(inputs, ports, *options.batch);
  for (ModelInput& input : inputs) {
    if (std::ranges::find(options.weights, input.name) == options.weights.end()) continue;
    input.is_constant = true;
    if (!input.value) input.value = missing_input(input.type, input.name);
  }
  return inputs;
}

}  // namespace pimcc
