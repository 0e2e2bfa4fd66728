#include "scheduler/search/ledger.h"

#include <algorithm>

#include "ir/base/parallel.h"
#include "scheduler/search/guesses.h"

namespace pimcc {

int64_t annealing_work(const Plan& plan) {
  if (!plan.refine_placement) return 0;
  return std::min(guess::kMostAnnealingWork, plan.placed_parts() * guess::kAnnealingWorkPerPart);
}

/// Of the fields in which plans most often differ.
size_t Ledger::PlanHash::operator()(const Plan& plan) const {
  constexpr size_t kPrime = 1'000'003;
  size_t hash = 0;
  const auto add = [&](int64_t value) { hash = hash * kPrime + static_cast<size_t>(value); };
  for (const LayerPlan& layer : plan.layers) {
    const Lowering& lowering = layer.lowering;
    for (const int64_t value : {lowering.box[0], lowering.box[1], lowering.copies}) add(value);
    std::ranges::for_each(layer.cores, add);
  }
  std::ranges::for_each(plan.loaders, add);
  return hash;
}

Ledger::Ledger(double bound, const Chip& chip, const CompileOptions& options, const Judge& judge)
    : chip_(chip), options_(options), judge_(judge), good_enough_(guess::kNearBound * bound) {}

void Ledger::limit_size(int64_t first_instructions) {
  most_instructions_ = guess::kMostTrialGrowth * first_instructions + guess::kSmallProgram;
  if (!chip_.has_product_loops() || options_.objective != Objective::Latency) return;
  const auto grown = static_cast<int64_t>(guess::kLoopProgramGrowth * real(first_instructions));
  most_instructions_ = largest_program_ = std::max(grown, guess::kSmallLoopProgram);
}

double Ledger::share_spent() const {
  return budget_ <= 0 || is_near_bound() ? 1 : std::min(real(spent_) / real(budget_), 1.0);
}

Verdict Ledger::verdict_on(const Verdict& made, const Cutoff& cutoff) const {
  Verdict verdict = judge_(made.plan, cutoff);
  verdict.work += made.work + annealing_work(made.plan) + chip_.cores * guess::kWorkPerCore;
  return verdict;
}

/// The `vital` one has no cutoff, and its refusal is the search's.
void Ledger::judge_all(const std::vector<Trial*>& batch, const Cutoff& cutoff, const Trial* vital) {
  parallel_for(std::ssize(batch), [&](int64_t index) {
    Verdict& verdict = batch[index]->verdict;
    try {
      verdict = verdict_on(verdict, batch[index] == vital ? Cutoff{} : cutoff);
    } catch (const DoesNotFit&) {
      if (batch[index] == vital) throw;
      verdict.work += refusal_work_;
    }
  });
}

void Ledger::record(std::vector<Trial>& batch) {
  for (Trial& trial : batch) {
    Verdict& verdict = trial.verdict;
    spent_ += guess::kWorkPerTrial + verdict.work;
    if (verdict.instructions > largest_program_) verdict.cost = kNever;
    if (verdict.cost < best_.verdict.cost) best_ = trial;
    verdict.program.reset();
  }
  if (options_.search_progress && budget_ > 0) options_.search_progress(share_spent(), best_.verdict.cost);
}

void Ledger::begin(std::vector<Trial> batch) {
  std::vector<Trial*> all;
  for (Trial& trial : batch) {
    judged_.insert(trial.verdict.plan);
    all.push_back(&trial);
  }
  judge_all(all, {.instructions = most_instructions_}, all.front());
  best_ = batch.front();
  refusal_work_ = best_.verdict.work / guess::kRefusalsPerTrial;
  limit_size(best_.verdict.instructions);
  record(batch);
}

void Ledger::run(std::vector<Trial>& batch, const Verdict& rival) {
  std::vector<Trial*> fresh;
  for (Trial& trial : batch) {
    if (!trial.shortlists) continue;
    if (judged_.insert(trial.verdict.plan).second) fresh.push_back(&trial);
  }
  Cutoff cutoff{.instructions = most_instructions_};
  if (options_.objective == Objective::Latency && rival.cost != kNever) {
    cutoff.forecast = guess::kHopelessForecast * rival.forecast;
    cutoff.fingerprint = rival.fingerprint;
  }
  judge_all(fresh, cutoff);
  record(batch);
}

std::vector<Verdict> Ledger::forecast(std::vector<Trial> batch) {
  const bool is_first = most_instructions_ == limits::kInstructions;
  std::vector<Trial*> made;
  for (Trial& trial : batch) {
    trial.verdict.plan.refine_placement = false;
    if (trial.shortlists) made.push_back(&trial);
  }
  judge_all(made, {.instructions = most_instructions_, .forecast = -kNever});
  std::vector<Verdict> verdicts;
  for (Trial& trial : batch) {
    spent_ += guess::kWorkPerTrial + trial.verdict.work;
    verdicts.push_back(std::move(trial.verdict));
  }
  if (is_first) limit_size(verdicts.front().instructions);
  return verdicts;
}

}  // namespace pimcc
