#include "tools/driver/language_model.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "frontend/decoder/decoder.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/npz.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/plan_file.h"
#include "ir/graph/macs.h"
#include "ir/graph/verify.h"
#include "passes/graph/batch_sequences.h"
#include "passes/graph/keep_cache.h"
#include "scheduler/cost/guesses.h"
#include "scheduler/map/mapping.h"
#include "scheduler/place/state_blocks.h"
#include "tools/driver/planning.h"
#include "tools/driver/prefill.h"

namespace pimcc {
namespace {

/// For each sequence: its logits, and what may be spilled.
constexpr int64_t kValuesInGlobalMemory = 4;

CacheStep cache_step(const DecoderPorts& ports, const DecoderStep& step) {
  return {ports.caches(), ports.logits(), step.position, step.tokens, step.context};
}

/// As many as keep its program affordable, in runs of equal length.
int64_t prefill_tokens(const Graph& step, int64_t prompt, int64_t sequences) {
  const int64_t affordable =
      std::clamp<int64_t>(guess::kPrefillMacs / (total_macs(count_macs(step)) + 1), 2, guess::kPrefillTokens) /
      sequences;
  return prompt < 2 || affordable < 2 ? 0 : ceil_div(prompt, ceil_div(prompt, affordable));
}

/// The graphs of one decoder for one context.
class StepLoader {
 public:
  StepLoader(Decoder& decoder, int64_t context) : decoder_(decoder), context_(context) {
    Graph last = decoder.set_context(context);
    sights_ = keep_cache(last, cache_step(decoder.ports(), {context - 1, 1, context}));
    if (std::ranges::count(last.nodes, Prim::Attention, &Node::prim) == 0)
      fail("the logits do not depend on a cache, so the model cannot generate");
  }

  LanguageModel load(int64_t prefilled, int64_t sequences, std::vector<std::string>& notes) {
    decoder_.tabulate(
        [&](Graph& graph, const DecoderStep& step) { keep_cache(graph, cache_step(decoder_.ports(), step), sights_); });
    prefilled = std::min(prefilled, context_ - 1);
    const bool takes_prompts = !decoder_.ports().takes_single_tokens();
    std::optional<PromptRange> prompts = limit_by_masks(2);
    if (!prompts) prompts = decoder_.suit_prompt(takes_prompts ? prefilled + 1 : 1);

    LanguageModel model{with_cache(decoder_.last_step(1, notes), 1)};
    model.sequences = sequences;
    if (takes_prompts) model.prompts = prompts;
    const int64_t tokens = prefill_tokens(model.step, prefilled, sequences);
    if (tokens < 2 || (prompts && !takes_prompts)) return model;
    try {
      std::vector<std::string> repeated;
      model.prefill = with_cache(decoder_.last_step(tokens, repeated), tokens);
    } catch (const UserError& error) {
      notes.push_back(fmt::format("the prompt goes in token by token, since the model does not take {} at once: {}",
                                  tokens, error.what()));
      if (const std::optional<PromptRange> limit = limit_by_masks(tokens); limit && takes_prompts)
        model.prompts = limit;
    }
    return model;
  }

 private:
  /// Of a step that fills the cache.
  Graph with_cache(Graph graph, int64_t tokens) const {
    keep_cache(graph, cache_step(decoder_.ports(), {context_ - tokens, tokens, context_}), sights_);
    verify_graph(graph);
    return graph;
  }

  /// If a prompt's tokens see each other otherwise than when they come one by one, no program can take them.
  std::optional<PromptRange> limit_by_masks(int64_t tokens) const {
    try {
      with_cache(decoder_.last_outline(tokens), tokens);
    } catch (const OtherMask& error) {
      return PromptRange{1, 1, fmt::format("with several tokens, {}", error.what())};
    } catch (const UserError&) {
      return std::nullopt;  // a model that takes no such step is fed token by token
    }
    return std::nullopt;
  }

  Decoder& decoder_;
  int64_t context_;
  Sights sights_;
};

/// As onnxruntime-genai's builder, or else transformers, has written them beside the model.
TokenIds configured_stop_tokens(const std::filesystem::path& model) {
  for (const char* name : {"genai_config.json", "generation_config.json"}) {
    const std::filesystem::path file = model.parent_path() / name;
    if (!std::filesystem::is_regular_file(file)) continue;
    const Json whole = Json::read(file);
    try {
      const Json* section = whole.find("model");
      const Json* ids = (section != nullptr ? *section : whole).find("eos_token_id");
      if (ids != nullptr && *ids != Json()) return ids->is_array() ? ids->as_ints() : TokenIds{ids->as_int()};
    } catch (const UserError& error) {
      fail("{}: {}; mend that file, or move it", file.string(), error.what());
    }
  }
  return {};
}

int64_t bytes_of(const Type& type) { return element_count(type.shape) * bytes_for_bits(type.bits); }

/// What the global memory has left beside the constants, and the weights if they are rewritten.
int64_t global_room(const Graph& graph, const Chip& chip) {
  if (chip.global_memory.bytes == 0) return INT64_MAX;
  const bool rewrites = chip.has_rewritable_kind() && smallest_footprint(graph, chip).cores > chip.cores;
  std::set<ValueId> stored;
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) {
      if (graph[operand].prim == Prim::Constant && (rewrites || !node.has_weights())) stored.insert(operand);
    }
  }
  auto room = static_cast<int64_t>((1 - guess::kSpillReserve) * real(chip.global_memory.bytes));
  for (const ValueId constant : stored) room -= bytes_of(graph[constant].type);
  return room;
}

/// The mapper cuts a layer of several rows for its span. But sequences that follow each other each wait for every
/// layer's delay, which the plan for one alone keeps short.
void try_plan_of_one(CompiledProgram& compiled, const Graph& one, const Graph& batch, CompileOptions options) try {
  const Chip chip = *compiled.program.chip;
  options.note = nullptr;
  const std::string plan_file = std::exchange(options.export_plan, "");
  Plan plan = map_model(one, chip, options).plan;
  if (plan.rewrites()) return;
  plan.nodes.clear();
  plan.state_cores.clear();
  options.follow(std::move(plan));
  CompiledProgram rival = compile(batch, chip, options);
  const auto latency_of = [&](const CompiledProgram& of) {
    return run_timing(of.program, chip, {.critical_path = false}).latency_ns;
  };
  if (latency_of(rival) >= latency_of(compiled)) return;
  compiled = std::move(rival);
  if (!plan_file.empty()) write_plan(*compiled.plan, plan_file);
} catch (const DoesNotFit&) {
  return;
}

/// Before anything is made for so many sequences.
void check_cache_room(const LanguageModel& model, const Chip& given, const CompileOptions& options) {
  if (model.sequences == 1 && options.cache == CachePlace::Auto) return;
  const Graph ready = std::get<Graph>(compile_to_level(model.step, Level::Graph, given, {.layers = options.layers}));
  const Chip chip = with_needed_chips(ready, given);
  int64_t largest_value = 0;
  for (const Node& node : ready.nodes) {
    if (node.prim != Prim::Constant) largest_value = std::max(largest_value, bytes_of(node.type));
  }
  const int64_t fitting = sequences_that_fit(ready, chip, options.cache, model.sequences, global_room(ready, chip),
                                             kValuesInGlobalMemory * largest_value);
  if (std::min(fitting, limits::kSequences) == model.sequences) return;
  if (fitting >= limits::kSequences)
    fail("{} sequences are over the limit; the largest batch is {}", model.sequences,
         option_ref("batch", limits::kSequences));
  const std::string where = options.cache == CachePlace::Auto
                                ? "nowhere"
                                : fmt::format("no {} memory", kCachePlaceNames[static_cast<size_t>(options.cache)]);
  const std::string others =
      fmt::format("a shorter {}, a narrower {}{}", option_ref("context"), setting_ref("precision.cache", "BITS"),
                  options.cache == CachePlace::Auto ? "" : ", " + option_ref("cache", "auto"));
  if (fitting == 0) fail("the cache of even one sequence fits {}; try {}, or larger memories", where, others);
  fail("the caches of {} sequences fit {}; the largest batch that fits is {}: give {}, or try {}, or larger memories",
       model.sequences, where, fitting, option_ref("batch", fitting), others);
}

}  // namespace

LanguageModel load_language_model(const std::filesystem::path& file, const LanguageModelOptions& options,
                                  std::vector<std::string>& notes) {
  if (options.context > limits::kContext)
    fail("a context of {} is over the limit of {}", options.context, limits::kContext);
  ImportOptions import = options.import;
  const int64_t sequences = std::exchange(import.batch, std::nullopt).value_or(1);
  LanguageModel model;
  try {
    Decoder decoder(file, import, options.roles);
    try {
      model = StepLoader(decoder, std::max(options.context, Decoder::kShortestContext))
                  .load(options.prefilled_tokens, sequences, notes);
    } catch (const TooFewPositions& error) {
      if (error.positions < options.least_context) throw;
      model = StepLoader(decoder, error.positions).load(options.prefilled_tokens, sequences, notes);
    }
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
  model.stop_tokens = configured_stop_tokens(file);
  return model;
}

CompiledProgram compile_language_model(LanguageModel model, const Chip& chip, const CompileOptions& options,
                                       std::vector<std::string>& notes, const PassObserver& observer) {
  check_cache_room(model, chip, options);
  // A sequence's token waits for the one before, so the quickest step gives the most tokens a second.
  CompileOptions for_step = options;
  if (options.objective == Objective::Throughput) for_step.objective = Objective::Latency;
  const Graph step = batch_sequences(model.step, model.sequences);
  CompiledProgram compiled = compile(step, chip, for_step, observer);
  const bool has_choice = options.effort > 0 && !options.plan && options.schedule_file.empty();
  if (has_choice && model.sequences > 1 && for_step.objective == Objective::Latency && !compiled.plan->rewrites())
    try_plan_of_one(compiled, model.step, step, for_step);
  try {
    if (model.prefill) add_prefill(compiled, step, batch_sequences(*model.prefill, model.sequences), for_step);
  } catch (const UserError& error) {
    notes.push_back(
        fmt::format("the prompt goes in token by token, since several at once do not suit the plan: {}", error.what()));
  }
  Program& program = compiled.program;
  program.prompts = model.prompts;
  program.stop_tokens = model.stop_tokens;
  if (const int64_t spilled = program.global_state.bytes; spilled > 0 && options.cache == CachePlace::Auto) {
    notes.push_back(fmt::format("the local memories do not hold the whole cache, so its last {} are in {}",
                                format_bytes(spilled),
                                program.shared_state_bytes() == 0         ? "the global memory"
                                : program.shared_state_bytes() == spilled ? "shared memories"
                                                                          : "shared memories and the global one"));
  }
  return compiled;
}

}  // namespace pimcc

namespace pimcc::api {

GenerationLengths GenerationSettings::lengths() const {
  if (!prompt_length && !context)
    fail("a generation needs {}, or for its time alone {} or {}", option_ref("prompt", "FILE"),
         option_ref("prompt-length", "N"), option_ref("context", "N"));
  if (prompt_length > context && context) {
    fail("the prompt of {} tokens is longer than the context of {}; raise {}, or shorten the prompt", *prompt_length,
         *context, option_ref("context"));
  }
  const int64_t room = context ? *context - prompt_length.value_or(1) + 1 : kUsualTokens;
  GenerationLengths lengths{.tokens = tokens.value_or(std::min(room, kUsualTokens)), .prefills = !no_prefill};
  lengths.prompt = prompt_length ? *prompt_length : std::max<int64_t>(*context - lengths.tokens, 1);
  if (context && lengths.cached() > *context) {
    fail("a prompt of {} tokens and {} more do not fit the context of {}; give {}, or at most {}", lengths.prompt,
         lengths.tokens, *context, option_ref("context", lengths.prompt + lengths.tokens), option_ref("tokens", room));
  }
  return lengths;
}

LanguageModelOptions GenerationSettings::model_options(const ImportOptions& import) const {
  const GenerationLengths wanted = lengths();
  return {import, roles, context.value_or(wanted.prompt + wanted.tokens), context.value_or(wanted.cached()),
          wanted.prefills ? wanted.prompt - 1 : 0};
}

namespace {

std::vector<std::string> usual_token_names() { return {"input_ids", "tokens", "prompt", "text"}; }

}  // namespace

std::vector<TokenIds> read_prompts(const std::string& file) {
  const std::vector<std::string> names = array_names_in(file);
  const std::vector<std::string> usual = usual_token_names();
  // A tokenizer saves a mask beside the ids.
  if (names.size() < 2 || std::ranges::find_first_of(names, usual) != names.end()) return {read_tokens(file)};
  if (std::ssize(names) > limits::kSequences)
    fail("{}: its {} prompts are over the limit of {}; split them", file, names.size(), limits::kSequences);
  std::vector<TokenIds> prompts;
  prompts.reserve(names.size());
  for (const std::string& name : names) prompts.push_back(read_tokens(fmt::format("{}:{}", file, name)));
  return prompts;
}

TokenIds read_tokens(const std::string& file) {
  const Tensor ids = read_array(file, usual_token_names());
  if (ids.size() == 0 || (!ids.shape.empty() && std::ranges::max(ids.shape) != ids.size()))
    fail("{}: holds {}, but token ids must be one sequence of at least one", file, format_shape(ids.shape));
  std::vector<int64_t> tokens;
  for (int64_t at = 0; at < ids.size(); ++at) {
    const double id = ids.at(at);
    if (!(std::abs(id) < 0x1p62) || id != std::floor(id))
      fail("{}: token {} is {}, but an id is a whole number", file, at, id);
    tokens.push_back(static_cast<int64_t>(id));
  }
  return tokens;
}

void check_tokens(std::span<const int64_t> tokens, int64_t vocabulary, const std::string& source) {
  const auto odd = std::ranges::find_if(tokens, [&](int64_t token) { return token < 0 || token >= vocabulary; });
  if (odd == tokens.end()) return;
  fail("{}: token {} is {}, outside the model's vocabulary of ids from 0 to {}; use the model's own tokenizer", source,
       odd - tokens.begin(), *odd, vocabulary - 1);
}

}  // namespace pimcc::api
