#include "tools/driver/language_model.h"

#include <algorithm>
#include <cmath>

#include "frontend/decoder/decoder.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/npz.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/macs.h"
#include "ir/graph/verify.h"
#include "ir/plan/verify.h"
#include "passes/graph/keep_cache.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

CacheStep cache_step(const DecoderPorts& ports, const DecoderStep& step) {
  return {ports.caches(), ports.logits(), step.position, step.tokens, step.context};
}

/// As many as keep its program affordable, in runs of equal length.
int64_t prefill_tokens(const Graph& step, int64_t prompt) {
  const int64_t affordable =
      std::clamp<int64_t>(guess::kPrefillMacs / (count_macs(step) + 1), 2, guess::kPrefillTokens);
  return prompt < 2 ? 0 : ceil_div(prompt, ceil_div(prompt, affordable));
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

  LanguageModel load(int64_t prefilled, std::vector<std::string>& notes) {
    decoder_.tabulate(
        [&](Graph& graph, const DecoderStep& step) { keep_cache(graph, cache_step(decoder_.ports(), step), sights_); });
    prefilled = std::min(prefilled, context_ - 1);
    const bool takes_prompts = !decoder_.ports().takes_single_tokens();
    std::optional<PromptRange> prompts = limit_by_masks(2);
    if (!prompts) prompts = decoder_.suit_prompt(takes_prompts ? prefilled + 1 : 1);

    LanguageModel model{with_cache(decoder_.last_step(1, notes), 1)};
    if (takes_prompts) model.prompts = prompts;
    const int64_t tokens = prefill_tokens(model.step, prefilled);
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

/// The step's plan, with boxes of several tokens.
Plan plan_for_prefill(Plan plan, const Graph& graph, const Chip& chip) {
  const WeightLayers layers = find_weight_layers(graph, chip);
  order_layers(plan, layers);
  plan.nodes.clear();  // the graph of several tokens has other nodes
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    Lowering& lowering = plan.layers[index].lowering;
    if (lowering.on_vector) continue;
    const int64_t fitting =
        plan.buffer_bytes /
        (lowering.box[1] * std::max(lowering.block_filters, layer.shape.channels) * layer.bits.box_bytes());
    lowering.box[0] = std::max(lowering.box[0], std::min({fitting, layer.shape.out[0], guess::kPrefillBoxTokens}));
  }
  return plan;
}

bool shares_crossbars_and_state(const Program& a, const Program& b) {
  const auto place = [](ArrayGroup group) {
    group.layer = kNoLayer;
    return group;
  };
  const auto same = [&](const CoreProgram& x, const CoreProgram& y) {
    return x.state_bytes == y.state_bytes && std::ranges::equal(x.groups, y.groups, {}, place, place);
  };
  return std::ranges::equal(a.cores, b.cores, same) && a.global_state.bytes == b.global_state.bytes &&
         std::ranges::equal(std::as_bytes(a.weights.values()), std::as_bytes(b.weights.values()));
}

std::shared_ptr<const Program> compile_prefill(Graph graph, const CompiledProgram& step, const LayerRules& layers) {
  const Chip& chip = *step.program.chip;
  CompileOptions options;
  options.disabled = step.plan->disabled;
  options.layers = layers;
  Graph ready = std::get<Graph>(compile_to_level(std::move(graph), Level::Graph, chip, options));
  options.follow(plan_for_prefill(*step.plan, ready, chip));
  options.stores_outputs = false;
  Program prefill = compile_ready_graph(std::move(ready), chip, options).program;
  if (!shares_crossbars_and_state(prefill, step.program)) fail("its weights come out otherwise than for one token");
  prefill.weights = step.program.weights;
  return std::make_shared<const Program>(std::move(prefill));
}

}  // namespace

LanguageModel load_language_model(const std::filesystem::path& file, const LanguageModelOptions& options,
                                  std::vector<std::string>& notes) {
  if (options.context > limits::kContext)
    fail("a context of {} is over the limit of {}", options.context, limits::kContext);
  try {
    Decoder decoder(file, options.import, options.roles);
    try {
      return StepLoader(decoder, std::max(options.context, Decoder::kShortestContext))
          .load(options.prefilled_tokens, notes);
    } catch (const TooFewPositions& error) {
      if (error.positions < options.least_context) throw;
      return StepLoader(decoder, error.positions).load(options.prefilled_tokens, notes);
    }
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

CompiledProgram compile_language_model(LanguageModel model, const Chip& chip, const CompileOptions& options,
                                       std::vector<std::string>& notes, const PassObserver& observer) {
  if (options.objective == Objective::Throughput)
    fail("each token waits for the one before, so tokens a second are what {} gives; leave out {}",
         option_ref("objective", "latency"), option_ref("objective", "throughput"));
  CompiledProgram compiled = compile(std::move(model.step), chip, options, observer);
  compiled.program.prompts = model.prompts;
  if (const int64_t spilled = compiled.program.global_state.bytes; spilled > 0) {
    notes.push_back(
        fmt::format("the local memories do not hold the whole cache, so its last {} are in the global memory",
                    format_bytes(spilled)));
  }
  try {
    if (model.prefill) compiled.program.prefill = compile_prefill(std::move(*model.prefill), compiled, options.layers);
  } catch (const UserError& error) {
    notes.push_back(
        fmt::format("the prompt goes in token by token, since several at once do not suit the plan: {}", error.what()));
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

std::vector<int64_t> read_tokens(const std::string& file) {
  const Tensor ids = read_array(file, {"input_ids", "tokens", "prompt", "text"});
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
