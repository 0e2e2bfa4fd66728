#include "tools/api/calls/generate.h"

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/npy.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "ir/program/core_variants.h"
#include "sim/energy/layer_kinds.h"
#include "sim/values/array_model.h"
#include "tools/api/calls/compile.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/measurements.h"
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
  if (request.no_stop && !request.stop_tokens.empty())
    fail("give either {} or {}", option_ref("stop-token"), option_ref("no-stop"));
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

std::vector<TokenIds> prompts_of(const GenerateRequest& request) {
  if (!request.prompts.empty()) return request.prompts;
  if (!request.prompt.empty()) return {request.prompt};
  return request.prompt_file.empty() ? std::vector<TokenIds>{} : read_prompts(request.prompt_file);
}

/// Several prompts are the batch. For its time alone, one prompt stands for a batch of any size.
int64_t count_sequences(const GenerateRequest& request, int64_t prompts) {
  const std::optional<int64_t>& batch = request.import.batch;
  if (!batch) return std::max<int64_t>(prompts, 1);
  if (*batch == prompts || (request.timing_only && prompts <= 1)) return *batch;
  fail("{} does not suit {}; give {} a .npz file with an array for each sequence, and leave out {}",
       option_ref("batch", *batch), prompts == 1 ? "one prompt" : fmt::format("{} prompts", prompts),
       option_ref("prompt"), option_ref("batch"));
}

/// The tokens of one generation.
class Generator {
 public:
  Generator(const GenerateRequest& request, const std::vector<TokenIds>& prompts, GenerateResult& result,
            Reporter& reporter)
      : prompts_(prompts), result_(result), reporter_(reporter), conversation_(*result.program, result.chip) {
    if (!request.no_stop) stops_ = request.stop_tokens.empty() ? result.program->stop_tokens : request.stop_tokens;
    check_tokens(request.stop_tokens, vocabulary_of(*result.program), option_ref("stop-token"));
    for (const TokenIds& prompt : prompts) check_prompt_length(*result.program, std::ssize(prompt));
  }

  void run(Numerics numerics, const std::optional<Calibration>& asked) {
    reporter_.begin("generating");
    result_.numerics = giving_results(numerics);
    continue_prompts();
    if (numerics == Numerics::Ideal) return;
    std::unique_ptr<ArrayModel> device;
    try {
      device = compare_on_chip(asked);
    } catch (const UserError& error) {
      if (numerics == Numerics::Device) throw;
      reporter_.warn(fmt::format("in the chip's arithmetic the program fails: {}", error.what()));
    }
    if (numerics == Numerics::Both) return;
    conversation_.restart(device.get());
    continue_prompts();
  }

 private:
  void continue_prompts() {
    const std::function<void(double)> progress = reporter_.progress();
    const int64_t wanted = result_.lengths.tokens;
    std::vector<TokenIds>& made = result_.all_tokens = std::vector<TokenIds>(prompts_.size());
    std::vector<TokenScores> last(prompts_.size());
    std::vector<TokenIds> next = prompts_;
    for (int64_t step = 1; !std::ranges::all_of(next, &TokenIds::empty); ++step) {
      std::vector<TokenScores> logits = conversation_.feed(next);
      for (size_t sequence = 0; sequence < next.size(); ++sequence) {
        if (next[sequence].empty()) continue;
        last[sequence] = std::move(logits[sequence]);
        const int64_t token = made[sequence].emplace_back(best_token(last[sequence]));
        next[sequence] = step == wanted || std::ranges::count(stops_, token) > 0 ? TokenIds{} : TokenIds{token};
      }
      progress(real(step) / real(wanted));
    }
    result_.tokens = made.front();
    result_.last_logits.clear();
    for (size_t sequence = 0; sequence < made.size(); ++sequence) {
      result_.last_logits.insert(result_.last_logits.end(), last[sequence].begin(), last[sequence].end());
      result_.sequences[sequence].tokens = std::ssize(made[sequence]);
    }
  }

  /// The share of the result's tokens that those arrays pick after the prompt and the tokens before.
  double agreement_of(ArrayModel& arrays) {
    conversation_.restart(&arrays);
    int64_t agreed = 0;
    int64_t asked = 0;
    std::vector<TokenIds> next = prompts_;
    for (size_t at = 0; !std::ranges::all_of(next, &TokenIds::empty); ++at) {
      const std::vector<TokenScores> logits = conversation_.feed(next);
      for (size_t sequence = 0; sequence < next.size(); ++sequence) {
        if (next[sequence].empty()) continue;
        const TokenIds& tokens = result_.all_tokens[sequence];
        ++asked;
        agreed += best_token(logits[sequence]) == tokens[at] ? 1 : 0;
        next[sequence] = at + 1 < tokens.size() ? TokenIds{tokens[at]} : TokenIds{};
      }
    }
    return real(agreed) / real(asked);
  }

  /// The result has the ideal tokens.
  std::unique_ptr<ArrayModel> compare_on_chip(const std::optional<Calibration>& asked) {
    constexpr double kUselessAgreement = 0.5;
    const Program& program = *result_.program;
    const Chip& chip = result_.chip;
    reporter_.begin("generating in the chip's arithmetic");
    std::vector<TokenIds> texts = prompts_;
    for (size_t sequence = 0; sequence < texts.size(); ++sequence) {
      const TokenIds& tokens = result_.all_tokens[sequence];
      texts[sequence].insert(texts[sequence].end(), tokens.begin(), tokens.end() - 1);
    }
    const auto on_own_text = [&] { return conversation_.calibrate(texts); };
    std::unique_ptr<ArrayModel> device = make_device_arrays(
        program, chip,
        asked ? *asked
              : stored_or_own({}, program, chip, "the prompt and its ideal continuation", on_own_text, reporter_));
    const double agreement = agreement_of(*device);
    result_.chip_agreement = agreement;
    result_.saturated = device->saturated();
    if (agreement < kUselessAgreement) {
      warn_of_useless_arithmetic(
          program, chip, *device, [&](ArrayModel& arrays) { agreement_of(arrays); },
          fmt::format("it picks only {} of the tokens", format_percent(agreement)), reporter_);
    }
    return device;
  }

  const std::vector<TokenIds>& prompts_;
  GenerateResult& result_;
  Reporter& reporter_;
  Conversation conversation_;
  TokenIds stops_;
};

}  // namespace

GenerateResult generate(const GenerateRequest& request, const Listener& listener) {
  check_request(request);
  const std::vector<TokenIds> prompts = prompts_of(request);
  const bool reads_prompts = request.prompt.empty() && request.prompts.empty();
  const auto check_prompts = [&](int64_t vocabulary) {
    for (const TokenIds& prompt : prompts)
      check_tokens(prompt, vocabulary, reads_prompts ? request.prompt_file : "the prompt");
  };
  check_settings(request, !prompts.empty());
  GenerationSettings settings = request.generation;
  if (!prompts.empty()) settings.prompt_length = std::ssize(std::ranges::max(prompts, {}, &TokenIds::size));

  Reporter reporter(listener);
  GenerateResult result;
  std::optional<Calibration> asked;  // for a program that is compiled already
  if (request.program || std::filesystem::is_directory(request.model)) {
    refuse_compiler_options(request.model, request.named_compiler_options, request.output, request.import,
                            request.compiler.options);
    result.program = request.program ? request.program : std::make_shared<const Program>(read_program(request.model));
    check_prompts(vocabulary_of(*result.program));
    if (std::ssize(prompts) > result.program->sequences) {
      fail("the program was compiled for a batch of {}, and there are {} prompts; give the model instead",
           result.program->sequences, prompts.size());
    }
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
      check_prompts(vocabulary_of(step));
    };
    ImportOptions import = request.import;
    import.batch = count_sequences(request, std::ssize(prompts));
    CompiledProgram compiled = compile_generator(request.model, settings.model_options(import), request.chip,
                                                 request.compiler, check_step, reporter);
    fix_scales(compiled.program, request.calibrate, reporter);
    result.program = keep_compiled(std::move(compiled), request.model, request.output, request.format).program;
    result.chip = *result.program->chip;
  }
  result.lengths = settings.lengths();
  const bool fills_batch = request.timing_only && prompts.size() <= 1;
  result.sequences.assign(fills_batch ? result.program->sequences : prompts.size(), result.lengths);
  for (size_t sequence = 0; sequence < prompts.size(); ++sequence)
    result.sequences[sequence].prompt = std::ssize(prompts[sequence]);
  note_idle_settings(given_settings(request),
                     {.call = Call::Generate,
                      .chip = &result.chip,
                      .program = result.program.get(),
                      .compiler = &request.compiler.options,
                      .has_device_numerics = !request.timing_only && request.numerics != Numerics::Ideal},
                     reporter);

  if (!request.timing_only) Generator(request, prompts, result, reporter).run(request.numerics, asked);
  if (const std::filesystem::path folder = request.output_dir; !folder.empty()) {
    write_npy(folder / "tokens.npy", result.tokens_array());
    write_npy(folder / "last_logits.npy", result.logits_array());
  }
  if (!request.no_timing) {
    reporter.begin("timing");
    result.timing = time_generation(*result.program, result.chip, result.sequences, reporter.progress());
    if (request.breakdown) result.last_step = time_last_step(*result.program, result.chip, result.sequences);
  }
  if (result.chip_agreement && !request.output.empty()) {
    const Json figures = Json::object().set("chip_agreement", *result.chip_agreement);
    store_measurements(request.output, measurement("generate", result.chip, figures), reporter);
  }
  return reporter.finish(std::move(result));
}

Tensor GenerateResult::tokens_array() const {
  const size_t longest = std::ranges::max(all_tokens, {}, &TokenIds::size).size();
  Tensor array{DType::I64, {static_cast<int64_t>(longest)}};
  if (all_tokens.size() > 1) array.shape.insert(array.shape.begin(), std::ssize(all_tokens));
  for (TokenIds row : all_tokens) {
    row.resize(longest, -1);
    array.ints.insert(array.ints.end(), row.begin(), row.end());
  }
  return array;
}

Tensor GenerateResult::logits_array() const {
  const int64_t rows = std::ssize(all_tokens);
  const int64_t vocabulary = std::ssize(last_logits) / rows;
  return {DType::F32, rows > 1 ? Shape{rows, vocabulary} : Shape{vocabulary}, last_logits};
}

Json GenerateResult::to_json() const {
  Json json = Json::object();
  Json lists = Json::array();
  for (const TokenIds& own : all_tokens) lists.push(own);
  if (numerics)
    json.set("tokens", all_tokens.size() > 1 ? lists : Json(tokens))
        .set("numerics", numerics == Numerics::Device ? "device" : "ideal");
  if (chip_agreement) json.set("chip_agreement", *chip_agreement).set("saturated_values", saturated);
  if (timing) {
    Json components = Json::object();
    for (size_t i = 0; i < kComponentNames.size(); ++i)
      components.set(kComponentNames[i], timing->mean_component_pj[i]);
    json.merge(timing->to_json()).set("energy_by_component_pj", components).set("token_ns", timing->token_ns);
  }
  if (last_step) {
    const Json step = timing_to_json(*last_step, *program, chip);
    json.set("by_kind", totals_to_json(totals_by_kind(*last_step, *program)));
    for (const char* key : {"critical_by_cause_ns", "layers"}) json.set(key, step.at(key));
  }
  if (program->weights_missing) json.set("weights_missing", true);
  return json.set("prompt_length", lengths.prompt)
      .set("context", program->context)
      .set("prefill_tokens", program->prefill ? program->prefill->tokens_per_run : 1)
      .set("local_cache_bytes", program->local_state_bytes())
      .set("shared_cache_bytes", program->shared_state_bytes())
      .set("spilled_cache_bytes", program->global_state.bytes - program->shared_state_bytes())
      .set("chips", chip.chips)
      .set("area_mm2", area_mm2(*program, chip))
      .set("cores_used", program->cores_used())
      .set("crossbars_used", program->crossbars_used())
      .set("instructions", program->instruction_count())
      .set("timing_rules", chip.rules_name());
}

}  // namespace pimcc::api
