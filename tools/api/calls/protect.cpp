#include "tools/api/calls/protect.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/layer_file.h"
#include "ir/graph/missing.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {
namespace {

/// One sample in so many is held out, so that data which is sorted by class is split evenly.
constexpr int64_t kHeldOutEvery = 3;
constexpr int64_t kFewestSamples = 2 * kHeldOutEvery;

void check_settings(const ProtectRequest& request) {
  if (request.max_loss >= 1)
    fail("{} is a fraction, so 3 points are 0.03; {} would allow any loss", option_ref("max-loss"), request.max_loss);
  const CompileOptions& options = request.compiler.options;
  if (options.plan || !options.schedule_file.empty() || !options.export_plan.empty() || !options.explain.empty() ||
      std::ranges::any_of(options.layers, &LayerRule::is_exact)) {
    fail("the search changes the mapping, so leave out {}, {}, {}, {}, {} and {}; {} gives it settings to start from",
         option_ref("plan"), option_ref("export-plan"), option_ref("schedule"), option_ref("explain"),
         option_ref("lowering"), option_ref("replicas"), option_ref("layer"));
  }
}

DataSet part_of(const DataSet& data, bool is_held_out) {
  std::vector<int64_t> samples;
  for (int64_t sample = 0; sample < data.size(); ++sample) {
    if ((sample % kHeldOutEvery == kHeldOutEvery - 1) == is_held_out) samples.push_back(sample);
  }
  return data.subset(samples);
}

Json to_json(const Standing& standing) {
  return Json::object()
      .set(standing.has_targets ? "ideal_error" : "ideal_accuracy", standing.ideal)
      .set(standing.has_targets ? "device_error" : "device_accuracy", standing.device)
      .set("loss", standing.loss)
      .set("energy_pj", standing.energy_pj)
      .set("latency_ns", standing.latency_ns)
      .set("crossbars_used", standing.crossbars);
}

}  // namespace

ProtectResult protect(const ProtectRequest& request, const Listener& listener) {
  check_request(request);
  check_settings(request);
  Reporter reporter(listener);
  ProtectResult result{.chip = request.chip.resolve(reporter), .max_loss = request.max_loss};
  const Graph graph = read_graph(request.model, request.import, reporter);
  require_weights(graph);
  const DataSet data = request.data.load(names_of(graph.inputs));
  check_images(graph, data, reporter);
  if (data.size() < kFewestSamples)
    fail("{} samples are too few to search and to judge; give at least {}, and better hundreds", data.size(),
         kFewestSamples);
  std::optional<OutputFile> file;  // a path that cannot be written is refused before the search
  if (!request.output.empty()) file.emplace(request.output);

  note_idle_settings(
      given_settings(request),
      {.call = Call::Protect, .chip = &result.chip, .compiler = &request.compiler.options, .has_device_numerics = true},
      reporter);
  const DataSet searched = part_of(data, false);
  const DataSet held_out = part_of(data, true);
  result.search_samples = searched.size();
  result.held_out_samples = held_out.size();
  ProtectionGoal goal{request.max_loss, accuracy_options(request.scoring, result.chip)};
  goal.scoring.device = true;
  CompileOptions options = request.compiler.options;
  reporter.begin("protecting");
  result.search = search_protection(graph, result.chip, options, searched, goal, reporter);

  reporter.begin("judging the result");
  goal.scoring.threshold = result.search.threshold;
  result.unprotected = measure_standing(graph, result.chip, options, held_out, goal.scoring);
  options.layers = result.search.rules;
  result.outcome = measure_standing(graph, result.chip, options, held_out, goal.scoring);
  try {
    options.layers = {{"*", digital_settings(result.chip)}};
    result.all_digital =
        measure_standing(graph, result.chip, options, held_out, {.threshold = result.search.threshold});
  } catch (const UserError& error) {
    reporter.note(fmt::format("there is no all-digital program to compare with: {}", error.what()));
  }
  if (!result.holds()) {
    reporter.warn(fmt::format(
        "on the {} held-out samples the loss is {}, above the limit; give more samples or {}, or a lower limit",
        held_out.size(), format_percent(result.outcome.loss), option_ref("seeds")));
  }
  if (file) {
    file->write(layer_rules_to_json(result.search.rules).pretty());
    file->commit();
  }
  return reporter.finish(std::move(result));
}

Json ProtectResult::to_json() const {
  Json steps = Json::array();
  for (const ProtectionStep& step : search.steps)
    steps.push(Json::object().set("layer", step.layer).set("change", step.change).merge(api::to_json(step.after)));
  return api::to_json(outcome)
      .set("max_loss", max_loss)
      .set("holds", holds())
      .set("search_samples", search_samples)
      .set("held_out_samples", held_out_samples)
      .set("unprotected", api::to_json(unprotected))
      .set("all_digital", all_digital ? api::to_json(*all_digital) : Json())
      .set("layers", layer_rules_to_json(search.rules).at("layers"))
      .set("start", api::to_json(search.start))
      .set("steps", std::move(steps))
      .set("trials", search.trials);
}

}  // namespace pimcc::api
