// How surprised a language model is by a text, with ideal and with device numerics.
#pragma once

#include "sim/device/accuracy.h"
#include "tools/driver/language_model.h"

namespace pimcc::api {

/// The part of a request that names a text.
struct TextSettings {
  std::string file;  // token ids
  std::optional<int64_t> context;
  Roles roles;

  /// At most `limit` tokens, and at least two.
  TokenIds read(int64_t limit) const;
  /// For a text of so many tokens.
  LanguageModelOptions model_options(const ImportOptions& import, int64_t tokens) const;
  /// Refuses settings that need a text, if there is none.
  void check() const;
};

constexpr int64_t kCalibrationTokens = 128;

struct Perplexities {
  int64_t tokens = 0;
  double ideal = 0;
  double device = 0;  // the mean over seeds
  std::vector<double> by_seed;
  double loss_margin = 0;  // the standard error of loss(), over other tokens
  double score_error = 0;  // the mean square by which the first tokens' scores differ from the ideal ones
  std::vector<LayerNoise> layers;

  /// The share by which the device raises the perplexity.
  double loss() const { return device / ideal - 1; }
};

/// Of each token after the first, given those before it. The cache is emptied whenever it is full. Without a
/// calibration in the options, their first tokens of the text give one.
Perplexities measure_perplexity(const Program& program, const Chip& chip, const TokenIds& text,
                                const AccuracyOptions& options, bool measures_layers = false);

}  // namespace pimcc::api
