#include <cmath>

#include "ir/formats/graph_text.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/ops.h"
#include "ir/graph/verify.h"
#include "tests/support/refusals.h"

namespace pimcc {
namespace {

/// A graph with the inputs %x [1,2,2,2], %m [2,3] and %i [2], in which `lines` define the output %y.
Graph graph_with(const std::string& lines) {
  return parse_graph(R"(pimcc graph 1
    %x = input : float32[1, 2, 2, 2]  %m = input : float32[2, 3]  %i = input : int64[2]
    %w = constant : float32[1, 2, 2, 1] data [1, 10, 100, 1000]
    )" + lines + R"( input "x" %x  input "m" %m  input "i" %i  output "y" %y)",
                     "test.ir");
}

std::vector<float> result_of(const std::string& lines, std::vector<int64_t> indices = {1, -2}) {
  const std::vector<Tensor> inputs = {{DType::F32, {1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, -8}},
                                      {DType::F32, {2, 3}, {0.5, 1.5, 2.5, -1, -2, -3}},
                                      {DType::I64, {2}, {}, std::move(indices)}};
  return convert(evaluate(graph_with(lines), inputs)[0], DType::F32).floats;
}

TEST_CASE("the evaluator gives results worked out by hand") {
  const std::vector<std::pair<std::string, std::vector<float>>> rows = {
      {"%y = conv %x, %w kernel [1, 2] pads [0, 1] : float32[1, 2, 3, 1]", {2100, 4321, 43, 6500, -7235, -73}},
      {"%y = max_pool %x kernel [2, 1] pads [0, 0] : float32[1, 2, 2, 2]", {5, 6, 7, 4, 5, 6, 7, -8}},
      {"%y = sum_pool %x kernel [2, 2] strides [2, 2] pads [1, 0] : float32[1, 2, 1, 2]", {4, 6, 12, -2}},
      {"%c = constant : int8[3, 1] data [2, 0, -1] %y = dense %m, %c : float32[2, 1]", {-1.5, 1}},
      {"%r = reshape %m : float32[1, 2, 3] %y = dot %r, %r : float32[1, 2, 2]", {8.75, -11, -11, 14}},
      {"%y = reduce_prod %m axis 1 : float32[2, 1]", {1.875, -6}},
      {"%y = reduce_mean %m axis 0 : float32[1, 3]", {-0.25, -0.25, -0.25}},
      {"%y = round %m : float32[2, 3]", {0, 2, 2, -1, -2, -3}},
      {"%y = transpose %m order [1, 0] : float32[3, 2]", {0.5, -1, 1.5, -2, 2.5, -3}},
      {"%y = slice %m starts [1, 2] steps [1, -2] : float32[1, 2]", {-3, -1}},
      {"%y = pad %i before [1] value 7 : int64[4]", {7, 1, -2, 7}},
      {"%y = take %m axis 1 indices [2, 2] : float32[2, 2]", {2.5, 2.5, -3, -3}},
      {"%y = gather %m, %i : float32[2, 3]", {-1, -2, -3, 0.5, 1.5, 2.5}},
      {"%s = constant : float32[] data [0.01] %z = constant : uint8[] data [150] %y = quantize %m, %s, %z : uint8[2, "
       "3]",
       {200, 255, 255, 50, 0, 0}}};
  for (const auto& row : rows) CHECK_MESSAGE(result_of(row.first) == row.second, row.first);
  CHECK_REFUSAL("index 2 is outside a table of 2 rows", result_of("%y = gather %m, %i : float32[2, 3]", {0, 2}));
}

TEST_CASE("each rule of the graph verifier fires, and each fault of the text is named") {
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"%y = relu %m : float32[3, 2]", "%4 (relu): the result is 3x2, but the operands give 2x3"},
      {"%y = add %m : float32[2, 3]", "number of operands"},
      {"%y = add %m, %x : float32[2, 3]", "do not broadcast"},
      {"%y = broadcast %m : float32[1, 3]", "operands give 2x3"},
      {"%y = relu %m : float32[2, 3] bits 65", "stored width"},
      {"%y = relu %m : float32[2, 3] @1", "layer is not declared"},
      {"%y = softmax %m : float32[2, 3] fused_into %x", "only an element-wise node can be fused"},
      {"%y = constant : float32[2] data [1]", "does not fill"},
      {"%y = constant : float32[2]", "constants have data"},
      {"%y = input : float32[2]", "needs exactly one port"},
      {"%y = conv %m, %w : float32[2, 3]", "four axes"},
      {"%y = conv %x, %w : float32[1, 2, 2, 1]", "not the kernel's size"},
      {"%y = conv %x, %w kernel [1, 2] groups 2 : float32[1, 2, 2, 1]", "2 channels in 2 groups"},
      {"%y = conv %x, %x kernel [1, 2] : float32[1, 2, 2, 2]", "weights are not a constant"},
      {"%y = max_pool %x strides [0, 1] : float32[1, 2, 2, 2]", "out of range"},
      {"%y = max_pool %x groups 2 : float32[1, 2, 2, 2]", "a pool has no groups"},
      {"%y = dot %m, %m : float32[2, 2]", "2x3 cannot be multiplied by 2x3"},
      {"%y = reduce_sum %m axis 2 : float32[2, 3]", "axis is out of range"},
      {"%s = constant : float32[] data [1] %y = softmax %s : float32[]", "no last axis"},
      {"%y = quantize %m, %m, %m : float32[2, 3]", "integer type"},
      {"%y = reshape %m : float32[5]", "cannot be reshaped"},
      {"%y = reshape %m : float32[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 6]", "13 axes are over the limit"},
      {"%y = transpose %m order [0, 0] : float32[2, 2]", "each axis once"},
      {"%y = slice %m starts [0] steps [1] : float32[2, 3]", "for each axis"},
      {"%y = slice %m starts [0, 0] steps [1, 0] : float32[2, 3]", "step is out of range"},
      {"%y = slice %m starts [0, 1] steps [1, 1] : float32[2, 3]", "leaves its operand"},
      {"%y = concat %m, %x axis 0 : float32[3, 3]", "differ off the joined axis"},
      {"%y = pad %m before [1] : float32[3, 3]", "a width for each axis"},
      {"%y = pad %m before [1, 0] : float32[2, 3]", "width is negative"},
      {"%y = pad %i before [1] value -0.75 : int64[3]", "int64 cannot be padded with -0.75"},
      {"%y = take %m axis 0 indices [2] : float32[1, 3]", "index 2 is outside"},
      {"%e = constant : float32[0] data [] %y = gather %e, %i : float32[2]", "no rows"},
      {"%y = relu %m : float32[2, 3] input \"y\" %y", "does not name an input node"},
      {"%y = input : float32[2] input \"x\" %y", "two inputs are named 'x'"},
      {"layer 0 \"a\" layer 1 \"a\" %y = relu %m : float32[2, 3]", "two layers are named 'a'"},
      {"%y = relu %y : float32[2, 3]", "test.ir:4: %y is used before it is defined"},
      {"%m = relu %m : float32[2, 3]", "%m is defined twice"},
      {"%y = gelu %m : float32[2, 3]", "'gelu' is not a primitive"},
      {"%y = relu %m : real[2, 3]", "'real' is not an element type"},
      {"%y = relu %m float32[2, 3]", "expected ':', found \"float32\""},
      {"%y = relu %m : float32[1000000, 1000000]", "test.ir:4: a tensor of shape"},
      {"%y = max_pool %x kernel [1] : float32[1]", "two numbers"},
      {"%y = constant : float32[1] data base64 \"A?AAAA\"", "base64 data is damaged"},
      {"layer 1 \"a\"", "1 is outside the range 0 to 0"},
      {"layer 0 \"a\n", "no closing quote"},
      {"layer 0 \"\\xZ\"", "two hexadecimal digits"}};
  for (const auto& row : rows) CHECK_REFUSAL(row.second, graph_with(row.first));
  CHECK_REFUSAL("version 3 of the graph IR", parse_graph("pimcc graph 3", "new.ir"));
  CHECK_REFUSAL("has no output", parse_graph("pimcc graph 1", "empty.ir"));
}

TEST_CASE("a graph that a pass broke is a bug") {
  Graph graph = graph_with("%y = relu %m : float32[2, 3]");
  SUBCASE("order") { graph.nodes.back().operands[0] = graph.size() - 1; }
  SUBCASE("attributes") { graph.nodes.back().attributes = Axis{}; }
  SUBCASE("output") { graph.outputs[0].value = graph.size(); }
  CHECK_THROWS_AS(verify_graph(graph), InternalError);
}

TEST_CASE("the text keeps any name and every bit of a constant") {
  const std::string name = "a \"b\" \\ \n\x01 # é &lt;";
  for (const int64_t count : {5, 65, 66, 67}) {
    std::vector<float> elements{-0.0F, INFINITY, 1e-42F, 0.1F, -3e38F};
    elements.resize(count, 1.0F / 3);
    Builder builder;
    builder.begin_layer(name);
    builder.output(name, ops::relu(builder.input(name, {DType::F32, {count}, 12}) + ops::floats(elements, {count})));
    Graph graph = builder.finish();
    graph.nodes.back().fused_into = 2;
    const Graph parsed = parse_graph("\xEF\xBB\xBF" + print_graph(graph), "test.ir");
    CHECK(parsed.layers[0] == name);
    CHECK(parsed.outputs[0].name == name);
    CHECK(parsed[0].type.bits == 12);
    CHECK(parsed[1].data->floats == elements);
    CHECK(std::signbit(parsed[1].data->floats[0]));
    CHECK(parsed[3].fused_into == 2);
    CHECK(graph_to_dot(graph).find(R"(label="a \"b\" \\    # é &amp;lt;")") != std::string::npos);
  }
}

TEST_CASE("the builder folds constants exactly, and adds no node that changes nothing") {
  CHECK((ops::integers({INT64_MAX}) - ops::integers({1})).tensor().ints[0] == INT64_MAX - 1);
  Builder builder;
  const Value x = builder.input("x", {DType::F32, {2, 3}});
  CHECK((ops::reshape(ops::reshape(x, {6}), {2, 3}) * 1.0 + 0.0).id() == x.id());
  CHECK(ops::take(x, -1, {0, 1, -1}).id() == x.id());
  CHECK(builder.graph()[ops::take(x, 1, {2, 0}).id()].prim == Prim::Slice);
  CHECK(ops::slice(x, 0, 0, 0).is_constant());
  CHECK_REFUSAL("has no axis 2", ops::reduce(Prim::ReduceSum, x, 2));
  builder.begin_layer("conv");
  CHECK(builder.graph().layers[builder.begin_layer("conv")] == "conv_2");
}

}  // namespace
}  // namespace pimcc
