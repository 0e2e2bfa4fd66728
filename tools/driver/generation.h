// A language model's program at work: the runs of a generation, their values, and their time and energy.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/base/json.h"
#include "sim/device/device.h"
#include "sim/timing/timing.h"
#include "sim/values/engine.h"

namespace pimcc {

/// The ids that the program takes are from 0 to this, exclusive. Refuses a program that is no language model's.
int64_t vocabulary_of(const Program& program);

using TokenIds = std::vector<int64_t>;
using TokenScores = std::vector<float>;

/// The program's sequences on one chip, whose caches begin empty. It refers to the program and the chip.
class Conversation {
 public:
  Conversation(const Program& program, const Chip& chip);

  /// Empties the caches. `arrays` computes the products from now on; null is ideal numerics.
  void restart(ArrayModel* arrays = nullptr);
  /// Adds tokens to each sequence, and returns for each the scores of the token after its last. A sequence may get none
  /// if it has some. Where fewer are given than the program has, the others repeat them.
  std::vector<TokenScores> feed(std::span<const TokenIds> added);
  /// For one sequence and one token.
  TokenScores feed(int64_t token);

  /// From the ideal runs of those texts; the caches are emptied whenever they are full. The conversation then restarts.
  Calibration calibrate(std::span<const TokenIds> texts);

 private:
  const Program& program_;
  const Chip& chip_;
  ValueEngine decoder_;
  std::optional<ValueEngine> prefiller_;
  ArrayModel* arrays_ = nullptr;
  ChipState state_;
  std::vector<TokenIds> histories_;  // by sequence
};

/// The lowest id of the best score. A NaN loses to everything.
int64_t best_token(std::span<const float> scores);

/// A *step* is a run that gives each sequence a token. The means are over the steps after the first token, or are those
/// of the one that gives it if there is none.
struct GenerationTiming {
  int64_t sequences = 1;
  double first_token_ns = 0;
  double first_token_pj = 0;
  std::vector<double> token_ns;  // of the later steps
  double mean_step_ns = 0;
  double mean_step_pj = 0;
  double tokens_per_step = 1;  // fewer than the sequences, once some have stopped
  // These are for one token.
  double mean_global_bytes = 0;
  std::array<double, kComponentNames.size()> mean_component_pj{};
  double cell_writes = 0;
  std::optional<double> lifetime_runs;  // tokens until the most-written cell wears out

  double tokens_per_s() const;
  double mean_token_pj() const { return mean_step_pj / tokens_per_step; }
  Json to_json() const;
};

/// Of one sequence.
struct GenerationLengths {
  int64_t prompt = 1;
  int64_t tokens = 1;
  bool prefills = true;  // else all but the prompt's last token are taken to be in the cache

  /// The last token is never fed back.
  int64_t cached() const { return prompt + tokens - 1; }
};

/// Each run is timed at its own positions. As in a conversation, further sequences repeat those that are given.
GenerationTiming time_generation(const Program& program, const Chip& chip, std::span<const GenerationLengths> sequences,
                                 const std::function<void(double)>& progress = {});
/// With its critical path.
TimingResult time_last_step(const Program& program, const Chip& chip, std::span<const GenerationLengths> sequences);

}  // namespace pimcc
