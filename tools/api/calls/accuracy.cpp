#include "tools/api/calls/accuracy.h"

#include <cmath>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "sim/timing/timing.h"
#include "tools/api/calls/compile.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/measurements.h"
#include "tools/driver/program_chip.h"
#include "tools/studies/accuracy/calibrating.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {
namespace {

/// The layers that lose much of the signal, and whose inputs drive mostly empty cells.
std::vector<std::string> sparse_layers(const AccuracyResult& result) {
  constexpr double kNearLowestDb = 10;
  constexpr double kMostlyEmpty = 0.5;
  double lowest = HUGE_VAL;
  for (const LayerNoise& layer : result.scores.layers) lowest = std::min(lowest, layer.signal_to_error_db);
  std::vector<std::string> names;
  for (const LayerNoise& layer : result.scores.layers) {
    if (layer.empty_share >= kMostlyEmpty && layer.signal_to_error_db < lowest + kNearLowestDb)
      names.push_back("'" + result.program->layer_name(layer.layer) + "'");
  }
  return names;
}

/// With the model and enough samples to tell, it is measured again without packing.
void blame_lowering(const AccuracyRequest& request, const std::optional<Graph>& graph, const DataSet& data,
                    const AccuracyOptions& scoring, AccuracyResult& result, Reporter& reporter) {
  constexpr double kNotableLoss = 0.01;
  constexpr int64_t kFewestSamples = 100;
  const pimcc::AccuracyResult& scores = result.scores;
  const std::string layers = join(sparse_layers(result), ", ");
  if (layers.empty() || !(scores.loss() >= kNotableLoss)) return;
  CompileOptions options = request.compiler.options;
  if (!graph || options.plan || !options.uses(Optimization::Packing) || data.size() < kFewestSamples || data.targets) {
    return reporter.note(fmt::format(
        "in {}, most cells that an input drives are empty, and only add error; the lowering may be the cause, as it is "
        "with packing or a grouped convolution",
        layers));
  }
  reporter.begin("measuring without packing");
  options.disable(Optimization::Packing);
  options.export_plan.clear();
  options.schedule_file.clear();
  const Program unpacked = pimcc::compile(*graph, result.chip, options).program;
  result.unpacked_accuracy = measure_accuracy(unpacked, result.chip, data, scoring).device.top1;
  const double gain = *result.unpacked_accuracy - scores.device.top1;
  if (gain < kNotableLoss) return;
  reporter.note(fmt::format(
      "the lowering costs {:.1f} points: packing leaves most cells of {} empty, and they add error. With {}, top-1 is "
      "{}; {} finds the cheapest remedy by layer",
      100 * gain, layers, option_ref("disable", "packing"), format_percent(*result.unpacked_accuracy),
      command_ref("protect")));
}

void note_idle(const AccuracyRequest& request, const AccuracyResult& result, Reporter& reporter) {
  note_idle_settings(given_settings(request),
                     {.call = Call::Accuracy,
                      .chip = &result.chip,
                      .program = result.program.get(),
                      .compiler = &request.compiler.options,
                      .has_device_numerics = request.scoring.numerics == Numerics::Device},
                     reporter);
}

/// The scales that samples have fixed for a compiled program, unless the request asks for others.
std::optional<Calibration> fixed_calibration(const AccuracyRequest& request, const AccuracyResult& result,
                                             Reporter& reporter) {
  if (!request.data.calibrate.empty() || request.scoring.calibration_samples) return std::nullopt;
  std::optional<Calibration> stored = stored_calibration({}, *result.program, result.chip, reporter);
  return stored && stored->is_fixed ? stored : std::nullopt;
}

AccuracyResult score_images(const AccuracyRequest& request, bool is_compiled, Reporter& reporter) {
  AccuracyResult result;
  std::optional<Graph> graph;
  DataSet data;
  if (is_compiled) {
    result.program = std::make_shared<const Program>(read_program(request.model));
    result.chip = chip_for_program(*result.program, request.chip, reporter);
    data = request.data.load(names_of(result.program->inputs));
    check_images(*result.program, data, reporter);
  } else {
    const Chip chip = request.chip.resolve(reporter);
    graph = read_graph(request.model, request.import, reporter);
    require_weights(*graph);
    data = request.data.load(names_of(graph->inputs));
    check_images(*graph, data, reporter);
    CompiledProgram compiled = pimcc::compile(*graph, chip, reporting_options(request.compiler, reporter),
                                              observe_passes(request.compiler, reporter));
    result.program = keep_compiled(std::move(compiled), request.model, request.output, ProgramFormat::Binary).program;
    result.chip = *result.program->chip;
  }
  note_idle(request, result, reporter);
  reporter.begin("measuring");
  AccuracyOptions options = accuracy_options(request.scoring, result.chip, result.program->has_layer_devices());
  options.progress = reporter.progress();
  if (options.device) options.calibration = fixed_calibration(request, result, reporter);
  const bool keeps_calibration = options.calibration.has_value();
  result.scores = measure_accuracy(*result.program, result.chip, data, options);
  if (!options.device) return result;
  const std::string& folder = is_compiled && result.program->chip ? request.model : request.output;
  if (!folder.empty() && !keeps_calibration) store_calibration(folder, result.scores.calibration, reporter);
  blame_lowering(request, graph, data, options, result, reporter);
  return result;
}

std::shared_ptr<const Program> compile_for_text(const AccuracyRequest& request, const std::vector<int64_t>& text,
                                                Reporter& reporter) {
  const LanguageModelOptions options = request.text_settings().model_options(request.import, std::ssize(text));
  const auto check_step = [&](const Graph& step) {
    require_weights(step);
    check_tokens(text, vocabulary_of(step), request.text);
  };
  CompiledProgram compiled =
      compile_generator(request.model, options, request.chip, request.compiler, check_step, reporter);
  fix_scales(compiled.program, request.data.calibrate, reporter);
  return keep_compiled(std::move(compiled), request.model, request.output, ProgramFormat::Binary).program;
}

AccuracyResult score_text(const AccuracyRequest& request, bool is_compiled, Reporter& reporter) {
  if (request.data.given()) fail("give either {} or {}", option_ref("text"), option_ref("images"));
  if (request.scoring.threshold) fail("{} needs {}", option_ref("threshold"), option_ref("images", "FILE"));
  const TokenIds text = request.text_settings().read(request.data.limit);
  AccuracyResult result;
  result.program = is_compiled ? std::make_shared<const Program>(read_program(request.model))
                               : compile_for_text(request, text, reporter);
  result.chip = is_compiled ? chip_for_program(*result.program, request.chip, reporter) : *result.program->chip;
  if (const int64_t context = result.program->context; context > 0 && context < std::ssize(text) - 1)
    reporter.note(
        fmt::format("the text is longer than the context, so the cache is emptied after every {} tokens", context));
  note_idle(request, result, reporter);
  reporter.begin("measuring");
  check_tokens(text, vocabulary_of(*result.program), request.text);
  AccuracyOptions options = accuracy_options(request.scoring, result.chip, result.program->has_layer_devices());
  options.calibration_samples = request.scoring.calibration_samples.value_or(kCalibrationTokens);
  if (options.device) {
    options.calibration = request.data.calibrate.empty()
                              ? fixed_calibration(request, result, reporter)
                              : calibrate_on_file(*result.program, result.chip, request.data.calibrate, reporter);
  }
  result.perplexities = measure_perplexity(*result.program, result.chip, text, options);
  return result;
}

}  // namespace

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener) {
  check_request(request);
  const bool is_compiled = std::filesystem::is_directory(request.model);
  if (is_compiled)
    refuse_compiler_options(request.model, request.named_compiler_options, request.output, request.import,
                            request.compiler.options);
  Reporter reporter(listener);
  request.text_settings().check();
  AccuracyResult result =
      request.text.empty() ? score_images(request, is_compiled, reporter) : score_text(request, is_compiled, reporter);
  const TimingResult timing = run_timing(*result.program, result.chip, {.critical_path = false});
  result.latency_ns = timing.latency_ns;
  result.energy_pj = timing.energy_pj;
  const std::string& folder = is_compiled && result.program->chip ? request.model : request.output;
  if (!folder.empty() && request.scoring.numerics == Numerics::Device)
    store_measurements(folder, measurement("accuracy", result.chip, result.to_json().erase({"layers"})), reporter);
  return reporter.finish(std::move(result));
}

Json AccuracyResult::to_json() const {
  Json json = Json::object().set("latency_ns", latency_ns).set("energy_pj", energy_pj);
  if (!perplexities) {
    json.merge(accuracy_to_json(scores, *program));
    return unpacked_accuracy ? json.set("device_accuracy_without_packing", *unpacked_accuracy) : json;
  }
  json.set("tokens", perplexities->tokens).set("ideal_perplexity", perplexities->ideal);
  if (perplexities->by_seed.empty()) return json;
  return json.set("device_perplexity", perplexities->device).set("device_perplexity_by_seed", perplexities->by_seed);
}

}  // namespace pimcc::api
