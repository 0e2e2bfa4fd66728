// Whatever a parser lets through, a model or IR text of any level, is compiled and simulated.

#include "ir/base/parallel.h"
#include "ir/formats/syntax.h"
#include "tests/fuzz/target.h"
#include "tools/api/pimcc.h"
#include "tools/studies/check/checking.h"

namespace pimcc::testing {
namespace {

Chip small_chip() {
  Chip chip = load_chip("isaac168");
  apply_settings(
      chip,
      {{"core.count", "3"}, {"crossbar.rows", "16"}, {"local_memory.bytes", "4096"}, {"crossbar.rewritable", "true"}});
  return chip;
}

Module load(std::string_view bytes) {
  if (!text_level(bytes).empty()) return parse_module(bytes, "input");
  std::vector<std::string> notes;
  ModelSurvey survey = survey_onnx(bytes, "no_folder/model.onnx", {}, notes);
  if (!survey.refusal.empty()) throw UserError(survey.refusal);
  return std::move(survey.graph);
}

void compile_and_simulate(std::string_view bytes) {
  static const ThreadLimit one_thread(1);
  static const Chip chip = small_chip();
  Module ir = load(bytes);
  const bool is_graph = level_of(ir) == Level::Graph;
  const Program program = compile(std::move(ir), chip, {.effort = 0}).program;
  try {
    run_timing(program, *program.chip);
  } catch (const UserError& error) {
    if (is_graph) bug("the compiler made a faulty program: {}", error.what());
    throw;
  }
  std::vector<Tensor> inputs;
  for (const TensorPlace& input : program.inputs) inputs.push_back(random_tensor({input.dtype, input.shape}, 1));
  run_values(program, *program.chip, inputs);
}

}  // namespace
}  // namespace pimcc::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return pimcc::testing::fuzz(data, size, pimcc::testing::compile_and_simulate);
}
