// The search has two phases, each a greedy walk that tries a batch of moves from the best so far.
//
//   recipes   the mapper runs again, as for a smaller chip or with other weights in its estimate (recipes.h). Each
//             move is tried once, and then in pairs at random; moves that gain are tried again, and together
//   polish    one or a few layers change, mostly those with much of the critical path (plan_moves.h)
//
// What is dear differs with the model. A large one affords only a few trials, so it walks the recipes by their
// forecasts, times the best, and has no polish. For a small one annealing takes longer than the rest of a trial, so
// only its best recipes are annealed.
#include "scheduler/search/search.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "ir/base/parallel.h"
#include "scheduler/search/guesses.h"
#include "scheduler/search/ledger.h"
#include "scheduler/search/plan_moves.h"
#include "scheduler/search/recipes.h"

namespace pimcc {
namespace {

class Search {
 public:
  Search(const Mapping& first, const Graph& graph, const Chip& chip, const CompileOptions& options, double bound,
         const Judge& judge)
      : graph_(graph),
        layers_(find_weight_layers(graph, chip)),
        chip_(chip),
        options_(options),
        effort_(guess::kEfforts.at(options.effort)),
        first_(first),
        ledger_(bound, chip, options, judge),
        tried_{first.recipe} {}

  Verdict run() {
    std::vector<RecipeMove> moves = recipe_moves(chip_, options_.objective);
    if (options_.objective != Objective::Latency || options_.effort == 0) {
      open();
      if (options_.effort > 0) walk(moves);
      return ledger_.take_best();
    }
    // For latency the openings are only the first of the moves.
    const std::vector<Recipe> recipes = openings();
    for (auto opening = recipes.rbegin(); opening != recipes.rend(); ++opening)
      moves.insert(moves.begin(), [taken = *opening](Recipe& recipe) { recipe = taken; });
    const Verdict glance = ledger_.forecast({own_trial()}).front();
    set_budget(glance.work + glance.spared_work, 0);
    if (budget_ < guess::kTrialsToWalk * trial_work_) {
      try_promising(promising_trials(moves, glance));
    } else {
      ledger_.begin({own_trial()});
      walk(moves);
    }
    return ledger_.take_best();
  }

 private:
  Trial own_trial() const { return {first_.recipe, first_.shortlists, {first_.plan}}; }

  std::vector<Recipe> openings() const {
    std::vector<int64_t> sizes;
    if (first_.recipe.working_crossbars > 0) sizes = working_sizes(smallest_footprint(graph_, chip_).crossbars, chip_);
    return opening_recipes(first_.recipe, chip_, options_.objective, sizes);
  }

  /// `trial_work` is that of the first plan, without annealing.
  void set_budget(int64_t trial_work, int64_t openings) {
    trial_work_ = trial_work + guess::kWorkPerTrial;
    const int64_t least = effort_.least_trials * (1 + openings) * (trial_work_ + annealing_work(first_.plan));
    const int64_t most = effort_.work / (chip_.has_product_loops() ? guess::kWorkPerLoopInstruction : 1);
    const int64_t work = std::min(most, effort_.most_trials * trial_work_);
    budget_ = std::max(work + (openings > 0 ? ledger_.spent() : 0), least);
    ledger_.allow(budget_);
  }

  /// The trials that the objective needs at any effort.
  void open() {
    ledger_.begin({own_trial()});
    const int64_t trial_work = ledger_.best().verdict.work - annealing_work(first_.plan);
    const int64_t affordable = guess::kOpeningInstructions / (ledger_.best().verdict.instructions + 1);
    std::vector<Recipe> recipes = openings();
    recipes.resize(std::min(std::max<int64_t>(affordable, 1), std::ssize(recipes)));
    try_recipes(recipes, {});
    set_budget(trial_work, std::ssize(recipes));
  }

  Trial mapped(const Recipe& recipe) const try {
    Mapping mapping = map_layers(graph_, chip_, options_, recipe, first_.catalog);
    mapping.plan.refine_placement = mapping.plan.refine_placement && anneals_recipes_;
    return {recipe,
            std::move(mapping.shortlists),
            {.plan = std::move(mapping.plan), .work = mapping.estimates * guess::kWorkPerEstimate}};
  } catch (const DoesNotFit&) {
    return {recipe};
  }

  std::vector<Trial> try_recipes(const std::vector<Recipe>& recipes, const Verdict& rival) {
    tried_.insert(tried_.end(), recipes.begin(), recipes.end());
    std::vector<Trial> batch;
    batch.reserve(recipes.size());
    for (const Recipe& recipe : recipes) batch.push_back(mapped(recipe));
    ledger_.run(batch, rival);
    return batch;
  }

  /// A greedy walk by forecasts alone. Returns the plans on its way that may beat the first, the best first.
  std::vector<Trial> promising_trials(const std::vector<RecipeMove>& moves, const Verdict& first) {
    std::multimap<double, Trial> by_forecast;
    std::set<double> fingerprints{first.fingerprint};
    Recipe leader = first_.recipe;
    double to_beat = first.forecast;
    std::deque<RecipeMove> waiting(moves.begin(), moves.end());
    for (int64_t made = 0; made < guess::kMostForecasts && !waiting.empty(); made += guess::kSmallBatch) {
      std::vector<Trial> batch;
      std::vector<RecipeMove> taken;
      for (; !waiting.empty() && std::ssize(batch) < guess::kSmallBatch; waiting.pop_front()) {
        Recipe recipe = leader;
        waiting.front()(recipe);
        if (recipe == leader) continue;
        batch.push_back(mapped(recipe));
        taken.push_back(waiting.front());
      }
      const std::vector<Verdict> verdicts = ledger_.forecast(batch);
      const double before = to_beat;
      for (size_t index = 0; index < batch.size(); ++index) {
        const Recipe& recipe = batch[index].recipe;
        const double forecast = verdicts[index].forecast * (recipe.loader_factor > 1 ? guess::kMoreLoadersCredit : 1);
        if (forecast >= guess::kPromisingForecast * first.forecast) continue;
        if (!fingerprints.insert(verdicts[index].fingerprint).second) continue;
        if (guess::kClearForecast * forecast < before && to_beat < before) {
          waiting.push_front(taken[index]);  // on top of the other that gained
        } else if (guess::kClearForecast * forecast < before) {
          leader = recipe;
          to_beat = forecast;
        }
        by_forecast.emplace(forecast, std::move(batch[index]));
      }
      if (real(ledger_.spent()) >= guess::kForecastShare * real(std::min(budget_, effort_.work))) break;
    }
    std::vector<Trial> trials;
    for (auto& entry : by_forecast) trials.push_back(std::move(entry.second));
    return trials;
  }

  /// The best goes beside the mapper's own plan, and then as many as the work allows.
  void try_promising(std::vector<Trial> trials) {
    trials.insert(trials.begin(), own_trial());
    const int64_t each = trial_work_ + annealing_work(first_.plan);
    for (auto next = trials.begin(); next != trials.end();) {
      const bool is_first = next == trials.begin();
      const int64_t affordable = is_first ? guess::kSmallBatch : (budget_ - ledger_.spent()) / each;
      if (!is_first && (affordable < 1 || ledger_.share_spent() >= 1)) return;
      const auto end = next + std::min({affordable, guess::kSmallBatch, trials.end() - next});
      std::vector<Trial> batch(std::exchange(next, end), end);
      if (is_first) {
        ledger_.begin(std::move(batch));
      } else {
        ledger_.run(batch, {});
      }
    }
  }

  void walk(const std::vector<RecipeMove>& moves) {
    anneals_recipes_ = real(annealing_work(first_.plan)) < guess::kAnnealingShare * real(trial_work_);
    if (budget_ > guess::kTrialsForLargeBatches * trial_work_) batch_ = guess::kLargeBatch;
    walk_recipes(moves);
    anneal_finalists();
    relieve_memories();
    polish();
  }

  /// DCP follows a chain of tasks to its end, and so keeps fewer results waiting. No forecast sees that gain.
  void relieve_memories() {
    const Trial& best = ledger_.best();
    const bool may_try = !options_.fixes_scheduler() && best.verdict.plan.placed_parts() <= guess::kMostPartsForDcp;
    if (!best.verdict.spills || !may_try) return;
    std::vector<Trial> batch{{best.recipe, best.shortlists, {best.verdict.plan}}};
    batch.front().verdict.plan.scheduler = SchedulerKind::Dcp;
    ledger_.run(batch, {});
  }

  /// Keeps the best few, in order.
  void note_finalist(Trial trial) {
    if (trial.verdict.cost == kNever) return;
    trial.verdict.program.reset();
    const auto cost = [](const Trial& one) { return one.verdict.cost; };
    if (std::ranges::count(finalists_, trial.verdict.cost, cost) > 0) return;
    finalists_.insert(std::ranges::upper_bound(finalists_, trial.verdict.cost, {}, cost), std::move(trial));
    finalists_.resize(std::min(finalists_.size(), guess::kFinalists));
  }

  void walk_recipes(const std::vector<RecipeMove>& moves) {
    if (ledger_.share_spent() >= 1) return;
    const Trial& best = ledger_.best();
    if (!anneals_recipes_) note_finalist(try_recipes({best.recipe}, {}).front());
    if (finalists_.empty()) note_finalist(best);

    std::deque<RecipeMove> waiting(moves.begin(), moves.end());
    std::mt19937_64 random(1);
    const auto next_move = [&]() -> RecipeMove {
      if (waiting.empty()) {
        const RecipeMove& first = moves[random() % moves.size()];
        return both(first, moves[random() % moves.size()]);
      }
      RecipeMove move = std::move(waiting.front());
      waiting.pop_front();
      return move;
    };
    while (ledger_.share_spent() < (waiting.empty() ? guess::kRecipeShare : guess::kFirstRoundShare)) {
      const Trial leader = finalists_.front();
      std::vector<RecipeMove> batch;
      std::vector<Recipe> recipes;
      for (int64_t draws = 0; std::ssize(batch) < batch_ && draws < guess::kMostDrawsForBatch; ++draws) {
        const bool is_drawn = waiting.empty();
        const RecipeMove move = next_move();
        // Drawn moves also start from the runners-up, which may lie in another valley.
        Recipe recipe = is_drawn ? finalists_[random() % finalists_.size()].recipe : leader.recipe;
        move(recipe);
        if (std::ranges::count(tried_, recipe) + std::ranges::count(recipes, recipe) > 0) continue;
        batch.push_back(move);
        recipes.push_back(recipe);
      }
      if (recipes.empty()) return;  // all that are near the best have been tried
      std::vector<Trial> results = try_recipes(recipes, leader.verdict);
      std::vector<size_t> gainers;
      for (size_t index = 0; index < results.size(); ++index) {
        const bool gains = results[index].verdict.cost < leader.verdict.cost;
        note_finalist(std::move(results[index]));
        if (gains) gainers.push_back(index);
      }
      // One that gained less than the winner is tried on top of it at once, and the winner again after the rest.
      for (const size_t index : gainers) {
        if (recipes[index] != finalists_.front().recipe) {
          waiting.push_front(batch[index]);
        } else {
          waiting.push_back(batch[index]);
        }
      }
    }
  }

  void anneal_finalists() {
    if (anneals_recipes_ || ledger_.is_near_bound()) return;
    finalists_.resize(std::min(finalists_.size(), guess::kFinalistsAnnealed));
    for (Trial& trial : finalists_) {
      trial.verdict = {std::move(trial.verdict.plan)};
      Plan& plan = trial.verdict.plan;
      plan.refine_placement = plan.can_refine_placement() && plan.uses(Optimization::Placement);
    }
    ledger_.run(finalists_, {});
  }

  void polish() {
    const int64_t patience = effort_.patience_per_layer * (std::ssize(layers_.list) + 1);
    double to_beat = ledger_.best().verdict.cost;
    for (int64_t seed = 0, last_gain = 0; ledger_.share_spent() < 1 && seed - last_gain < patience; seed += batch_) {
      const Trial& best = ledger_.best();
      const MoveContext context{graph_, layers_, chip_, options_, *best.shortlists, best.verdict.blame};
      std::vector<Trial> batch(batch_);
      parallel_for(batch_, [&](int64_t index) {
        if (std::optional<Plan> plan = moved_plan(best.verdict.plan, context, seed + index))
          batch[index] = {best.recipe, best.shortlists, {std::move(*plan)}};
      });
      ledger_.run(batch, best.verdict);
      if (guess::kLeastGain * ledger_.best().verdict.cost >= to_beat) continue;
      to_beat = ledger_.best().verdict.cost;
      last_gain = seed + batch_;
    }
  }

  const Graph& graph_;
  WeightLayers layers_;
  const Chip& chip_;
  const CompileOptions& options_;
  guess::Effort effort_;
  const Mapping& first_;

  Ledger ledger_;
  std::vector<Recipe> tried_;
  std::vector<Trial> finalists_;  // of the recipes
  int64_t trial_work_ = 1;        // of the first plan, without annealing
  int64_t budget_ = 0;            // of work
  bool anneals_recipes_ = true;
  int64_t batch_ = guess::kSmallBatch;
};

}  // namespace

Verdict search_plans(const Mapping& first, const Graph& graph, const Chip& chip, const CompileOptions& options,
                     double bound, const Judge& judge) {
  return Search(first, graph, chip, options, bound, judge).run();
}

}  // namespace pimcc
