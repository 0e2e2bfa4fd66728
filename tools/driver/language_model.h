// From a language model's file to its program, for the calls that generate, score a text or sweep.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/decoder/ports.h"
#include "tools/driver/compile.h"
#include "tools/driver/generation.h"

namespace pimcc {

/// A model's graphs for one sequence, which keep their caches.
struct LanguageModel {
  Graph step;                    // of one token
  std::optional<Graph> prefill;  // of several, if the prompt is long enough and the model allows it
  std::optional<PromptRange> prompts;
  int64_t sequences = 1;  // that its program is to generate at once
  TokenIds stop_tokens;
};

struct LanguageModelOptions {
  ImportOptions import;  // its batch is the number of sequences
  Roles roles;
  int64_t context = 0;
  int64_t least_context = 0;     // a model with fewer positions than `context` may have as few as this
  int64_t prefilled_tokens = 0;  // of the prompt that the prefill is sized for
};

/// Of a step's graph: the ids that its logits score.
inline int64_t vocabulary_of(const Graph& step) { return element_count(step.shape(step.outputs.at(0).value)); }

/// `notes` gains what was decided for the user.
LanguageModel load_language_model(const std::filesystem::path& file, const LanguageModelOptions& options,
                                  std::vector<std::string>& notes);

/// The plan is that for a step, with any replicas that only the prefill uses.
CompiledProgram compile_language_model(LanguageModel model, const Chip& chip, const CompileOptions& options,
                                       std::vector<std::string>& notes, const PassObserver& observer = {});

}  // namespace pimcc

namespace pimcc::api {

/// The part of a request that says how long a generation is.
struct GenerationSettings {
  static constexpr int64_t kUsualTokens = 16;

  std::optional<int64_t> tokens;
  std::optional<int64_t> context;
  std::optional<int64_t> prompt_length;
  bool no_prefill = false;
  Roles roles;

  bool given() const { return tokens || context || prompt_length || no_prefill; }
  /// Without a prompt's length, the generation fills the context. Refuses one that does not fit it.
  GenerationLengths lengths() const;
  LanguageModelOptions model_options(const ImportOptions& import) const;
};

/// A .npy or .npz file of whole numbers along one axis.
TokenIds read_tokens(const std::string& file);
/// The same, or a .npz file with such an array for each sequence.
std::vector<TokenIds> read_prompts(const std::string& file);
/// `source` names them in the error.
void check_tokens(std::span<const int64_t> tokens, int64_t vocabulary, const std::string& source);

}  // namespace pimcc::api
