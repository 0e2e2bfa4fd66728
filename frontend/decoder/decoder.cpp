#include "frontend/decoder/decoder.h"

#include <algorithm>

#include "frontend/onnx/graph_importer.h"
#include "frontend/onnx/model_inputs.h"
#include "frontend/onnx/remedies.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

constexpr const char* kPositionsInput = "token positions";

/// Imported side by side, before the tables learn from them.
constexpr int64_t kPositionsAtOnce = 16;
/// The tokens of one step that stands for a piece of a prompt. Its masks grow with this times the context.
constexpr int64_t kPieceTokens = 256;

[[noreturn]] void refuse_layer(const std::string& layer, int64_t position) {
  fail(
      "layer '{}' computes otherwise at position {} than at the last, in a way that no table of values can hold; "
      "export "
      "the model without a branch, a shape or a slice that follows the position there",
      layer, position);
}

void require_same(const std::vector<LayerDigest>& layers, const std::vector<LayerDigest>& wanted, int64_t position) {
  const auto [own, other] = std::ranges::mismatch(layers, wanted);
  if (own != layers.end()) refuse_layer(own->layer, position);
  if (other != wanted.end()) refuse_layer(other->layer, position);
}

std::map<std::string, uint64_t> digests_by_name(const Graph& graph) {
  std::map<std::string, uint64_t> digests;
  for (const auto& [layer, value] : digest_layers(graph)) digests[layer] = value;
  return digests;
}

std::string follows_length(const std::string& tensor) {
  return fmt::format("the tensor '{}' follows the length of the whole prompt", tensor);
}

}  // namespace

Decoder::Decoder(std::filesystem::path file, ImportOptions options, const Roles& roles)
    : file_(std::move(file)),
      bytes_(map_file(file_)),
      model_(parse_onnx(bytes_.bytes, file_)),
      options_(std::move(options)),
      ports_(model_.graph, roles, options_),
      outline_(outline_of(model_, ports_.data_inputs(), ports_.position_inputs())) {
  if (!options_.shapes.empty() || !options_.cut.empty())
    fail("a generation sets the shapes itself; leave out {} and {}", option_ref("shape"), option_ref("cut"));
  if (ports_.has_open_sizes()) ports_.learn_sizes(import(model_, {0, 2, kShortestContext}, {}).graph);
}

Decoder::Imported Decoder::import(const OnnxModel& model, const DecoderStep& step, const PositionTables& tables) const {
  ImportOptions options = options_;
  ports_.set_step(options, step);
  std::vector<std::string> notes;
  std::vector<ModelInput> inputs = settle_inputs(model.graph, options, notes);
  std::stable_partition(inputs.begin(), inputs.end(),
                        [&](const ModelInput& input) { return input.name == ports_.tokens(); });
  inputs.insert(inputs.begin() + 1, {kPositionsInput, {DType::I64, {step.tokens}}});

  SiteValues constants;
  std::map<std::string, int64_t> uses;
  options.replace_constant = [&](const std::string& name, std::string_view op_type, const Value& constant,
                                 Builder& builder) {
    if (!may_come_at_run_time(op_type, constant)) return constant;
    const Site site{name, uses[name]++};
    if (&model == &outline_) constants.emplace(site, constant);  // the model's own would hold on to its weights
    return tables.read(site, constant, builder.value(builder.graph().inputs[1].value));
  };
  ImportAttempt attempt = attempt_import(model, inputs, model.graph.outputs, options);
  if (attempt.inputs_to_know.contains(kPositionsInput)) {
    const auto has_problem = [](const SurveyedNode& node) { return !node.problem.empty(); };
    fail("layer '{}' has a parameter that follows the position, but the compiler must know it",
         std::ranges::find_if(attempt.nodes, has_problem)->name);
  }
  if (const std::string refusal = describe_problems(model, attempt); !refusal.empty()) fail("{}", refusal);
  return {std::move(attempt.graph), std::move(constants), std::move(attempt.notes)};
}

/// The last position does not import. If an early one does, the first that does not is found by bisection.
void Decoder::refuse_context(const UserError& error) const {
  import(model_, {kShortestContext - 1, 1, kShortestContext}, {});
  int64_t works = kShortestContext;
  for (int64_t fails = context_; fails - works > 1;) {
    const int64_t middle = (works + fails) / 2;
    try {
      import(model_, {middle - 1, 1, middle}, {});
      works = middle;
    } catch (const UserError&) {
      fails = middle;
    }
  }
  throw TooFewPositions(
      fmt::format("a context of {} is beyond the model's {} positions; give at most {}, or fewer tokens. With more, {}",
                  context_, works, option_ref("context", works), error.what()),
      works);
}

Graph Decoder::set_context(int64_t context) {
  context_ = context;
  const DecoderStep last{context - 1, 1, context};
  Graph graph;
  try {
    graph = import(model_, last, {}).graph;
  } catch (const UserError& error) {
    refuse_context(error);
  }
  has_weights_ = !lacks_weights(graph);
  SiteValues constants;
  try {
    constants = import(outline_, last, {}).constants;
  } catch (const UserError&) {
    outline_ = model_;  // some operator needs the values of a large tensor
    constants = import(outline_, last, {}).constants;
  }
  tables_ = PositionTables(constants, context, ports_.buffer_length(last));
  return graph;
}

/// Without weights there are no tokens to get wrong, and a few positions show which tables the timing needs.
std::vector<int64_t> Decoder::positions_to_check() const {
  if (has_weights_) return integer_range(0, context_);
  std::vector<int64_t> positions{0};
  for (int64_t position = 1; position < context_; position *= 2) positions.push_back(position);
  return positions;
}

void Decoder::tabulate(const CacheKeeping& keep_cache) {
  for (bool is_done = false; !is_done;) is_done = check_positions(keep_cache);
}

bool Decoder::check_positions(const CacheKeeping& keep_cache) {
  const auto kept = [&](Graph graph, int64_t position) {
    keep_cache(graph, {position, 1, context_});
    return digest_layers(graph);
  };
  const std::vector<LayerDigest> wanted = kept(outline_at(context_ - 1).graph, context_ - 1);
  const std::vector<int64_t> positions = positions_to_check();
  std::vector<SiteValues> rows;
  for (int64_t done = 0; done < std::ssize(positions); done += kPositionsAtOnce) {
    std::vector<Imported> steps(std::min(kPositionsAtOnce, std::ssize(positions) - done));
    parallel_for(std::ssize(steps), [&](int64_t i) { steps[i] = outline_at(positions[done + i]); });
    bool has_learnt = false;
    for (const Imported& step : steps) has_learnt = tables_.learn(step.constants) || has_learnt;
    if (has_learnt) return false;
    parallel_for(std::ssize(steps), [&](int64_t i) {
      const int64_t position = positions[done + i];
      if (position == 0) return check_first_position(steps[i].graph);
      require_same(kept(std::move(steps[i].graph), position), wanted, position);
    });
    for (Imported& step : steps) rows.push_back(tables_.rows_of(std::move(step.constants)));
  }
  if (has_weights_) tables_.fill(rows);
  return true;
}

/// An empty cache leaves no trace to keep. So only the layers that the cache's length does not change are compared.
void Decoder::check_first_position(const Graph& first) const {
  const std::map<std::string, uint64_t> own = digests_by_name(first);
  const std::map<std::string, uint64_t> second = digests_by_name(outline_at(1).graph);
  const std::map<std::string, uint64_t> last = digests_by_name(outline_at(context_ - 1).graph);
  for (const auto& [layer, digest] : own) {
    if (!second.contains(layer) && !last.contains(layer)) refuse_layer(layer, 0);
  }
  for (const auto& [layer, digest] : last) {
    const bool is_steady = second.contains(layer) && second.at(layer) == digest;
    if (is_steady && (!own.contains(layer) || own.at(layer) != digest)) refuse_layer(layer, 0);
  }
}

std::optional<SiteValues> Decoder::constants_of(int64_t position, int64_t tokens) const {
  try {
    return import(outline_, {position, tokens, context_}, {}).constants;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

/// Pieces overlap by a token, so that every change with the length falls inside one.
std::optional<PromptRange> Decoder::find_longest_prompt() const {
  for (int64_t position = 0; position + 1 < context_; position += kPieceTokens - 1) {
    const auto difference = [&](int64_t tokens) {
      const std::optional<SiteValues> constants = constants_of(position, tokens);
      return constants ? tables_.find_difference(*constants, position, tokens) : std::nullopt;
    };
    int64_t differs = std::min(kPieceTokens, context_ - position);
    const std::optional<std::string> tensor = difference(differs);
    if (!tensor) continue;
    int64_t agrees = 1;
    while (differs - agrees > 1) {
      const int64_t middle = (agrees + differs) / 2;
      (difference(middle) ? differs : agrees) = middle;
    }
    return PromptRange{1, position + agrees, follows_length(*tensor)};
  }
  return std::nullopt;
}

std::optional<PromptRange> Decoder::suit_prompt(int64_t tokens) {
  if (!has_weights_) return std::nullopt;
  std::optional<PromptRange> range = find_longest_prompt();
  const bool is_in_range = tokens <= (range ? range->longest : context_);
  if (tokens == 1 || (is_in_range && tokens > kPieceTokens)) return range;
  const std::optional<SiteValues> whole = constants_of(0, tokens);
  const std::optional<std::string> tensor = whole ? tables_.find_difference(*whole, 0, tokens) : std::nullopt;
  if (!tensor) return range;
  if (tables_.adopt(*whole, tokens)) return PromptRange{tokens, tokens, follows_length(*tensor)};
  return PromptRange{1, is_in_range ? 1 : range.value_or(PromptRange{}).longest, follows_length(*tensor)};
}

Graph Decoder::last_step(int64_t tokens, std::vector<std::string>& notes) const {
  Imported step = import(model_, {context_ - tokens, tokens, context_}, tables_);
  note_import(model_, step.graph, step.notes, notes);
  return std::move(step.graph);
}

Graph Decoder::last_outline(int64_t tokens) const {
  return import(outline_, {context_ - tokens, tokens, context_}, tables_).graph;
}

}  // namespace pimcc
