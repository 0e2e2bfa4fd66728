// Chooses which settings of a grid to measure for one model. docs/sweeps.md describes the method.
//
// The choices follow from the earlier rows alone: not from the budget, the threads or what a folder holds. So a search
// that is run again, or with a larger budget, asks for the same points first.
#pragma once

#include <functional>

#include "tools/studies/sweep/surrogate.h"
#include "tools/studies/sweep/sweep.h"

namespace pimcc {

class GridSearch {
 public:
  /// Columns that no measurement of a setting can beat, or nothing if it would be refused.
  using Foresight = std::function<std::optional<Json>(size_t setting)>;

  GridSearch(const std::vector<SweepSetting>& settings, const SweepGoal& goal, Foresight foresee);

  /// Settings that can be measured side by side; none when no other can be the best. Record all before the next call.
  std::vector<size_t> next_batch(size_t most);
  void record(size_t setting, Json row);

  /// The settings that were found unable to win, without compiling.
  int64_t ruled_out() const { return ruled_out_; }

 private:
  class Forecast;

  bool can_win(size_t setting) const;
  std::vector<size_t> shortlist() const;
  double isolation(size_t setting) const;

  const SweepGoal& goal_;
  Foresight foresee_;
  std::vector<Surrogate::Place> places_;  // by setting
  std::vector<size_t> open_;
  std::vector<size_t> chosen_;  // in order
  std::vector<size_t> measured_;
  std::vector<Json> rows_;  // of those
  int64_t ruled_out_ = 0;
};

}  // namespace pimcc
