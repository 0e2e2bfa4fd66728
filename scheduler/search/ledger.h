// The search's bookkeeping: which plans have been judged, the best of them, and the work that is left.
#pragma once

#include <optional>
#include <unordered_set>

#include "scheduler/search/search.h"

namespace pimcc {

/// A plan, where it came from, and what the judge said.
struct Trial {
  Recipe recipe;
  std::shared_ptr<const Shortlists> shortlists;  // none: no plan was found
  Verdict verdict;  // before it is judged, that has only the plan and the work of making it
};

int64_t annealing_work(const Plan& plan);

class Ledger {
 public:
  Ledger(double bound, const Chip& chip, const CompileOptions& options, const Judge& judge);

  /// The work in all. Until this is called, none is left.
  void allow(int64_t work) { budget_ = work; }
  /// Judges the mapper's own plan, which has to fit and comes first, and any others beside it.
  void begin(std::vector<Trial> batch);
  /// Judges those that are new, side by side, and gives up any that cannot beat the `rival`. Only best() keeps its
  /// program.
  void run(std::vector<Trial>& batch, const Verdict& rival);
  /// What is known of the plans once their tasks are scheduled, without annealing.
  std::vector<Verdict> forecast(std::vector<Trial> batch);

  /// Of the work. It is all spent once the best is near the bound.
  double share_spent() const;
  bool is_near_bound() const { return best_.verdict.cost <= good_enough_; }
  int64_t spent() const { return spent_; }
  const Trial& best() const { return best_; }
  Verdict take_best() { return std::move(best_.verdict); }

 private:
  struct PlanHash {
    size_t operator()(const Plan& plan) const;
  };

  Verdict verdict_on(const Verdict& made, const Cutoff& cutoff) const;
  void judge_all(const std::vector<Trial*>& batch, const Cutoff& cutoff, const Trial* vital = nullptr);
  void limit_size(int64_t first_instructions);
  void record(std::vector<Trial>& batch);

  const Chip& chip_;
  const CompileOptions& options_;
  const Judge& judge_;
  double good_enough_;
  Trial best_;
  std::unordered_set<Plan, PlanHash> judged_;
  int64_t refusal_work_ = 0;
  int64_t most_instructions_ = limits::kInstructions;  // of a trial
  int64_t largest_program_ = limits::kInstructions;    // that may win
  int64_t budget_ = 0;
  int64_t spent_ = 0;
};

}  // namespace pimcc
