// Runs a language model token by token, with its cache on the chip.
#pragma once

#include <memory>
#include <set>

#include "tools/driver/compiling.h"
#include "tools/driver/numerics.h"

namespace pimcc::api {

struct GenerateRequest {
  std::string model;                       // or the folder of a program that an earlier call has kept
  std::shared_ptr<const Program> program;  // is used instead
  std::string output;                      // keeps the program
  ProgramFormat format = ProgramFormat::Json;
  std::string prompt_file;
  TokenIds prompt;                // wins over the file
  std::vector<TokenIds> prompts;  // the same for several sequences
  TokenIds stop_tokens;           // by default those of the model's configuration
  bool no_stop = false;
  bool breakdown = false;
  std::string output_dir;  // gets tokens.npy and last_logits.npy
  bool timing_only = false;
  bool no_timing = false;
  Numerics numerics = Numerics::Both;
  std::string calibrate;  // token ids; by default the prompt and its ideal continuation
  GenerationSettings generation;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
  std::set<std::string> named_compiler_options;  // the model's and the compiler's that were set by name
};

struct GenerateResult : Remarks {
  std::shared_ptr<const Program> program;
  Chip chip;
  GenerationLengths lengths;  // of the longest prompt, and as many tokens as were asked for
  std::vector<GenerationLengths> sequences;
  std::optional<Numerics> numerics;  // empty if no values were computed
  std::vector<TokenIds> all_tokens;  // by sequence
  TokenIds tokens;                   // of the first
  TokenScores last_logits;           // from which the last token was chosen, for one sequence after the other
  /// The share of the ideal tokens that the chip's arithmetic picks too, from the same history.
  std::optional<double> chip_agreement;
  int64_t saturated = 0;  // values on the way there that lay beyond their format's range
  std::optional<GenerationTiming> timing;
  std::optional<TimingResult> last_step;  // for the breakdown

  /// With several sequences these have a row for each, and -1 follows the tokens of one that has stopped.
  Tensor tokens_array() const;
  Tensor logits_array() const;
  Json to_json() const;
};

GenerateResult generate(const GenerateRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
