#include "tools/api/calls/accuracy.h"

#include <numeric>

#include "ir/graph/missing.h"
#include "ir/support/error.h"
#include "ir/support/limits.h"
#include "ir/support/parallel.h"
#include "ir/support/text.h"
#include "ir/support/wording.h"
#include "sim/values/array_model.h"
#include "tools/api/calibration_store.h"
#include "tools/api/calls/compile.h"
#include "tools/api/option_table.h"
#include "tools/api/program_chip.h"

namespace pimcc::api {
namespace {

std::shared_ptr<const Program> compile_for_data(const AccuracyRequest& request, const DataSet& data,
                                                Reporter& reporter) {
  const Chip chip = request.chip.resolve(reporter);
  Graph graph = read_graph(request.model, request.import, reporter);
  require_weights(graph);
  check_images(graph, data, reporter);
  const PassObserver observer = observe_passes(request.compiler, reporter);
  CompiledProgram compiled =
      pimcc::compile(std::move(graph), chip, reporting_options(request.compiler, reporter), observer);
  return keep_compiled(std::move(compiled), request.output, ProgramFormat::Binary).program;
}

constexpr int64_t kCalibrationTokens = 128;

std::shared_ptr<const Program> compile_for_text(const AccuracyRequest& request, const std::vector<int64_t>& text,
                                                Reporter& reporter) {
  const int64_t whole = std::min(std::ssize(text) - 1, limits::kContext);
  const LanguageModelOptions options{request.import, request.roles, request.context.value_or(whole),
                                     request.context.value_or(1)};
  const auto check_step = [&](const Graph& step) {
    require_weights(step);
    check_tokens(text, vocabulary_of(step), request.text);
  };
  CompiledProgram compiled =
      compile_generator(request.model, options, request.chip, request.compiler, check_step, reporter);
  return keep_compiled(std::move(compiled), request.output, ProgramFormat::Binary).program;
}

Perplexities measure_perplexity(const AccuracyRequest& request, std::span<const int64_t> text, const Program& program,
                                const Chip& chip) {
  check_tokens(text, vocabulary_of(program), request.text);
  Perplexities result{std::ssize(text), perplexity(program, chip, text, nullptr)};
  const AccuracyOptions options = accuracy_options(request.scoring, chip);
  if (!options.device) return result;
  const int64_t known = std::min(request.scoring.calibration_samples.value_or(kCalibrationTokens), std::ssize(text));
  const Calibration calibration = Conversation(program, chip).calibrate(text.first(known));
  result.by_seed.resize(options.seeds);
  parallel_for(options.seeds, [&](int64_t seed) {
    Chip seeded = chip;
    seeded.device.seed += seed;
    result.by_seed[seed] = perplexity(program, chip, text, make_device_arrays(program, seeded, calibration).get());
  });
  result.device =
      std::accumulate(result.by_seed.begin(), result.by_seed.end(), 0.0) / static_cast<double>(options.seeds);
  return result;
}

AccuracyResult score_text(const AccuracyRequest& request, bool is_compiled, Reporter& reporter) {
  if (request.data.given()) fail("give either {} or {}", option_ref("text"), option_ref("images"));
  std::vector<int64_t> text = read_tokens(request.text);
  text.resize(std::min(std::ssize(text), request.data.limit));
  if (text.size() < 2) fail("{}: a perplexity needs at least two tokens", request.text);
  AccuracyResult result;
  result.program = is_compiled ? std::make_shared<const Program>(read_program(request.model))
                               : compile_for_text(request, text, reporter);
  result.chip = is_compiled ? chip_for_program(*result.program, request.chip, reporter) : *result.program->chip;
  if (const int64_t context = result.program->context; context > 0 && context < std::ssize(text) - 1)
    reporter.note(
        fmt::format("the text is longer than the context, so the cache is emptied after every {} tokens", context));
  reporter.begin("measuring");
  result.perplexities = measure_perplexity(request, text, *result.program, result.chip);
  return result;
}

}  // namespace

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener) {
  check_ranges(request);
  const bool is_compiled = std::filesystem::is_directory(request.model);
  if (is_compiled)
    refuse_compiler_options(request.model, request.named_compiler_options, request.output, request.import,
                            request.compiler.options);
  if (!request.output.empty()) check_program_folder(request.output);
  Reporter reporter(listener);
  if (!request.text.empty()) return reporter.finish(score_text(request, is_compiled, reporter));
  if (request.context || !request.roles.empty())
    fail("{} and {} need {}", option_ref("context"), option_ref("role"), option_ref("text", "FILE"));
  const DataSet data = request.data.load();
  reporter.begin("measuring");
  AccuracyResult result;
  result.program = is_compiled ? std::make_shared<const Program>(read_program(request.model))
                               : compile_for_data(request, data, reporter);
  const Program& program = *result.program;
  result.chip = is_compiled ? chip_for_program(program, request.chip, reporter) : *program.chip;

  AccuracyOptions options = accuracy_options(request.scoring, result.chip);
  if (is_compiled) check_images(program, data, reporter);
  options.progress = reporter.progress();
  result.scores = measure_accuracy(program, result.chip, data, options);
  const std::string& folder = is_compiled && program.chip ? request.model : request.output;
  if (options.device && !folder.empty()) store_calibration(folder, result.scores.calibration, reporter);
  return reporter.finish(std::move(result));
}

Json AccuracyResult::to_json() const {
  if (!perplexities) return accuracy_to_json(scores, *program);
  Json json = Json::object().set("tokens", perplexities->tokens).set("ideal_perplexity", perplexities->ideal);
  if (perplexities->by_seed.empty()) return json;
  return json.set("device_perplexity", perplexities->device).set("device_perplexity_by_seed", perplexities->by_seed);
}

}  // namespace pimcc::api
