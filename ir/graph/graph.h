// The graph level of the IR: SSA nodes over row-major tensors of static shape.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/base/tensor.h"
#include "ir/graph/prim.h"
#include "ir/target/array_setup.h"

namespace pimcc {

/// An index into Graph::nodes. A node has one result, so it names both.
using ValueId = int32_t;
constexpr ValueId kNoValue = -1;

/// Height first, then width. The padding at the far end is whatever the result's shape needs.
struct Window {
  std::array<int64_t, 2> kernel{1, 1};
  std::array<int64_t, 2> strides{1, 1};
  std::array<int64_t, 2> dilations{1, 1};
  std::array<int64_t, 2> pads_before{0, 0};
  int64_t groups = 1;
  bool operator==(const Window&) const = default;
};

struct Axis {
  int64_t axis = 0;
  bool operator==(const Axis&) const = default;
};

/// Axis i of the result is axis order[i] of the operand.
struct Permutation {
  std::vector<int64_t> order;
  bool operator==(const Permutation&) const = default;
};

struct Strided {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  bool operator==(const Strided&) const = default;
};

struct Padding {
  std::vector<int64_t> before;
  float value = 0;
  bool operator==(const Padding&) const = default;
};

struct Picks {
  int64_t axis = 0;
  std::vector<int64_t> indices;
  bool operator==(const Picks&) const = default;
};

/// Each query gives softmax(scores + bias) times the values, where the scores are its dot products with the keys.
///
/// With a `context`, the node has a cache of so many keys and values. Its own join it at the run's position, and a
/// query sees its own key and those before it; the bias is then by key. Evaluated alone, the node is at position 0.
struct Attending {
  int64_t context = 0;
  int64_t reach = 0;      // with a context: the most keys that a query sees, from 1 to the context
  float cap = 0;          // unless 0, a score is cap * tanh(dot product)
  int64_t sequences = 1;  // with a context: the heads are those of so many in turn, each at its own position
  bool operator==(const Attending&) const = default;
};

using Attributes = std::variant<std::monostate, Window, Axis, Permutation, Strided, Padding, Picks, Attending>;

/// Each kind of attribute lists its fields once, for printing, parsing and digests.
void for_each_field(Attributes& attributes, auto&& visit) {
  if (auto* window = std::get_if<Window>(&attributes)) {
    visit("kernel", window->kernel);
    visit("strides", window->strides);
    visit("dilations", window->dilations);
    visit("pads", window->pads_before);
    visit("groups", window->groups);
  } else if (auto* axis = std::get_if<Axis>(&attributes)) {
    visit("axis", axis->axis);
  } else if (auto* permutation = std::get_if<Permutation>(&attributes)) {
    visit("order", permutation->order);
  } else if (auto* strided = std::get_if<Strided>(&attributes)) {
    visit("starts", strided->starts);
    visit("steps", strided->steps);
  } else if (auto* padding = std::get_if<Padding>(&attributes)) {
    visit("before", padding->before);
    visit("value", padding->value);
  } else if (auto* picks = std::get_if<Picks>(&attributes)) {
    visit("axis", picks->axis);
    visit("indices", picks->indices);
  } else if (auto* attending = std::get_if<Attending>(&attributes)) {
    visit("context", attending->context);
    visit("reach", attending->reach);
    visit("cap", attending->cap);
    visit("sequences", attending->sequences);
  }
}

struct Type {
  DType dtype = DType::F32;
  Shape shape;
  int32_t bits = 0;  // the stored width; 0 until a chip decides it
  bool operator==(const Type&) const = default;
};

enum class LayerUnit : uint8_t { Any, Crossbar, Digital };

/// Where a product with weights differs from the chip. Its weights have their own stored width.
struct ProductSetup {
  int32_t input_bits = 0;  // that the DACs drive; 0: as the input is stored
  int32_t sum_bits = 0;    // 0: the chip's
  int32_t scale_rows = 0;  // the consecutive inputs whose weights share a scale; 0: all
  int32_t core_kind = 0;   // whose arrays hold it
  LayerUnit unit = LayerUnit::Any;
  ArraySetup arrays;

  auto operator<=>(const ProductSetup&) const = default;
};

struct Node {
  Prim prim = Prim::Input;
  Type type;
  std::vector<ValueId> operands;
  Attributes attributes;
  std::shared_ptr<const Tensor> data;  // of a Constant
  int32_t layer = 0;                   // into Graph::layers: the node of the model that this came from
  ValueId fused_into = kNoValue;       // an element-wise node computed in the tasks of that earlier node
  ProductSetup setup;

  bool has_weights() const { return prim == Prim::Conv || prim == Prim::Dense; }
  /// What such a node has become if its layer is digital. Its second operand is still the weights.
  bool is_digital_product() const { return prim == Prim::Dot && setup.unit == LayerUnit::Digital; }
};

struct Port {
  std::string name;
  ValueId value = kNoValue;
};

/// Operands come before their users.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> layers;  // unique names
  int64_t batch = 1;                // the inputs of the model that it takes at once
  /// That the model states, by layer, until the layers' settings take them.
  std::map<std::string, InputRange> input_ranges;

  const Node& operator[](ValueId value) const { return nodes[value]; }
  const Shape& shape(ValueId value) const { return nodes[value].type.shape; }
  ValueId size() const { return static_cast<ValueId>(nodes.size()); }
};

/// The name in IR text, such as "max_pool".
/// Holds the alternative that the primitive takes.
Attributes default_attributes(Prim prim);

/// By value: how many operands and outputs name it.
std::vector<int32_t> count_uses(const Graph& graph);
/// Keeps the inputs, and what the outputs depend on. Values are numbered afresh.
void remove_unused_nodes(Graph& graph);

}  // namespace pimcc
