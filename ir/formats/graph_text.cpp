#include "ir/formats/graph_text.h"

#include <algorithm>
#include <unordered_map>

#include "ir/base/limits.h"
#include "ir/formats/number_fields.h"
#include "ir/formats/setup_text.h"
#include "ir/formats/syntax.h"
#include "ir/graph/verify.h"

namespace pimcc {
namespace {

constexpr std::array<NumberField<ProductSetup>, 4> kSetupFields = {{
    {"core_kind", &ProductSetup::core_kind, 1, INT32_MAX},
    {"input_bits", &ProductSetup::input_bits, 1, 32},
    {"sum_bits", &ProductSetup::sum_bits, 1, 32},
    {"scale_rows", &ProductSetup::scale_rows, 1, INT32_MAX},
}};
constexpr std::array<NumberField<Quantised>, 2> kQuantisedFields = {{
    {"quantised", &Quantised::bits, 1, 32},
    {"block", &Quantised::block, 1, INT32_MAX},
}};

std::string print_field(int64_t value) { return std::to_string(value); }
std::string print_field(float value) { return print_float(value); }
std::string print_field(std::span<const int64_t> values) { return print_integers(values); }

void print_node(std::string& out, const Node& node) {
  out += prim_name(node.prim);
  for (size_t i = 0; i < node.operands.size(); ++i) out += fmt::format("{} %{}", i > 0 ? "," : "", node.operands[i]);
  Attributes attributes = node.attributes;
  for_each_field(attributes, [&](std::string_view name, const auto& field) {
    out += fmt::format(" {} {}", name, print_field(field));
  });
  out += fmt::format(" : {}{}", dtype_name(node.type.dtype), print_integers(node.type.shape));
  if (node.type.bits != 0) out += fmt::format(" bits {}", node.type.bits);
  print_fields(out, node.setup, kSetupFields);
  print_setup(out, node.setup.arrays);
  if (node.setup.unit != LayerUnit::Any) out += node.setup.unit == LayerUnit::Digital ? " digital" : " crossbar";
  if (node.fused_into != kNoValue) out += fmt::format(" fused_into %{}", node.fused_into);
  out += fmt::format(" @{}", node.layer);
  if (!node.data) return;
  out += " data";
  print_fields(out, node.data->quantised, kQuantisedFields);
  out += ' ';
  if (node.data->is_missing()) {
    out += fmt::format("missing {}", node.data->missing_id);
  } else if (is_float(node.data->dtype)) {
    append_floats(out, node.data->floats);
  } else {
    out += print_integers(node.data->ints);
  }
}

class GraphParser {
 public:
  GraphParser(std::string_view text, std::string_view file_name) : reader_(text, file_name) {}

  Graph parse() {
    reader_.expect_header("graph", Format::GraphText);
    while (!reader_.at_end()) {
      if (reader_.accept("layer")) {
        reader_.integer(std::ssize(graph_.layers), std::ssize(graph_.layers));
        graph_.layers.push_back(reader_.quoted());
      } else if (reader_.accept("batch")) {
        graph_.batch = reader_.integer(1, INT64_MAX);
      } else if (reader_.accept("input_range")) {
        const std::string layer = reader_.quoted();
        graph_.input_ranges[layer] = read_range(reader_);
      } else if (reader_.accept("input")) {
        graph_.inputs.push_back({reader_.quoted(), value()});
      } else if (reader_.accept("output")) {
        graph_.outputs.push_back({reader_.quoted(), value()});
      } else {
        definition();
      }
    }
    if (graph_.layers.empty()) graph_.layers.emplace_back("graph");
    return std::move(graph_);
  }

 private:
  void definition() {
    reader_.expect("%");
    const std::string_view name = reader_.word();
    reader_.expect("=");
    Node node = operation();
    reader_.expect(":");
    node.type = type();
    if (is_product(node.prim) || is_pool(node.prim) || is_conversion(node.prim)) node.setup = setup();
    if (reader_.accept("fused_into")) node.fused_into = value();
    if (reader_.accept("@")) node.layer = static_cast<int32_t>(reader_.integer(0, INT32_MAX));
    if (reader_.accept("data")) node.data = data(node.type);
    if (!values_.emplace(name, graph_.size()).second) reader_.error("%{} is defined twice", name);
    if (graph_.size() >= limits::kNodes) reader_.error("the graph is over the limit of {} nodes", limits::kNodes);
    graph_.nodes.push_back(std::move(node));
  }

  Node operation() {
    const std::string_view name = reader_.word();
    const std::optional<Prim> prim = parse_prim(name);
    if (!prim) reader_.error("'{}' is not a primitive; docs/ir.md lists them", name);
    Node node{.prim = *prim, .attributes = default_attributes(*prim)};
    if (reader_.peek() == "%") {
      do {
        node.operands.push_back(value());
      } while (reader_.accept(","));
    }
    for_each_field(node.attributes, [&](std::string_view key, auto& field) {
      if (reader_.accept(key)) read(field);
    });
    return node;
  }

  Type type() {
    const std::string_view name = reader_.word();
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) reader_.error("'{}' is not an element type, as float32 or int8 are", name);
    Type result{*dtype, reader_.integers()};
    try {
      element_count(result.shape);
    } catch (const UserError& error) {
      reader_.error("{}", error.what());
    }
    if (reader_.accept("bits")) result.bits = static_cast<int32_t>(reader_.integer(0, INT32_MAX));
    return result;
  }

  ProductSetup setup() {
    ProductSetup result;
    read_fields(reader_, result, kSetupFields);
    result.arrays = read_setup(reader_);
    if (reader_.accept("digital")) result.unit = LayerUnit::Digital;
    if (reader_.accept("crossbar")) result.unit = LayerUnit::Crossbar;
    return result;
  }

  std::shared_ptr<const Tensor> data(const Type& of) {
    Tensor tensor{of.dtype, of.shape};
    read_fields(reader_, tensor.quantised, kQuantisedFields);
    if (reader_.accept("missing")) {
      tensor.missing_id = reader_.integer(1, INT64_MAX);
    } else if (is_float(of.dtype)) {
      tensor.floats = reader_.floats();
    } else {
      tensor.ints = reader_.integers();
    }
    return std::make_shared<const Tensor>(std::move(tensor));
  }

  ValueId value() {
    reader_.expect("%");
    const std::string_view name = reader_.word();
    const auto found = values_.find(name);
    if (found == values_.end()) reader_.error("%{} is used before it is defined", name);
    return found->second;
  }

  void read(int64_t& field) { field = reader_.integer(); }
  void read(float& field) { field = reader_.real(); }
  void read(std::vector<int64_t>& field) { field = reader_.integers(); }
  void read(std::array<int64_t, 2>& field) {
    const std::vector<int64_t> pair = reader_.integers();
    if (pair.size() != 2) reader_.error("expected two numbers, for the height and the width");
    field = {pair[0], pair[1]};
  }

  TextReader reader_;
  Graph graph_;
  std::unordered_map<std::string_view, ValueId> values_;
};

}  // namespace

std::string print_node(const Node& node) {
  std::string out;
  print_node(out, node);
  return out;
}

std::string print_graph(const Graph& graph) {
  std::string out = fmt::format("pimcc graph {}\n", newest_version(Format::GraphText));
  if (graph.batch > 1) out += fmt::format("batch {}\n", graph.batch);
  for (size_t i = 0; i < graph.layers.size(); ++i) out += fmt::format("layer {} {}\n", i, quote(graph.layers[i]));
  for (const auto& [layer, range] : graph.input_ranges)
    out += fmt::format("input_range {} {}\n", quote(layer), print_range(range));
  for (ValueId value = 0; value < graph.size(); ++value) {
    out += fmt::format("%{} = ", value);
    print_node(out, graph[value]);
    out += '\n';
  }
  for (const Port& port : graph.inputs) out += fmt::format("input {} %{}\n", quote(port.name), port.value);
  for (const Port& port : graph.outputs) out += fmt::format("output {} %{}\n", quote(port.name), port.value);
  return out;
}

Graph parse_graph(std::string_view text, std::string_view file_name) {
  Graph graph = GraphParser(text, file_name).parse();
  if (const std::string fault = graph_fault(graph); !fault.empty()) fail("{}: {}", file_name, fault);
  return graph;
}

std::string graph_to_dot(const Graph& graph) {
  std::string out = "digraph model {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white];\n";
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.prim == Prim::Constant) continue;
    const bool on_crossbars = node.has_weights();
    out +=
        fmt::format("  v{} [label=\"{}\\n%{} {} {}\"{}];\n", value, dot_escape(graph.layers[node.layer]), value,
                    prim_name(node.prim), format_shape(node.type.shape), on_crossbars ? ", fillcolor=lightblue" : "");
    for (const ValueId operand : node.operands) {
      if (graph[operand].prim != Prim::Constant) out += fmt::format("  v{} -> v{};\n", operand, value);
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    out += fmt::format("  out{} [label=\"{}\", shape=ellipse];\n", i, dot_escape(port.name));
    if (graph[port.value].prim != Prim::Constant) out += fmt::format("  v{} -> out{};\n", port.value, i);
  }
  return out + "}\n";
}

}  // namespace pimcc
