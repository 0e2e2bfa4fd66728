// The search has two phases, each a greedy walk that tries a batch of moves from the best so far.
//
//   recipes   the mapper runs again on fewer cores, with smaller buffers, or with other weights in its estimate
//             (recipes.h). Each move is tried once, and then at random; moves that gain are also tried together
//   polish    one or a few layers change, mostly those with much of the critical path (plan_moves.h)
#include "scheduler/search/search.h"

#include <algorithm>
#include <random>

#include "ir/base/limits.h"
#include "ir/base/parallel.h"
#include "scheduler/search/plan_moves.h"
#include "scheduler/search/recipes.h"

namespace pimcc {
namespace {

struct Trial {
  Recipe recipe;
  std::shared_ptr<const Shortlists> shortlists;
  std::optional<Verdict> verdict;  // none if it was refused
  int64_t work = 0;
};

int64_t annealing_work(const Plan& plan) {
  if (!plan.refine_placement) return 0;
  return std::min(guess::kMostAnnealingWork, plan.placed_parts() * guess::kAnnealingWorkPerPart);
}

class Search {
 public:
  Search(const Graph& graph, const Chip& chip, const CompileOptions& options, const Judge& judge)
      : graph_(graph), layers_(find_weight_layers(graph, chip)), chip_(chip), options_(options), judge_(judge) {}

  Verdict run(Mapping first) {
    best_.recipe = first.recipe;
    std::vector<int64_t> sizes;
    if (first.recipe.working_crossbars > 0) sizes = working_sizes(smallest_footprint(graph_, chip_).crossbars, chip_);
    std::vector<Recipe> openings = opening_recipes(first.recipe, chip_, options_.objective, sizes);
    judge_mapping(best_, std::move(first));
    tried_.push_back(best_.recipe);
    most_instructions_ = guess::kMostTrialGrowth * best_.verdict->instructions + guess::kSmallProgram;

    if (chip_.has_product_loops() && options_.objective == Objective::Latency) {
      largest_program_ = std::max(static_cast<int64_t>(guess::kLoopProgramGrowth * real(best_.verdict->instructions)),
                                  guess::kSmallLoopProgram);
    }

    const int64_t affordable = std::max<int64_t>(1, guess::kOpeningInstructions / (best_.verdict->instructions + 1));
    openings.resize(std::min(affordable, std::ssize(openings)));
    // Other objectives open with several trials, so their searches get more work too.
    const guess::Effort& effort = guess::kEfforts.at(options_.effort);
    budget_ =
        std::max(effort.least_work, effort.trials * best_.work * std::ssize(openings) / 2 + effort.trials * best_.work);
    trials_allowed_ = effort.trials_per_layer * (std::ssize(layers_.list) + 1);
    batch_ = budget_ > guess::kTrialsForLargeBatches * best_.work ? guess::kLargeBatch : guess::kSmallBatch;
    try_recipes(openings);
    spent_ = trials_ = 0;
    if (options_.effort > 0) {
      walk_recipes();
      polish();
    }
    return std::move(*best_.verdict);
  }

 private:
  double share_spent() const {
    return options_.effort == 0 ? 0 : std::max(real(spent_) / real(budget_), real(trials_) / real(trials_allowed_));
  }

  void judge_plan(Trial& trial, Plan plan) const {
    trial.work += guess::kWorkPerTrial + annealing_work(plan) + chip_.cores * guess::kWorkPerCore;
    trial.verdict = judge_(std::move(plan), most_instructions_);
    trial.work += trial.verdict->work;
  }

  void judge_mapping(Trial& trial, Mapping mapping) const {
    trial.work += mapping.estimates / guess::kEstimatesPerWork;
    trial.shortlists = std::move(mapping.shortlists);
    judge_plan(trial, std::move(mapping.plan));
  }

  /// Runs make(index, trial) for each, and keeps the best. Returns those that beat the best before them.
  std::vector<int64_t> run_batch(int64_t count, const std::function<void(int64_t, Trial&)>& make) {
    std::vector<Trial> batch(count, Trial{best_.recipe, best_.shortlists});
    parallel_for(count, [&](int64_t index) {
      try {
        make(index, batch[index]);
      } catch (const DoesNotFit&) {
        batch[index].work += best_.work / guess::kRefusalsPerTrial;
      }
    });
    const double to_beat = best_.verdict->cost;
    std::vector<int64_t> gainers;
    for (int64_t index = 0; index < count; ++index) {
      Trial& trial = batch[index];
      spent_ += trial.work;
      ++trials_;
      if (!trial.verdict || trial.verdict->cost >= to_beat || trial.verdict->instructions > largest_program_) continue;
      gainers.push_back(index);
      if (trial.verdict->cost < best_.verdict->cost) best_ = std::move(trial);
    }
    if (options_.search_progress) options_.search_progress(std::min(share_spent(), 1.0), best_.verdict->cost);
    return gainers;
  }

  std::vector<int64_t> try_recipes(const std::vector<Recipe>& recipes) {
    tried_.insert(tried_.end(), recipes.begin(), recipes.end());
    return run_batch(std::ssize(recipes), [&](int64_t index, Trial& trial) {
      trial.recipe = recipes[index];
      judge_mapping(trial, map_layers(graph_, chip_, options_, trial.recipe));
    });
  }

  void walk_recipes() {
    const std::vector<RecipeMove> moves = recipe_moves(chip_, options_.objective);
    std::mt19937_64 random(1);
    std::vector<RecipeMove> promising;  // they gained, but less than another of their batch
    for (int64_t drawn = 0;
         share_spent() < (drawn < std::ssize(moves) ? guess::kFirstRoundShare : guess::kRecipeShare);) {
      std::vector<RecipeMove> batch;
      std::vector<Recipe> recipes;
      const auto offer = [&](const RecipeMove& move) {
        Recipe recipe = best_.recipe;
        move(recipe);
        if (std::ranges::count(tried_, recipe) + std::ranges::count(recipes, recipe) > 0) return;
        batch.push_back(move);
        recipes.push_back(recipe);
      };
      for (const RecipeMove& move : std::exchange(promising, {})) offer(move);
      for (int64_t draws = 0; std::ssize(batch) < batch_ && draws < guess::kMostDrawsForBatch; ++draws) {
        if (drawn < std::ssize(moves)) {
          offer(moves[drawn]);
        } else {
          const RecipeMove& first = moves[random() % moves.size()];
          const RecipeMove& second = moves[random() % moves.size()];
          offer([&first, &second](Recipe& recipe) {
            first(recipe);
            second(recipe);
          });
        }
        ++drawn;
      }
      if (recipes.empty()) return;  // all that are near the best have been tried
      for (const int64_t index : try_recipes(recipes)) {
        if (recipes[index] != best_.recipe) promising.push_back(batch[index]);
      }
    }
  }

  void polish() {
    while (share_spent() < 1) {
      const MoveContext context{graph_, layers_, chip_, options_, *best_.shortlists, best_.verdict->blame};
      const int64_t first_seed = trials_;
      run_batch(batch_, [&](int64_t index, Trial& trial) {
        if (std::optional<Plan> plan = moved_plan(best_.verdict->plan, context, first_seed + index))
          judge_plan(trial, std::move(*plan));
      });
    }
  }

  const Graph& graph_;
  WeightLayers layers_;
  const Chip& chip_;
  const CompileOptions& options_;
  const Judge& judge_;

  Trial best_;
  std::vector<Recipe> tried_;
  int64_t most_instructions_ = limits::kInstructions;
  int64_t largest_program_ = limits::kInstructions;  // that may win
  int64_t batch_ = 1;
  int64_t budget_ = 0;  // of work
  int64_t spent_ = 0;
  int64_t trials_allowed_ = 0;
  int64_t trials_ = 0;
};

}  // namespace

Verdict search_plans(Mapping first, const Graph& graph, const Chip& chip, const CompileOptions& options,
                     const Judge& judge) {
  return Search(graph, chip, options, judge).run(std::move(first));
}

}  // namespace pimcc
