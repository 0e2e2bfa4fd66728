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

/// One sequence on one chip, whose cache begins empty. It refers to the program and the chip.
class Conversation {
 public:
  Conversation(const Program& program, const Chip& chip);

  /// Empties the cache. `arrays` computes the products from now on; null is ideal numerics.
  void restart(ArrayModel* arrays = nullptr);
  /// Adds the tokens to the cache, and returns the scores of the token after the last.
  std::vector<float> feed(std::span<const int64_t> tokens);

  /// From the ideal runs of those tokens; the cache is emptied whenever it is full. The conversation then restarts.
  Calibration calibrate(std::span<const int64_t> tokens);

 private:
  const Program& program_;
  const Chip& chip_;
  ValueEngine decoder_;
  std::optional<ValueEngine> prefiller_;
  ArrayModel* arrays_ = nullptr;
  ChipState state_;
  int64_t position_ = 0;
};

/// The lowest id of the best score. A NaN loses to everything.
int64_t best_token(std::span<const float> scores);

/// Of each token after the first, given those before it. The cache is emptied whenever it is full.
double perplexity(const Program& program, const Chip& chip, std::span<const int64_t> text, ArrayModel* arrays);

/// The means are over the later tokens; if there is only one, they are of the run that gives it.
struct GenerationTiming {
  double first_token_ns = 0;
  double first_token_pj = 0;
  std::vector<double> token_ns;  // of the later ones
  double mean_token_ns = 0;
  double mean_token_pj = 0;
  double mean_global_bytes = 0;
  std::array<double, kComponentNames.size()> mean_component_pj{};
  int64_t cell_writes = 0;              // for each token
  std::optional<double> lifetime_runs;  // tokens until the most-written cell wears out

  Json to_json() const;
};

struct GenerationLengths {
  int64_t prompt = 1;
  int64_t tokens = 1;
  bool prefills = true;  // else all but the prompt's last token are taken to be in the cache

  /// The last token is never fed back.
  int64_t cached() const { return prompt + tokens - 1; }
};

/// Each run is timed at its own position.
GenerationTiming time_generation(const Program& program, const Chip& chip, const GenerationLengths& lengths,
                                 const std::function<void(double)>& progress = {});

}  // namespace pimcc
