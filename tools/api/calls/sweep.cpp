#include "tools/api/calls/sweep.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "passes/quantise/layer_settings.h"
#include "passes/quantise/widths.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/api/sweeps/sweep_grid.h"
#include "tools/driver/model.h"
#include "tools/studies/check/simulation_data.h"
#include "tools/studies/sweep/sweep_folder.h"
#include "tools/studies/sweep/sweep_point.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// The file's stem, or its folder's name for a model.onnx. Never a whole path: shards may see the model elsewhere.
std::string distinct_model_name(const fs::path& file, const std::vector<SweepModel>& earlier) {
  const std::string base = model_name(file);
  std::string name = base;
  for (int copy = 2;
       std::any_of(earlier.begin(), earlier.end(), [&](const SweepModel& model) { return model.name == name; });
       ++copy) {
    name = fmt::format("{} ({})", base, copy);
  }
  return name;
}

void refuse_single_compilation_options(const CompilerSettings& compiler) {
  const CompileOptions& options = compiler.options;
  const bool names_file =
      !options.schedule_file.empty() || !options.export_plan.empty() || !compiler.dump_folder.empty();
  if (!names_file && options.explain.empty() && !compiler.time_passes) return;
  fail("{}, {}, {}, {} and {} concern one compilation; use them with {}", option_ref("export-plan"),
       option_ref("schedule"), option_ref("explain"), option_ref("dump-ir"), option_ref("time-passes"),
       command_ref("compile"));
}

void add_language_model(SweepModel& model, const std::string& file, const SweepSetting& setting,
                        const ImportOptions& import, Reporter& reporter) {
  try {
    std::vector<std::string> notes;
    LanguageModel steps = load_language_model(file, setting.generation->model_options(import), notes);
    for (const std::string& note : notes) reporter.note(note);
    model.graphs[setting.variant] = std::move(steps.step);
    if (steps.prefill) model.prefills[setting.variant] = std::move(*steps.prefill);
  } catch (const UserError& error) {
    model.refusals[setting.variant] = error.what();
  }
}

Sweep prepare(const SweepRequest& request, Reporter& reporter) {
  refuse_single_compilation_options(request.compiler);
  Sweep prepared{.interval_samples = request.samples, .check = request.check, .tolerance = request.tolerance};
  for (const SweepAxis& axis : request.axes) prepared.keys.push_back(axis.key);
  prepared.settings = expand_grid(request, reporter);
  const bool generates = std::ranges::any_of(
      prepared.settings, [](const SweepSetting& setting) { return setting.generation.has_value(); });
  if (generates && (request.check || request.data.given()))
    fail("a sweep only times a generation; leave out {} and {}", option_ref("check"), option_ref("images"));
  prepared.scoring = request.scoring;
  prepared.scoring.numerics = Numerics::Device;
  for (const std::string& file : request.models) {
    SweepModel model{distinct_model_name(file, prepared.models)};
    for (const SweepSetting& setting : prepared.settings) {
      const bool is_loaded = model.graphs.contains(setting.variant) || model.refusals.contains(setting.variant);
      if (is_loaded || !setting.problem.empty()) continue;
      ImportOptions options = request.import;
      options.batch = setting.variant.batch;
      if (setting.generation) {
        add_language_model(model, file, setting, options, reporter);
        continue;
      }
      const Graph& graph = model.graphs[setting.variant] = read_graph(file, options, reporter);
      if (prepared.check || request.data.given()) require_weights(graph);
      if (request.data.given() && !prepared.data) prepared.data = request.data.load(names_of(graph.inputs));
      if (prepared.data) check_images(graph, *prepared.data, reporter);
    }
    if (model.graphs.empty()) throw UserError(model.refusals.begin()->second);
    const Graph& graph = model.graphs.begin()->second;
    const auto overridden = std::ranges::find_if(
        prepared.settings, [&](const SweepSetting& setting) { return count_own_widths(graph, setting.chip) > 0; });
    if (overridden != prepared.settings.end()) note_own_widths(graph, overridden->chip, reporter);
    prepared.models.push_back(std::move(model));
  }
  return prepared;
}

/// A name that some model has only refuses the other models' points.
void refuse_unknown_layers(const Sweep& sweep) {
  Graph all;  // just the layers with weights
  for (const SweepModel& model : sweep.models) {
    const Graph& graph = model.graphs.begin()->second;
    for (Node node : graph.nodes) {
      if (!node.has_weights()) continue;
      all.layers.push_back(graph.layers[node.layer]);
      node.layer = static_cast<int32_t>(all.layers.size() - 1);
      all.nodes.push_back(std::move(node));
    }
  }
  const auto check_name = [&](const std::string& name) {
    if (std::ranges::count(all.layers, name) > 0) return;
    fail("no model has a layer with weights named '{}'{}; {} lists the layers", name, did_you_mean(name, all.layers),
         command_ref("inspect"));
  };
  for (const SweepSetting& setting : sweep.settings) {
    match_layer_rules(setting.options.layers, all);
    for (const LayerRule& rule : setting.options.layers) {
      if (rule.is_exact) check_name(rule.pattern);
    }
  }
}

void note_idle(SweepRequest request, const Sweep& sweep, Reporter& reporter) {
  std::set<std::string> given = given_settings(request);
  OptionTable options;
  add_options(options, request);
  for (const std::string& key : sweep.keys) {
    const Option* option = options.find(key);
    const bool is_shorthand = option != nullptr && option->sweep_key != key;
    given.insert(option == nullptr ? key : is_shorthand ? option->sweep_key : "--" + key);
  }
  std::vector<Situation> points;
  for (const SweepSetting& setting : sweep.settings) {
    if (!setting.problem.empty()) continue;
    points.push_back({.call = Call::Sweep,
                      .chip = &setting.chip,
                      .compiler = &setting.options,
                      .has_device_numerics = sweep.data.has_value(),
                      .checks_outputs = sweep.check,
                      .generates = setting.generation.has_value()});
  }
  note_idle_settings(given, points, reporter);
}

/// From the content of results.json.
SweepResult result_of(const Json& results) {
  SweepResult result;
  for (const Json& key : results.at("keys").items()) result.keys.push_back(key.as_string());
  result.rows = results.at("rows").items();
  result.points = results.at("points").as_int();
  return result;
}

/// Many points have the same to say, so the user hears each note once.
void pass_on_compiler_notes(Sweep& sweep, Reporter& reporter) {
  struct Heard {
    std::mutex mutex;
    std::set<std::string> notes;
  };
  const auto note_once = [&reporter, heard = std::make_shared<Heard>()](const std::string& text) {
    const std::lock_guard lock(heard->mutex);
    if (heard->notes.insert(text).second) reporter.note(text);
  };
  for (SweepSetting& setting : sweep.settings) setting.options.note = note_once;
}

SweepResult measure(const SweepRequest& request, Reporter& reporter) {
  Sweep prepared = prepare(request, reporter);
  pass_on_compiler_notes(prepared, reporter);
  refuse_unknown_layers(prepared);
  note_idle(request, prepared, reporter);
  reporter.begin("sweeping");
  const SweepRun run{.folder = request.output,
                     .shard = (request.shard + request.shards - 1) % request.shards,
                     .shards = request.shards,
                     .memory_bytes = request.memory_bytes,
                     .goal = request.goal,
                     .executor = request.executor,
                     .note = [&](const std::string& text) { reporter.note(text); },
                     .progress = reporter.progress()};
  const SweepOutcome outcome = run_sweep(prepared, run);
  if (outcome.reused > 0)
    reporter.note(fmt::format("{} done already",
                              outcome.reused == 1 ? "1 point was" : counted(outcome.reused, "point") + " were"));
  SweepResult result = result_of(outcome.results);
  result.measured = outcome.measured;
  result.reused = outcome.reused;
  result.findings = outcome.findings;
  for (const SweepModel& model : prepared.models) {
    if (!request.goal.given() || !result.findings.at("best_by_model").at(model.name).is_null()) continue;
    reporter.warn(fmt::format(
        "no point was found that '{}' fits and that meets the requirements; loosen those, or widen the grid or {}",
        model.name, option_ref("budget")));
  }
  return result;
}

SweepResult merge(const SweepRequest& request, Reporter& reporter) {
  note_idle_settings(given_settings(request), {.call = Call::Sweep}, reporter);
  SweepResult result =
      result_of(merge_sweeps(request.models, request.output, [&](const std::string& text) { reporter.note(text); }));
  result.merged = true;
  if (std::ssize(result.rows) < result.points)
    reporter.warn("some points are missing; run their shards, and merge again");
  return result;
}

}  // namespace

SweepResult sweep(const SweepRequest& request, const Listener& listener) {
  check_request(request);
  if (request.models.empty() && request.merge) fail("sweep needs the shards' folders");
  if (request.models.empty()) fail("sweep needs at least one model, or a sweep file with {}", option_ref("file"));
  if (request.output.empty()) fail("sweep needs {}, the folder for its results", option_ref("output", "DIR"));
  request.goal.check();
  if (request.goal.given() && (request.merge || request.shards > 1))
    fail("a search chooses each point from the earlier ones, so it has no shards; leave out {} and {}",
         option_ref("shard"), option_ref("merge"));
  Reporter reporter(listener);
  return reporter.finish(request.merge ? merge(request, reporter) : measure(request, reporter));
}

Json sweep_point(SweepRequest request, const PointOrder& order) {
  if (order.model >= request.models.size() || order.values.size() != request.axes.size())
    fail("the order is for another sweep: its model or keys are not the request's");
  request.models = std::vector{request.models[order.model]};
  for (size_t axis = 0; axis < request.axes.size(); ++axis) request.axes[axis].values = {order.values[axis]};
  Reporter reporter({});
  const Sweep prepared = prepare(request, reporter);
  if (roster_of(prepared).at("points").items().front().at("id").as_string() != order.id)
    fail(
        "this worker reads another model, chip or data than the sweep did, or has another pimcc; give all workers the "
        "same files and package");
  const SweepModel& model = prepared.models.front();
  const SweepSetting& setting = prepared.settings.front();
  const Reference reference =
      prepared.check ? make_reference(model.graphs.at(setting.variant), setting.options.states) : Reference{};
  return measure_point(prepared, model, setting, reference);
}

int64_t SweepResult::count(std::string_view status) const {
  return std::count_if(rows.begin(), rows.end(),
                       [&](const Json& row) { return row.at("status").as_string() == status; });
}

Json SweepResult::to_json() const {
  Json json = sweep_results(keys, points, rows);
  if (!merged) json.set("measured", measured).set("reused", reused);
  return json.merge(findings);
}

}  // namespace pimcc::api
