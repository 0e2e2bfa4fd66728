#include "tools/studies/sweep/sweep_point.h"
#include "tools/studies/sweep/sweep_folder.h"

#include "ir/base/digest.h"
#include "ir/base/error.h"
#include "ir/base/version.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/graph_text.h"
#include "ir/formats/plan_file.h"
#include "ir/graph/evaluate.h"
#include "ir/program/core_variants.h"
#include "scheduler/bounds/graph_bound.h"
#include "scheduler/map/mapping.h"
#include "sim/energy/merit.h"
#include "sim/timing/timing.h"
#include "tools/driver/compile.h"
#include "tools/driver/planning.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/check/checking.h"
#include "tools/studies/check/reference_model.h"
#include "tools/studies/check/simulation.h"
#include "tools/studies/sweep/sweep_table.h"

namespace pimcc {
namespace {

/// Of the imported graph, so that it covers external data and the options that shaped the import.
std::string digest_of(Graph graph) {
  Digest digest;
  const auto placeholder = std::make_shared<const Tensor>(Tensor::zeros(DType::F32, {}));
  for (Node& node : graph.nodes) {
    if (node.data) digest.add(*std::exchange(node.data, placeholder));  // printing the weights would take far longer
  }
  return digest.add(print_graph(graph)).text();
}

std::string describe(const CompileOptions& options) {
  std::string text = fmt::format("{} {} {} {}", static_cast<int>(options.scheduler), options.dcp_window,
                                 static_cast<int>(options.objective), options.disabled.to_string());
  for (const LayerRule& rule : options.layers)
    text += fmt::format(" layer {} {} {}", rule.pattern, rule.is_exact, rule.settings.text());
  if (options.effort > 0) text += fmt::format(" effort {} {}", options.effort, options.fixes_scheduler());
  for (const auto& [input, output] : options.states) text += fmt::format(" state {}={}", input, output);
  text += kCachePlaceNames[static_cast<size_t>(options.cache)];
  if (options.plan) text += plan_to_json(*options.plan).dump();
  return text;
}

void add_timing(const Sweep& sweep, const Program& program, Objective objective, Json& row) {
  const Chip& chip = *program.chip;
  const TimingResult alone = run_timing(program, chip);
  TimingResult stream = alone;
  if (sweep.interval_samples > 1) {
    stream =
        run_timing(program, chip, {.samples = sweep.interval_samples, .full_pipeline = true, .critical_path = false});
    row.set("interval_ns", stream.interval_ns);
  }
  // A pipeline that one sample has to itself mostly leaks.
  const TimingResult& as_used = objective == Objective::Throughput || program.overlaps_samples() ? stream : alone;
  row.merge(merit_of(stream, program, chip).to_json())
      .set("latency_ns", alone.latency_ns)
      .set("energy_pj", as_used.energy_pj)
      .set("energy_pj_per_input", *merit_of(as_used, program, chip).energy_pj_per_input)
      .set("crossbar_utilisation", as_used.crossbar_utilisation);
  kEnergyColumns.fill(row, as_used.component_pj);
  kAreaColumns.fill(row, alone.area_mm2_by_part);
  // A pipeline's run ends a little after its result is there.
  kCriticalColumns.fill(row, alone.critical_ns, alone.total_ns > 0 ? alone.latency_ns / alone.total_ns : 1);
}

/// The columns that other models have are then those of a step.
void add_generation(const Program& program, const GenerationLengths& lengths, Json& row) {
  const Chip& chip = *program.chip;
  const std::vector sequences(program.sequences, lengths);
  const GenerationTiming timing = time_generation(program, chip, sequences);
  constexpr double kMilliwattsPerWatt = 1e3;
  row.merge(timing.to_json())
      .set("latency_ns", timing.mean_step_ns)
      .set("energy_pj", timing.mean_step_pj)
      .set("power_w", timing.mean_step_pj / timing.mean_step_ns / kMilliwattsPerWatt)
      .set("area_mm2", area_mm2(program, chip))
      .set("chips", chip.chips);
  const TimingResult last = time_last_step(program, chip, sequences);
  kEnergyColumns.fill(row, timing.mean_component_pj, timing.tokens_per_step);
  kAreaColumns.fill(row, last.area_mm2_by_part);
  kCriticalColumns.fill(row, last.critical_ns, timing.mean_step_ns / last.total_ns);
}

CompiledProgram compile_point(const SweepModel& model, const SweepSetting& setting) {
  if (model.refusals.contains(setting.variant)) throw UserError(model.refusals.at(setting.variant));
  const Graph& graph = model.graphs.at(setting.variant);
  if (!setting.generation) return compile(graph, setting.chip, setting.options);
  LanguageModel steps{.step = graph, .sequences = setting.variant.batch.value_or(1)};
  if (model.prefills.contains(setting.variant)) steps.prefill = model.prefills.at(setting.variant);
  std::vector<std::string> notes;
  return compile_language_model(std::move(steps), setting.chip, setting.options, notes);
}

void add_check(const Sweep& sweep, const Graph& graph, const Program& program, const Chip& chip,
               const Reference& reference, Json& row) {
  const std::vector<Tensor> outputs = run_values(program, chip, reference.inputs).outputs;
  const api::SimulationInputs given{reference.inputs, {reference.outputs.begin(), reference.outputs.end()}};
  const api::OutputCheck check =
      api::check_outputs(program, outputs, given, sweep.tolerance, program.has_state() ? nullptr : &graph, true);
  row.set("match", check.match());
  if (!check.match()) row.set("status", "mismatch").set("reason", check.mismatches.back());
  row.set("max_abs_error", check.max_abs_error);
}

void add_accuracy(const DataSet& data, const api::ScoringSettings& scoring, const Program& program, const Chip& chip,
                  Json& row) {
  const AccuracyOptions options = api::accuracy_options(scoring, chip, program.has_layer_devices());
  const Json scores = api::accuracy_to_json(measure_accuracy(program, chip, data, options), program);
  for (const char* key : {"samples", "ideal_accuracy", "device_accuracy", "device_accuracy_spread", "ideal_error",
                          "device_error", "device_error_spread"}) {
    if (const Json* figure = scores.find(key)) row.set(key, *figure);
  }
  row.set("seeds", options.seeds);
}

}  // namespace

Json roster_of(const Sweep& sweep) {
  Digest common;
  common.add(fmt::format("{} {} {} {} {}", version(), sweep.interval_samples, sweep.check, sweep.tolerance.rtol,
                         sweep.tolerance.atol));
  if (sweep.data) {
    common.add(sweep.data->images).add(sweep.data->labels);
    for (const Tensor& input : sweep.data->other_inputs) common.add(input);
    if (const auto& samples = sweep.data->for_calibration) {
      common.add(samples->images);
      for (const Tensor& input : samples->other_inputs) common.add(input);
    }
    if (sweep.data->targets) common.add(*sweep.data->targets);
    if (sweep.scoring.threshold) common.add(fmt::format("threshold {}", *sweep.scoring.threshold));
    common.add(std::array{sweep.scoring.seeds.value_or(0), sweep.scoring.calibration_samples.value_or(0)});
  }
  Json models = Json::object();
  Json points = Json::array();
  for (const SweepModel& model : sweep.models) {
    std::map<ModelVariant, std::string> digests = model.refusals;
    for (const auto& [variant, graph] : model.graphs) digests[variant] = digest_of(graph);
    models.set(model.name, digests.at(model.graphs.begin()->first));
    for (const SweepSetting& setting : sweep.settings) {
      Json values = Json::object().set("model", model.name);
      for (size_t key = 0; key < sweep.keys.size(); ++key) values.set(sweep.keys[key], setting.values[key]);
      Digest id = common;
      id.add(digests[setting.variant])
          .add(chip_to_json(setting.chip).dump())
          .add(describe(setting.options))
          .add(setting.problem);
      if (setting.generation && setting.problem.empty()) {
        const auto [prompt, tokens, prefills] = setting.generation->lengths();
        id.add(fmt::format("{} {} {} {}", prompt, tokens, prefills, setting.variant.batch.value_or(1)));
      }
      points.push(Json::object().set("id", id.text()).set("values", std::move(values)));
    }
  }
  return Json::object().set("keys", sweep.keys).set("models", std::move(models)).set("points", std::move(points));
}

Reference make_reference(const Graph& graph, const StatePorts& states) {
  ReferenceModel model(graph, states);
  Reference reference{model.random_inputs(1), {}};
  reference.outputs = model.run(reference.inputs);
  return reference;
}

std::optional<Json> foresee_point(const SweepModel& model, const SweepSetting& setting) try {
  if (!setting.problem.empty() || model.refusals.contains(setting.variant)) return std::nullopt;
  CompileOptions options = setting.options;
  options.plan.reset();
  const auto graph =
      std::get<Graph>(compile_to_level(model.graphs.at(setting.variant), Level::Graph, setting.chip, options));
  const Chip chip = with_needed_chips(graph, setting.chip);
  if (!chip.has_rewritable_kind() && smallest_footprint(graph, chip).cores > chip.cores) return std::nullopt;
  const ModelBounds bounds = model_bounds(graph, chip, options);
  return Json::object()
      .set(kAreaKey, chip.area_mm2())
      .set("latency_ns", bounds.of(Objective::Latency))
      .set("interval_ns", bounds.of(Objective::Throughput));
} catch (const UserError&) {
  return std::nullopt;
}

Json measure_point(const Sweep& sweep, const SweepModel& model, const SweepSetting& setting,
                   const Reference& reference) {
  Json row = Json::object()
                 .set("status", "ok")
                 .set("chip", setting.chip.name)
                 .set("timing_rules", setting.chip.rules_name())
                 .set("version", version());
  if (!setting.problem.empty()) return row.set("status", "refused").set("reason", setting.problem);
  row.set("area_mm2", setting.chip.area_mm2());
  try {
    const CompiledProgram compiled = compile_point(model, setting);
    const Chip& chip = *compiled.program.chip;
    for (const char* key : {"cores_used", "crossbars_used", "instructions", "peak_local_bytes", "predicted_latency_ns",
                            "lower_bound_ns"}) {
      row.set(key, compiled.report.at(key));
    }
    if (compiled.program.weights_missing) row.set("weights_missing", true);
    if (setting.generation) {
      add_generation(compiled.program, setting.generation->lengths(), row);
    } else {
      add_timing(sweep, compiled.program, setting.options.objective, row);
    }
    if (sweep.check) add_check(sweep, model.graphs.at(setting.variant), compiled.program, chip, reference, row);
    if (sweep.data) add_accuracy(*sweep.data, sweep.scoring, compiled.program, chip, row);
  } catch (const UserError& error) {
    row.set("status", "refused").set("reason", error.what());
  } catch (const InternalError& error) {
    row.set("status", "bug").set("reason", error.what());
  }
  return row;
}

}  // namespace pimcc
