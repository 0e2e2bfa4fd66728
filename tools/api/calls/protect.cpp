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

void check_settings(const ProtectRequest& request) {
  if (request.max_loss >= 1)
    fail("{} is a fraction, so 3 points are 0.03; {} would allow any loss", option_ref("max-loss"), request.max_loss);
  request.text_settings().check();
  const CompileOptions& options = request.compiler.options;
  if (options.plan || !options.schedule_file.empty() || !options.export_plan.empty() || !options.explain.empty() ||
      std::ranges::any_of(options.layers, &LayerRule::is_exact)) {
    fail("the search changes the mapping, so leave out {}, {}, {}, {}, {} and {}; {} gives it settings to start from",
         option_ref("plan"), option_ref("export-plan"), option_ref("schedule"), option_ref("explain"),
         option_ref("lowering"), option_ref("replicas"), option_ref("layer"));
  }
}

struct Subject {
  Graph graph;
  Yardsticks data;
};

Subject with_samples(const ProtectRequest& request, Reporter& reporter) {
  Graph graph = read_graph(request.model, request.import, reporter);
  require_weights(graph);
  const DataSet data = request.data.load(names_of(graph.inputs));
  check_images(graph, data, reporter);
  return {std::move(graph), split_samples(data)};
}

Subject with_text(const ProtectRequest& request, Reporter& reporter) {
  if (request.data.given()) fail("give either {} or {}", option_ref("text"), option_ref("images"));
  if (request.scoring.threshold) fail("{} needs {}", option_ref("threshold"), option_ref("images", "FILE"));
  const TokenIds text = request.text_settings().read(request.data.limit);
  const TokenIds others = request.data.calibrate.empty() ? TokenIds{} : read_tokens(request.data.calibrate);
  Yardsticks data = split_text(text, others);
  std::vector<std::string> notes;
  Graph step =
      load_language_model(request.model, request.text_settings().model_options(request.import, data[0]->size()), notes)
          .step;
  for (const std::string& note : notes) reporter.note(note);
  require_weights(step);
  check_tokens(text, vocabulary_of(step), request.text);
  check_tokens(others, vocabulary_of(step), request.data.calibrate);
  return {std::move(step), std::move(data)};
}

Json to_json(const Standing& standing) {
  constexpr std::array kFigureNames = {"accuracy", "error", "perplexity"};
  const std::string figure = kFigureNames.at(static_cast<size_t>(standing.figure));
  return Json::object()
      .set("ideal_" + figure, standing.ideal)
      .set("device_" + figure, standing.device)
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
  const bool has_text = !request.text.empty();
  const auto [graph, data] = has_text ? with_text(request, reporter) : with_samples(request, reporter);
  std::optional<OutputFile> file;  // a path that cannot be written is refused before the search
  if (!request.output.empty()) file.emplace(request.output);

  note_idle_settings(
      given_settings(request),
      {.call = Call::Protect, .chip = &result.chip, .compiler = &request.compiler.options, .has_device_numerics = true},
      reporter);
  const Yardstick& searched = *data[0];
  const Yardstick& held_out = *data[1];
  result.search_samples = searched.size();
  result.held_out_samples = held_out.size();
  ProtectionGoal goal{request.max_loss,
                      accuracy_options(request.scoring, result.chip, sets_devices(request.compiler.options.layers))};
  goal.scoring.device = true;
  if (has_text) goal.scoring.calibration_samples = request.scoring.calibration_samples.value_or(kCalibrationTokens);
  CompileOptions options = request.compiler.options;
  reporter.begin("protecting");
  result.search = search_protection(graph, result.chip, options, searched, goal, reporter);

  reporter.begin("judging the result");
  goal.scoring.threshold = result.search.start.threshold;
  result.unprotected = measure_standing(graph, result.chip, options, held_out, goal.scoring);
  options.layers = result.search.rules;
  result.outcome = measure_standing(graph, result.chip, options, held_out, goal.scoring);
  try {
    options.layers = {{"*", digital_settings(result.chip)}};
    result.all_digital = measure_standing(graph, result.chip, options, held_out, {.threshold = goal.scoring.threshold});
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
