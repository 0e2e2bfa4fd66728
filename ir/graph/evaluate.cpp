#include "ir/graph/evaluate.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/base/error.h"
#include "ir/graph/kernels.h"
#include "ir/graph/missing.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

using kernels::Operands;

int64_t to_integer(double value) {
  constexpr double kBeyond = 0x1p63;
  if (std::isnan(value)) return 0;
  if (value >= kBeyond) return INT64_MAX;
  return value <= -kBeyond ? INT64_MIN : static_cast<int64_t>(value);
}

float real_operation(const Node& node, float a, float b, float c) {
  switch (node.prim) {
    case Prim::Relu:
      return std::max(a, 0.0F);
    case Prim::Tanh:
      return std::tanh(a);
    case Prim::Sigmoid:
      return 1 / (1 + std::exp(-a));
    case Prim::Exp:
      return std::exp(a);
    case Prim::Log:
      return std::log(a);
    case Prim::Recip:
      return 1 / a;
    case Prim::Sqrt:
      return std::sqrt(a);
    case Prim::Erf:
      return std::erf(a);
    case Prim::Round:
      return std::nearbyint(a);
    case Prim::Add:
      return a + b;
    case Prim::Sub:
      return a - b;
    case Prim::Mul:
      return a * b;
    case Prim::Div:
      return a / b;
    case Prim::Max:
      return std::max(a, b);
    case Prim::Min:
      return std::min(a, b);
    case Prim::Less:
      return a < b ? 1 : 0;
    case Prim::Select:
      return a != 0 ? b : c;
    case Prim::Encode:
    case Prim::Decode:
      return a;
    case Prim::Dequantize:
      return (a - c) * b;
    case Prim::Quantize: {
      const auto range = dtype_range(node.type.dtype);
      return std::clamp(std::nearbyint(a / b) + c, static_cast<float>(range.first), static_cast<float>(range.second));
    }
    default:
      bug("{} is not element-wise", prim_name(node.prim));
  }
}

bool has_integer_form(Prim prim) { return is_elementwise(prim) && !prim_info(prim).real_result; }

/// Wraps at 64 bits.
int64_t integer_operation(Prim prim, int64_t a, int64_t b, int64_t c) {
  switch (prim) {
    case Prim::Relu:
      return std::max<int64_t>(a, 0);
    case Prim::Add:
      return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    case Prim::Sub:
      return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
    case Prim::Mul:
      return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case Prim::Max:
      return std::max(a, b);
    case Prim::Min:
      return std::min(a, b);
    case Prim::Less:
      return a < b ? 1 : 0;
    case Prim::Select:
      return a != 0 ? b : c;
    default:
      return a;
  }
}

/// Whether broadcasting the operand just repeats all of it, as for a bias.
bool repeats_whole(const Shape& operand, const Shape& shape) {
  const auto first = std::find_if(operand.begin(), operand.end(), [](int64_t extent) { return extent != 1; });
  return std::equal(first, operand.end(), shape.end() - (operand.end() - first));
}

template <typename T, typename Operation>
Tensor map_elements(const Shape& shape, Operands operands, std::vector<T> Tensor::*elements, Operation operation) {
  Tensor result = Tensor::zeros(std::is_same_v<T, float> ? DType::F32 : DType::I64, shape);
  std::array<Tensor, 3> storage;
  std::array<std::span<const T>, 3> sources;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (i >= operands.size()) {
      sources[i] = sources[0];
      continue;
    }
    const Tensor* operand = &kernels::stored_as(*operands[i], result.dtype, storage[i]);
    if (!repeats_whole(operand->shape, shape)) operand = &(storage[i] = kernels::broadcast(*operand, shape));
    sources[i] = operand->*elements;
  }
  size_t a = 0, b = 0, c = 0;
  for (T& element : result.*elements) {
    element = operation(sources[0][a], sources[1][b], sources[2][c]);
    if (++a == sources[0].size()) a = 0;
    if (++b == sources[1].size()) b = 0;
    if (++c == sources[2].size()) c = 0;
  }
  return result;
}

Tensor elementwise(const Node& node, Operands operands) {
  const bool any_float =
      std::any_of(operands.begin(), operands.end(), [](const Tensor* x) { return is_float(x->dtype); });
  if (!any_float && has_integer_form(node.prim)) {
    return map_elements(node.type.shape, operands, &Tensor::ints,
                        [&](int64_t a, int64_t b, int64_t c) { return integer_operation(node.prim, a, b, c); });
  }
  return map_elements(node.type.shape, operands, &Tensor::floats,
                      [&](float a, float b, float c) { return real_operation(node, a, b, c); });
}

double reduce_reals(Prim prim, const Tensor& x, int64_t first, int64_t count, int64_t stride) {
  double total = prim == Prim::ReduceMax ? -std::numeric_limits<double>::infinity() : prim == Prim::ReduceProd ? 1 : 0;
  for (int64_t i = 0; i < count; ++i) {
    const double element = x.at(first + i * stride);
    total = prim == Prim::ReduceMax    ? std::max(total, element)
            : prim == Prim::ReduceProd ? total * element
                                       : total + element;
  }
  return prim == Prim::ReduceMean ? total / static_cast<double>(count) : total;
}

int64_t reduce_integers(Prim prim, const Tensor& x, int64_t first, int64_t count, int64_t stride) {
  const Prim step = prim == Prim::ReduceMax ? Prim::Max : prim == Prim::ReduceProd ? Prim::Mul : Prim::Add;
  int64_t total = step == Prim::Max ? dtype_range(x.dtype).first : step == Prim::Mul ? 1 : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t element = x.ints[first + i * stride];
    total = i == 0 ? element : integer_operation(step, total, element, 0);
  }
  return total;
}

Tensor reduce(const Node& node, const Tensor& x) {
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  const int64_t count = x.shape[axis];
  const int64_t inner = extent_of(x.shape, axis + 1, std::ssize(x.shape));
  const bool is_real = is_float(x.dtype) || node.prim == Prim::ReduceMean;
  Tensor result = Tensor::zeros(is_real ? DType::F32 : DType::I64, node.type.shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t first = i / inner * count * inner + i % inner;
    if (is_real) {
      result.floats[i] = static_cast<float>(reduce_reals(node.prim, x, first, count, inner));
    } else {
      result.ints[i] = reduce_integers(node.prim, x, first, count, inner);
    }
  }
  return result;
}

Tensor softmax(Tensor x) {
  const int64_t length = x.shape.back();
  for (int64_t first = 0; first < x.size(); first += length) {
    const std::span<float> row = std::span(x.floats).subspan(first, length);
    const float largest = *std::max_element(row.begin(), row.end());
    double sum = 0;
    for (float& element : row) sum += element = std::exp(element - largest);
    for (float& element : row) element = static_cast<float>(element / sum);
  }
  return x;
}

Tensor compute(const Node& node, Operands operands) {
  if (is_elementwise(node.prim) || is_quantization(node.prim)) return elementwise(node, operands);
  if (is_reduction(node.prim)) return reduce(node, *operands[0]);
  if (is_movement(node.prim)) return kernels::move_data(node, operands);
  if (node.prim == Prim::Attention) return kernels::attend(node, operands);
  std::array<Tensor, 2> storage;
  const Tensor& x = kernels::stored_as(*operands[0], DType::F32, storage[0]);
  if (node.prim == Prim::Softmax) return softmax(x);
  if (node.prim == Prim::MaxPool || node.prim == Prim::SumPool) return kernels::pool(node, x);
  return kernels::multiply(node, x, kernels::stored_as(*operands[1], DType::F32, storage[1]));
}

}  // namespace

const Tensor& kernels::stored_as(const Tensor& operand, DType dtype, Tensor& storage) {
  if (is_float(operand.dtype) == is_float(dtype)) return operand;
  return storage = convert(operand, dtype);
}

Tensor convert(Tensor tensor, DType dtype) {
  if (is_float(dtype) && !is_float(tensor.dtype)) {
    tensor.floats.assign(tensor.ints.begin(), tensor.ints.end());
    tensor.ints = std::vector<int64_t>();
  } else if (!is_float(dtype) && is_float(tensor.dtype)) {
    tensor.ints.resize(tensor.floats.size());
    std::transform(tensor.floats.begin(), tensor.floats.end(), tensor.ints.begin(), to_integer);
    tensor.floats = std::vector<float>();
  }
  tensor.dtype = dtype;
  return tensor;
}

Tensor evaluate_node(const Node& node, std::span<const Tensor* const> operands) {
  if (element_count(node.type.shape) == 0) return Tensor::zeros(node.type.dtype, node.type.shape);
  return convert(compute(node, operands), node.type.dtype);
}

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, const ValueObserver& observer) {
  return evaluate_with(graph, inputs, evaluate_node, observer);
}

std::vector<Tensor> evaluate_with(const Graph& graph, const std::vector<Tensor>& inputs,
                                  const NodeEvaluator& compute_node, const ValueObserver& observer) {
  require_weights(graph);
  if (inputs.size() != graph.inputs.size()) fail("the model has {} inputs, not {}", graph.inputs.size(), inputs.size());
  std::vector<std::shared_ptr<const Tensor>> values(graph.nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    const Type& type = graph[port.value].type;
    if (inputs[i].shape != type.shape) {
      fail("the input '{}' has the shape {}, but the model takes {}", port.name, format_shape(inputs[i].shape),
           format_shape(type.shape));
    }
    values[port.value] = std::make_shared<const Tensor>(convert(inputs[i], type.dtype));
  }

  std::vector<int32_t> uses = count_uses(graph);
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.prim == Prim::Constant) values[value] = node.data;
    if (node.operands.empty()) continue;
    std::vector<const Tensor*> operands;
    for (const ValueId operand : node.operands) operands.push_back(values[operand].get());
    values[value] = std::make_shared<const Tensor>(compute_node(node, operands));
    if (observer) observer(value, *values[value]);
    for (const ValueId operand : node.operands) {
      if (--uses[operand] == 0) values[operand].reset();
    }
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) outputs.push_back(*values[port.value]);
  return outputs;
}

}  // namespace pimcc
