#include "passes/lower/constants.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <set>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/plan/tile.h"

namespace pimcc {
namespace {

/// Global memory as it fills. An element is a float at the first of its addresses.
class MemoryImage {
 public:
  /// Device numerics round weights where they lie, so those share a place only with weights of their width.
  int64_t place(std::vector<float> values, int64_t bits, bool are_weights = false) {
    const int64_t element_bytes = bytes_for_bits(bits);
    const auto [entry, is_new] =
        known_[{element_bytes, are_weights ? bits : 0}].try_emplace(std::move(values), memory_.size());
    const auto& [elements, address] = *entry;
    if (!is_new) return address;
    memory_.resize(memory_.size() + elements.size() * element_bytes);
    for (size_t index = 0; index < elements.size(); ++index) memory_[address + index * element_bytes] = elements[index];
    return address;
  }

  FloatBuffer finish() { return FloatBuffer(std::move(memory_)); }

 private:
  /// By bit pattern, so that -0 differs from 0 and NaN equals itself.
  struct Less {
    bool operator()(const std::vector<float>& a, const std::vector<float>& b) const {
      if (a.size() != b.size()) return a.size() < b.size();
      return !a.empty() && memcmp(a.data(), b.data(), a.size() * sizeof(float)) < 0;
    }
  };

  std::vector<float> memory_;
  // By the bytes of an element, and the bits of weights.
  std::map<std::pair<int64_t, int64_t>, std::map<std::vector<float>, int64_t, Less>> known_;
};

std::vector<float> as_floats(const Tensor& tensor) {
  return is_float(tensor.dtype) ? tensor.floats : std::vector<float>(tensor.ints.begin(), tensor.ints.end());
}

std::vector<bool> find_vector_weights(const Graph& graph) {
  std::vector<bool> is_weights(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.prim == Prim::Conv || node.is_digital_product()) is_weights[node.operands[1]] = true;
  }
  return is_weights;
}

/// A number that a node computes with, though it is no operand.
std::optional<float> implied_scalar(const Graph& graph, ValueId value) {
  switch (graph[value].prim) {
    case Prim::Pad:
      return std::get<Padding>(graph[value].attributes).value;
    case Prim::MaxPool:
      return -std::numeric_limits<float>::infinity();
    case Prim::Attention:
      return std::get<Attending>(graph[value].attributes).cap;
    case Prim::ReduceMean:
      return mean_scale(graph, value);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<int32_t> as_immediate(double value) {
  const bool whole = std::abs(value) <= limits::kExactInteger && value == std::trunc(value);
  if (!whole || (value == 0 && std::signbit(value))) return std::nullopt;
  return static_cast<int32_t>(value);
}

std::optional<int32_t> as_immediate(const Tensor& tensor) {
  if (tensor.is_missing()) return std::nullopt;
  const std::optional<int32_t> first = tensor.size() == 0 ? 0 : as_immediate(tensor.at(0));
  for (int64_t index = 1; first && index < tensor.size(); ++index) {
    if (as_immediate(tensor.at(index)) != first) return std::nullopt;
  }
  return first;
}

float mean_scale(const Graph& graph, ValueId value) {
  const int64_t length = graph.shape(graph[value].operands[0])[std::get<Axis>(graph[value].attributes).axis];
  return 1.0F / static_cast<float>(length);
}

ConstantLayout::ConstantLayout(const Graph& graph) {
  MemoryImage image;
  const std::vector<bool> is_weights = find_vector_weights(graph);
  std::set<ValueId> missing;
  const auto place = [&](ValueId value, bool even_if_immediate) {
    const Tensor* tensor = graph[value].data.get();
    if (tensor == nullptr || addresses_.contains(value)) return;
    if (tensor->is_missing()) {
      missing.insert(value);
      return;
    }
    if (even_if_immediate || !as_immediate(*tensor))
      addresses_[value] = image.place(as_floats(*tensor), graph[value].type.bits, is_weights[value]);
  };
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    // A depthwise layer may run on the vector unit; other weights live in crossbars.
    const bool on_crossbars =
        node.prim == Prim::Dense || (node.prim == Prim::Conv && !conv_shape(graph, value).depthwise());
    const size_t loaded_operands = on_crossbars ? 1 : node.operands.size();
    for (size_t index = 0; index < loaded_operands; ++index) {
      const bool is_table = node.prim == Prim::Gather && index == 0;
      place(node.operands[index], is_table);
    }
    if (const std::optional<float> scalar = implied_scalar(graph, value); scalar && !as_immediate(*scalar)) {
      scalar_addresses_[{std::bit_cast<uint32_t>(*scalar), node.type.bits}] = image.place({*scalar}, node.type.bits);
    }
  }
  for (const Port& output : graph.outputs) place(output.value, false);
  memory_ = image.finish();
  bytes_ = memory_.size();
  for (const ValueId value : missing) {
    addresses_[value] = bytes_;
    bytes_ += element_count(graph.shape(value)) * bytes_for_bits(graph[value].type.bits);
  }
}

int64_t ConstantLayout::scalar_address(float value, int64_t bits) const {
  return scalar_addresses_.at({std::bit_cast<uint32_t>(value), bits});
}

}  // namespace pimcc
