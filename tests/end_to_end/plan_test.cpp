#include <doctest/doctest.h>

#include "tests/support/refusals.h"
#include "tools/api/pimcc.h"

namespace pimcc {
namespace {

MappedModel small_model() {
  Chip chip = load_chip("isaac168");
  apply_settings(chip, {{"core.count", "4"}, {"crossbar.count", "16"}, {"crossbar.size", "8x16"}});
  return map_model(load_model(PIMCC_SOURCE_DIR "/tests/data/plan.ir"), chip, {.effort = 0});
}

TEST_CASE("evaluate gives the figures of the plan's program, without the weights' values") {
  MappedModel model = small_model();
  Plan plan = model.plan;
  plan.layers[0] = {"conv", {.tile_rows = 8, .block_filters = 4, .splits = 2, .lanes = {1, 2}, .box = {2, 2}}};
  CompileOptions options;
  options.follow(plan);
  const Program program = compile(model.graph, model.chip, options).program;
  const Json expected = timing_to_json(run_timing(program, model.chip), program, model.chip);

  for (const WeightLayer& layer : find_weight_layers(model.graph, model.chip).list) {
    model.graph.nodes[model.graph[layer.nodes[0]].operands[1]].data = nullptr;
  }
  const TimingResult timing = evaluate(model, plan);
  CHECK(timing_to_json(timing, program, model.chip) == expected);
  CHECK_FALSE(timing.critical_path.empty());
  CHECK(evaluate(model, model.plan).latency_ns != timing.latency_ns);
}

TEST_CASE("evaluate refuses a bad plan in the library's words") {
  const MappedModel model = small_model();
  Plan plan = model.plan;
  plan.layers[1].lowering.block_filters = 9;
  CHECK_REFUSAL("layer 'dense': 'block_filters' is 9", evaluate(model, plan));
  plan = model.plan;
  plan.disabled.set(static_cast<size_t>(Optimization::Fusion));
  CHECK_REFUSAL("map the model again", evaluate(model, plan));
}

}  // namespace
}  // namespace pimcc
