// A plan that the parser and the verifier let through gives a program that computes its model.

#include "ir/base/parallel.h"
#include "ir/graph/evaluate.h"
#include "tests/fuzz/target.h"
#include "tools/api/pimcc.h"
#include "tools/studies/check/checking.h"

namespace pimcc::testing {
namespace {

/// The one that make_seeds.py plans for.
Chip small_chip() {
  Chip chip = load_chip("isaac168");
  apply_settings(chip, {{"core.count", "3"}, {"crossbar.size", "16"}, {"crossbar.rewritable", "true"}, {"chips", "2"}});
  return chip;
}

void follow_plan(std::string_view bytes) {
  static const ThreadLimit one_thread(1);
  static const Chip chip = small_chip();
  static const Graph graph = load_model(PIMCC_SOURCE_DIR "/tests/data/plan.ir");
  static const std::vector<Tensor> inputs = random_inputs(graph, 1);
  static const std::vector<Tensor> expected = evaluate(graph, inputs);
  CompileOptions options;
  options.follow(plan_from_json(Json::parse(bytes, "input")));
  const Program program = compile(graph, chip, options).program;
  try {
    const Comparison comparison = compare_tensors("y", run_values(program, chip, inputs).outputs[0], expected[0]);
    if (!comparison.match) bug("{}", comparison.message);
  } catch (const UserError& error) {
    bug("the compiler made a faulty program: {}", error.what());
  }
}

}  // namespace
}  // namespace pimcc::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return pimcc::testing::fuzz(data, size, pimcc::testing::follow_plan);
}
