#include "tools/api/calls/generate.h"

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/npy.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "ir/program/core_variants.h"
#include "sim/values/array_model.h"
#include "tools/api/calls/compile.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/program_chip.h"
#include "tools/studies/accuracy/calibrating.h"
#include "tools/studies/check/chip_arithmetic.h"

namespace pimcc::api {
namespace {

void check_settings(const GenerateRequest& request, bool has_prompt) {
  const GenerationSettings& generation = request.generation;
  const bool wants_values = request.no_timing || !request.output_dir.empty() || request.numerics == Numerics::Device;
  if (request.timing_only && wants_values)
    fail("{}, {} and {} need values; leave out {}", option_ref("no-timing"), option_ref("output-dir"),
         option_ref("numerics", "device"), option_ref("timing-only"));
  if (!request.timing_only && (generation.prompt_length || generation.no_prefill))
    fail("{} and {} give no values; add {}", option_ref("prompt-length"), option_ref("no-prefill"),
         option_ref("timing-only"));
  if (!request.timing_only && !has_prompt)
    fail("a generation needs {}, with token ids; or, for its time alone, {} and {}", option_ref("prompt", "FILE"),
         option_ref("timing-only"), option_ref("prompt-length", "N"));
  if (has_prompt && generation.prompt_length)
    fail("give either {} or {}", option_ref("prompt"), option_ref("prompt-length"));
}

void check_prompt_length(const Program& program, int64_t length) {
  const std::optional<PromptRange>& range = program.prompts;
  if (!range || (length >= range->shortest && length <= range->longest)) return;
  const std::string lengths =
      range->shortest == range->longest ? std::to_string(range->longest) : fmt::format("at most {}", range->longest);
  fail(
      "the program would give wrong tokens after a prompt of {}: {}; give a prompt of {}, or, if the program is a kept "
      "one, the model instead",
      length, range->cause, lengths);
}

void continue_prompt(Conversation& conversation, std::span<const int64_t> prompt, GenerateResult& result,
                     Reporter& reporter) {
  const std::function<void(double)> progress = reporter.progress();
  result.tokens.clear();
  while (std::ssize(result.tokens) < result.lengths.tokens) {
    result.last_logits = conversation.feed(result.tokens.empty() ? prompt : std::span(result.tokens).last(1));
    result.tokens.push_back(best_token(result.last_logits));
    progress(real(std::ssize(result.tokens)) / real(result.lengths.tokens));
  }
}

/// The share of `tokens` that the conversation picks after the prompt and the tokens before.
double agreement_with(Conversation& conversation, std::span<const int64_t> prompt, std::span<const int64_t> tokens) {
  int64_t agreed = 0;
  for (size_t at = 0; at < tokens.size(); ++at)
    agreed += best_token(conversation.feed(at == 0 ? prompt : tokens.subspan(at - 1, 1))) == tokens[at] ? 1 : 0;
  return real(agreed) / real(std::ssize(tokens));
}

/// `result` has the ideal tokens.
std::unique_ptr<ArrayModel> compare_on_chip(const std::optional<Calibration>& asked, Conversation& conversation,
                                            const std::vector<int64_t>& prompt, GenerateResult& result,
                                            Reporter& reporter) {
  constexpr double kUselessAgreement = 0.5;
  const Program& program = *result.program;
  reporter.begin("generating in the chip's arithmetic");
  std::vector<int64_t> text = prompt;
  text.insert(text.end(), result.tokens.begin(), result.tokens.end() - 1);
  const auto on_own_text = [&] { return conversation.calibrate(text); };
  std::unique_ptr<ArrayModel> device = make_device_arrays(
      program, result.chip,
      asked ? *asked
            : stored_or_own({}, program, result.chip, "the prompt and its ideal continuation", on_own_text, reporter));
  const auto follow = [&](ArrayModel& arrays) {
    conversation.restart(&arrays);
    return agreement_with(conversation, prompt, result.tokens);
  };
  const double agreement = follow(*device);
  result.chip_agreement = agreement;
  result.saturated = device->saturated();
  if (agreement < kUselessAgreement) {
    warn_of_useless_arithmetic(program, result.chip, *device, follow,
                               fmt::format("it picks only {} of the tokens", format_percent(agreement)), reporter);
  }
  return device;
}

void compute_tokens(Numerics numerics, const std::optional<Calibration>& asked, const std::vector<int64_t>& prompt,
                    GenerateResult& result, Reporter& reporter) {
  check_prompt_length(*result.program, std::ssize(prompt));
  Conversation conversation(*result.program, result.chip);
  reporter.begin("generating");
  result.numerics = giving_results(numerics);
  continue_prompt(conversation, prompt, result, reporter);
  if (numerics == Numerics::Ideal) return;
  std::unique_ptr<ArrayModel> device;
  try {
    device = compare_on_chip(asked, conversation, prompt, result, reporter);
  } catch (const UserError& error) {
    if (numerics == Numerics::Device) throw;
    reporter.warn(fmt::format("in the chip's arithmetic the program fails: {}", error.what()));
  }
  if (numerics == Numerics::Both) return;
  conversation.restart(device.get());
  continue_prompt(conversation, prompt, result, reporter);
}

}  // namespace

GenerateResult generate(const GenerateRequest& request, const Listener& listener) {
  check_request(request);
  const bool reads_prompt = request.prompt.empty() && !request.prompt_file.empty();
  const std::vector<int64_t> prompt = reads_prompt ? read_tokens(request.prompt_file) : request.prompt;
  const std::string prompt_name = reads_prompt ? request.prompt_file : "the prompt";
  check_settings(request, !prompt.empty());
  GenerationSettings settings = request.generation;
  if (!prompt.empty()) settings.prompt_length = std::ssize(prompt);

  Reporter reporter(listener);
  GenerateResult result;
  std::optional<Calibration> asked;  // for a program that is compiled already
  if (request.program || std::filesystem::is_directory(request.model)) {
    refuse_compiler_options(request.model, request.named_compiler_options, request.output, request.import,
                            request.compiler.options);
    result.program = request.program ? request.program : std::make_shared<const Program>(read_program(request.model));
    check_tokens(prompt, vocabulary_of(*result.program), prompt_name);
    result.chip = chip_for_program(*result.program, request.chip, reporter);
    if (settings.context > result.program->context) {
      fail("the program was compiled for a context of {}; give the model instead, or leave out {}",
           result.program->context, option_ref("context"));
    }
    settings.context = settings.context.value_or(result.program->context);
    if (!request.calibrate.empty())
      asked = calibrate_on_file(*result.program, result.chip, request.calibrate, reporter);
  } else {
    const auto check_step = [&](const Graph& step) {
      if (!request.timing_only) require_weights(step);
      check_tokens(prompt, vocabulary_of(step), prompt_name);
    };
    CompiledProgram compiled = compile_generator(request.model, settings.model_options(request.import), request.chip,
                                                 request.compiler, check_step, reporter);
    fix_scales(compiled.program, request.calibrate, reporter);
    result.program = keep_compiled(std::move(compiled), request.output, request.format).program;
    result.chip = *result.program->chip;
  }
  result.lengths = settings.lengths();
  note_idle_settings(given_settings(request),
                     {.call = Call::Generate,
                      .chip = &result.chip,
                      .program = result.program.get(),
                      .compiler = &request.compiler.options,
                      .has_device_numerics = !request.timing_only && request.numerics != Numerics::Ideal},
                     reporter);

  if (!request.timing_only) compute_tokens(request.numerics, asked, prompt, result, reporter);
  if (const std::filesystem::path folder = request.output_dir; !folder.empty()) {
    write_npy(folder / "tokens.npy", {DType::I64, {std::ssize(result.tokens)}, {}, result.tokens});
    write_npy(folder / "last_logits.npy", {DType::F32, {std::ssize(result.last_logits)}, result.last_logits});
  }
  if (!request.no_timing) {
    reporter.begin("timing");
    result.timing = time_generation(*result.program, result.chip, result.lengths, reporter.progress());
  }
  return reporter.finish(std::move(result));
}

int64_t GenerateResult::local_cache_bytes() const {
  int64_t bytes = 0;
  for (const CoreProgram& core : program->cores) bytes += core.state_bytes;
  return bytes;
}

Json GenerateResult::to_json() const {
  Json json = Json::object();
  if (numerics) json.set("tokens", tokens).set("numerics", numerics == Numerics::Device ? "device" : "ideal");
  if (chip_agreement) json.set("chip_agreement", *chip_agreement).set("saturated_values", saturated);
  if (timing) {
    Json components = Json::object();
    for (size_t i = 0; i < kComponentNames.size(); ++i)
      components.set(kComponentNames[i], timing->mean_component_pj[i]);
    json.merge(timing->to_json()).set("energy_by_component_pj", components).set("token_ns", timing->token_ns);
  }
  if (program->weights_missing) json.set("weights_missing", true);
  return json.set("prompt_length", lengths.prompt)
      .set("context", program->context)
      .set("prefill_tokens", program->prefill ? program->prefill->tokens_per_run : 1)
      .set("local_cache_bytes", local_cache_bytes())
      .set("spilled_cache_bytes", program->global_state.bytes)
      .set("chips", chip.chips)
      .set("area_mm2", area_mm2(*program, chip))
      .set("cores_used", program->cores_used())
      .set("crossbars_used", program->crossbars_used())
      .set("instructions", program->instruction_count())
      .set("timing_rules", chip.rules_name());
}

}  // namespace pimcc::api
