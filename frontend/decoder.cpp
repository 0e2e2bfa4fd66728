#include "frontend/decoder.h"

#include <algorithm>

#include "frontend/graph_importer.h"
#include "frontend/model_inputs.h"
#include "frontend/remedies.h"
#include "frontend/weight_notes.h"
#include "ir/graph/ops.h"
#include "ir/support/arithmetic.h"
#include "ir/support/wording.h"

namespace pimcc {
namespace {

constexpr const char* kPositionsInput = "token positions";

/// The tokens of one import for the tables. Its masks grow with this times the context.
constexpr int64_t kTableTokens = 512;

/// Ends an import that has shown all that was wanted.
struct SeenEnough {};

/// One token's share of a constant is no larger; weights mostly are, and are not kept.
bool may_follow_position(const Value& constant) {
  constexpr int64_t kLargest = 1 << 17;
  return constant.size() <= kLargest;
}

/// Attention reads its mask from the step that fills the cache, so a mask needs no table.
bool is_mask(const Value& constant) {
  constexpr float kHides = -9999;
  if (constant.dtype() == DType::Bool) return true;
  return constant.is_known() && std::ranges::any_of(constant.tensor().floats, [](float bias) { return bias < kHides; });
}

/// The only axis on which the shapes differ, if the first has 1 there and the second `tokens`.
std::optional<int64_t> token_axis(const Shape& one, const Shape& several, int64_t tokens) {
  const auto axis = std::ranges::mismatch(one, several).in1 - one.begin();
  if (axis == std::ssize(one) || one[axis] != 1) return std::nullopt;
  Shape expected = one;
  expected[axis] = tokens;
  return expected == several ? std::optional(axis) : std::nullopt;
}

}  // namespace

Decoder::Decoder(std::filesystem::path file, ImportOptions options, const Roles& roles)
    : file_(std::move(file)),
      bytes_(map_file(file_)),
      model_(parse_onnx(bytes_.bytes, file_)),
      options_(std::move(options)),
      ports_(model_.graph, roles, options_) {
  if (!options_.shapes.empty() || !options_.cut.empty() || options_.batch)
    fail("a generation sets the shapes itself, for one sequence; leave out {}, {} and {}", option_ref("shape"),
         option_ref("batch"), option_ref("cut"));
  std::vector<std::string> notes;
  if (ports_.has_open_sizes()) ports_.learn_sizes(import({0, 2, kShortestContext}, options_, notes));
}

Graph Decoder::import(const DecoderStep& step, ImportOptions options, std::vector<std::string>& notes) const {
  ports_.set_step(options, step);
  std::vector<ModelInput> inputs = settle_inputs(model_.graph, options, notes);
  std::stable_partition(inputs.begin(), inputs.end(),
                        [&](const ModelInput& input) { return input.name == ports_.tokens(); });
  inputs.insert(inputs.begin() + 1, {kPositionsInput, {DType::I64, {step.tokens}}});
  ImportAttempt attempt = attempt_import(model_, inputs, model_.graph.outputs, options);
  if (const std::string refusal = describe_problems(model_, attempt); !refusal.empty()) fail("{}", refusal);
  note_weights(model_, attempt.graph, notes);
  return std::move(attempt.graph);
}

Graph Decoder::import_recording(const DecoderStep& step, Constants& constants) const {
  ImportOptions options = options_;
  options.replace_constant = [&](const std::string& name, const Value& constant, Builder& /*builder*/) {
    if (may_follow_position(constant)) constants.emplace(name, constant);
    return constant;
  };
  std::vector<std::string> notes;
  return import(step, std::move(options), notes);
}

Decoder::Constants Decoder::constants_of(const DecoderStep& step, const Constants& wanted) const {
  Constants found;
  ImportOptions options = options_;
  options.replace_constant = [&](const std::string& name, const Value& constant, Builder& /*builder*/) {
    if (wanted.contains(name)) found.emplace(name, constant);
    if (found.size() == wanted.size()) throw SeenEnough{};
    return constant;
  };
  try {
    std::vector<std::string> notes;
    import(step, std::move(options), notes);
  } catch (const SeenEnough&) {
    return found;
  }
  fail("the model takes another path for several tokens than for one; export it without such a branch");
}

/// The last position does not import. If an early one does, the first that does not is found by bisection.
void Decoder::refuse_context(const UserError& error) const {
  std::vector<std::string> notes;
  import({kShortestContext - 1, 1, kShortestContext}, options_, notes);
  int64_t works = kShortestContext;
  for (int64_t fails = context_; fails - works > 1;) {
    const int64_t middle = (works + fails) / 2;
    try {
      import({middle - 1, 1, middle}, options_, notes);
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

Graph Decoder::prepare(int64_t context) {
  context_ = context;
  tables_.clear();
  Constants last;
  try {
    import_recording({context - 1, 1, context}, last);
  } catch (const UserError& error) {
    refuse_context(error);
  }
  Constants earlier;
  Graph graph = import_recording({context - 2, 1, context}, earlier);
  std::erase_if(last, [&](const auto& entry) {
    const auto other = earlier.find(entry.first);
    if (other == earlier.end() || other->second.shape() != entry.second.shape() || is_mask(other->second)) return true;
    return other->second.data() == entry.second.data();
  });
  if (!last.empty()) make_tables(last);
  return graph;
}

void Decoder::make_tables(const Constants& changing) {
  const int64_t tokens = std::min(context_, kTableTokens);
  std::map<std::string, std::vector<Value>> pieces;
  for (int64_t done = 0; done < context_; done += tokens) {
    const int64_t position = std::min(done, context_ - tokens);
    for (const auto& [name, constant] : constants_of({position, tokens, context_}, changing)) {
      const Value& of_one = changing.at(name);
      const std::optional<int64_t> axis = token_axis(of_one.shape(), constant.shape(), tokens);
      if (!axis && !is_float(constant.dtype())) continue;  // a length or a shape, which only attention cares about
      if (!axis)
        fail(
            "the tensor '{}' depends on the length of the sequence, and not on a token's position alone; pimcc cannot "
            "generate with it",
            name);
      tables_[name].axis = *axis;
      pieces[name].push_back(
          ops::slice(ops::move_axis(constant, *axis, 0), 0, done - position, tokens - (done - position)));
    }
  }
  for (auto& [name, table] : tables_) table.rows = ops::concat(pieces[name], 0);
}

Graph Decoder::last_step(int64_t tokens, std::vector<std::string>& notes) const {
  ImportOptions options = options_;
  options.replace_constant = [&](const std::string& name, const Value& constant, Builder& builder) {
    const auto table = tables_.find(name);
    if (table == tables_.end()) return constant;
    const Value positions = builder.value(builder.graph().inputs[1].value);
    return ops::move_axis(ops::gather(table->second.rows, positions), 0, table->second.axis);
  };
  return import({context_ - tokens, tokens, context_}, std::move(options), notes);
}

}  // namespace pimcc
