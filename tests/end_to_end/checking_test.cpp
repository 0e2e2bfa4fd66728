// The tools that look for faults must themselves be able to find one.
#include "tools/studies/check/checking.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "ir/graph/evaluate.h"
#include "ir/graph/ops.h"
#include "tests/random/random_case.h"
#include "tests/support/refusals.h"

namespace pimcc::testing {
namespace {

bool has_prim(const Graph& graph, Prim prim) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) { return node.prim == prim; });
}

TEST_CASE("the first wrong layer is the one that was miscompiled, not those after it") {
  Builder builder;
  Value x = builder.input("x", {DType::F32, {8}});
  for (const Prim prim : {Prim::Exp, Prim::Sqrt, Prim::Tanh, Prim::Log}) {
    builder.begin_layer(std::string(prim_name(prim)));
    x = ops::elementwise(prim, {x * 0.5});
  }
  builder.output("y", x);
  const Graph graph = builder.finish();
  const std::vector<Tensor> inputs = random_inputs(graph, 1);

  CHECK_FALSE(find_first_wrong_layer(graph, inputs, [&](const Graph& probed) { return evaluate(probed, inputs); }, {}));
  const GraphRunner faulty = [&](Graph probed) {
    for (Node& node : probed.nodes) node.prim = node.prim == Prim::Tanh ? Prim::Sigmoid : node.prim;
    return evaluate(probed, inputs);
  };
  const WrongLayer wrong = find_first_wrong_layer(graph, inputs, faulty, {}).value_or(WrongLayer{});
  CHECK(wrong.layer == "tanh");
  CHECK(wrong.layers_before == 2);
}

TEST_CASE("random inputs keep indices inside their table, and divisors from zero") {
  Builder builder;
  const Value rows = builder.input("rows", {DType::I64, {200}});
  const Value divisors = builder.input("divisors", {DType::I32, {200, 1}});
  builder.output("y", ops::gather(ops::floats({1, 2, 3, 4, 5}, {5}), ops::reshape(rows, {200, 1})) / divisors);
  const std::vector<Tensor> inputs = random_inputs(builder.finish(), 7);
  CHECK(std::set(inputs[0].ints.begin(), inputs[0].ints.end()) == std::set<int64_t>{0, 1, 2, 3, 4});
  CHECK(std::count(inputs[1].ints.begin(), inputs[1].ints.end(), 0) == 0);
}

TEST_CASE("the random graphs of a test run hold every primitive") {
  std::set<Prim> seen = {Prim::Encode, Prim::Decode};  // the compiler adds those
  for (uint64_t seed = 1; seed <= 300 && seen.size() < kPrimCount; ++seed) {
    for (const Node& node : random_graph(seed).graph.nodes) seen.insert(node.prim);
  }
  CHECK(seen.size() == kPrimCount);
}

TEST_CASE("seeds that once added up booleans pass") {
  const TemporaryFolder scratch;
  for (const uint64_t seed : {11309, 14057}) {
    Case subject = random_case(seed);
    CHECK(check_case(subject, scratch.path()).value_or(Failure{}).message.empty());
  }
}

TEST_CASE("a failing graph shrinks to the node at fault") {
  uint64_t seed = 1;
  while (random_graph(seed).graph.size() < 20 || !has_prim(random_graph(seed).graph, Prim::MaxPool)) ++seed;
  const SampledGraph small =
      shrink(random_graph(seed), [](const SampledGraph& model) { return has_prim(model.graph, Prim::MaxPool); });
  CHECK(small.graph.size() == 2);
  CHECK(evaluate(small.graph, small.inputs).size() == 1);
}

}  // namespace
}  // namespace pimcc::testing
