#include "scheduler/search/recipes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "scheduler/map/candidates.h"
#include "scheduler/search/guesses.h"

namespace pimcc {
namespace {

RecipeMove avoid(Optimization kind) {
  return [kind](Recipe& recipe) { recipe.avoided.flip(static_cast<size_t>(kind)); };
}

/// On noisy cells, short filters scatter for the sake of accuracy, which the search cannot see.
RecipeMove avoid_scattering(const Chip& chip) {
  if (chip.has_noisy_cells()) return [](Recipe&) {};
  return avoid(Optimization::Kn2row);
}

RecipeMove scale(double guess::Estimate::*field, double factor) {
  return [field, factor](Recipe& recipe) { recipe.estimate.*field *= factor; };
}

RecipeMove scale(double guess::StageGuesses::*field, double factor) {
  return [field, factor](Recipe& recipe) { recipe.stages.*field *= factor; };
}

RecipeMove scale_in_stages(double guess::StageGuesses::*field, double factor) {
  return [field, factor](Recipe& recipe) { recipe.stages.*field *= recipe.staged ? factor : 1; };
}

RecipeMove scale_loaders(double factor) {
  return [factor](Recipe& recipe) { recipe.loader_factor *= factor; };
}

RecipeMove thicken_band(int64_t rows) {
  return [rows](Recipe& recipe) {
    if (recipe.staged) recipe.stages.band_rows = std::max<int64_t>(recipe.stages.band_rows + rows, 1);
  };
}

void take_fitted_estimate(Recipe& recipe) {
  const guess::Estimate own = std::exchange(recipe.estimate, guess::kFittedEstimate);
  recipe.estimate.delay_weight = own.delay_weight;
  recipe.estimate.size_weight = own.size_weight;
}

// Sizes are powers of two, so that chips that differ only in size try the same plans.

RecipeMove shrink_region(const Chip& chip, int halvings) {
  return [all = chip.cores, halvings](Recipe& recipe) {
    const int64_t cores = recipe.region_cores == 0 ? all : recipe.region_cores;
    const auto fewer = static_cast<int64_t>(std::bit_ceil<uint64_t>(cores) >> halvings);
    if (fewer > 0) recipe.region_cores = fewer;
  };
}

RecipeMove grow_region(const Chip& chip) {
  return [all = chip.cores](Recipe& recipe) {
    recipe.region_cores = 2 * recipe.region_cores < all ? 2 * recipe.region_cores : 0;
  };
}

RecipeMove set_buffer(const Chip& chip, int64_t bytes) {
  return [most = buffer_budget(chip), bytes](Recipe& recipe) {
    if (bytes < most) recipe.buffer_bytes = bytes;
  };
}

/// Halves a count that is `all` unless the recipe says otherwise. The kinds of a chip differ in these counts.
RecipeMove halve(const Chip& chip, int64_t Recipe::*field, int64_t all) {
  return [field, all, has_kinds = chip.kind_count() > 1](Recipe& recipe) {
    const auto half = static_cast<int64_t>(std::bit_ceil<uint64_t>(recipe.*field == 0 ? all : recipe.*field) / 2);
    if (half > 0 && !has_kinds && recipe.working_crossbars == 0) recipe.*field = half;
  };
}

}  // namespace

RecipeMove both(RecipeMove first, RecipeMove second) {
  return [first = std::move(first), second = std::move(second)](Recipe& recipe) {
    first(recipe);
    second(recipe);
  };
}

std::vector<Recipe> opening_recipes(const Recipe& own, const Chip& chip, Objective objective,
                                    const std::vector<int64_t>& working_sizes) {
  std::vector<Recipe> recipes;
  for (const int64_t size : working_sizes) {
    if (size != own.working_crossbars) recipes.push_back({.working_crossbars = size});
  }
  // The estimate hopes that the layers of a phase overlap, which they cannot across attention or a global pool.
  if (own.working_crossbars > 0) avoid(Optimization::SharedPhases)(recipes.emplace_back(own));
  if (objective == Objective::Throughput && own.working_crossbars == 0) {
    for (const int64_t samples : guess::kSamplesInFlight)
      recipes.push_back({.estimate = guess::kOverlappedEstimate, .samples_in_flight = samples});
    for (const guess::StageGuesses& stages :
         chip.has_product_loops() ? guess::kStreamingStageTrials : guess::kStageTrials)
      recipes.push_back({.estimate = guess::kStagedEstimate, .staged = true, .stages = stages});
  } else if (objective == Objective::Throughput) {
    for (const int64_t samples : guess::kSamplesInFlight) recipes.emplace_back(own).samples_in_flight = samples;
  } else if (objective == Objective::Energy) {
    recipes.emplace_back(own).estimate.work_weight *= guess::kEnergyWorkFactor;
    avoid(Optimization::Replication)(recipes.emplace_back(own));
  }
  return recipes;
}

std::vector<RecipeMove> recipe_moves(const Chip& chip, Objective objective) {
  using guess::Estimate;
  using guess::StageGuesses;
  std::vector<RecipeMove> moves = {
      take_fitted_estimate,
      scale_loaders(4),
      set_buffer(chip, 4096),
      avoid(Optimization::Pipelining),
      scale(&Estimate::work_weight, 3),
      scale(&StageGuesses::window_tasks_per_core, 0.4),
      scale(&Estimate::task_elements, 0.25),
      set_buffer(chip, 2048),
      [](Recipe& recipe) { recipe.batches_mvmuls = !recipe.batches_mvmuls; },
      avoid_scattering(chip),
      shrink_region(chip, 2),
      scale(&Estimate::message_weight, 3),
      shrink_region(chip, 1),
      shrink_region(chip, 4),
      scale(&Estimate::message_weight, 0.3),
      scale(&Estimate::work_weight, 0.3),
      scale_loaders(0.5),
      set_buffer(chip, 8192),
      scale(&Estimate::span_weight, 3),
      scale(&Estimate::task_elements, 4),
      scale(&StageGuesses::window_tasks_per_core, 2.5),
      halve(chip, &Recipe::core_crossbars, chip.crossbar.count),
      halve(chip, &Recipe::rob_size, std::min(chip.rob_size, guess::kMostMvmulsInFlight)),
      set_buffer(chip, 512),
      scale(&Estimate::span_weight, 0.3),
      set_buffer(chip, 32768),
      grow_region(chip),
      shrink_region(chip, 6),
      [](Recipe& recipe) { recipe.crossbar_share /= 2; },
      avoid(Optimization::Packing),
  };
  // The fitted estimate cuts finely, which seldom pays for a large model if its cores overlap their mvmuls.
  if (chip.rob_size > 1 && !chip.has_product_loops()) std::rotate(moves.begin(), moves.begin() + 1, moves.begin() + 5);
  if (objective == Objective::Throughput) {
    moves.insert(moves.begin() + 1,
                 {scale_in_stages(&StageGuesses::vector_weight, 2), scale_in_stages(&StageGuesses::vector_weight, 0.5),
                  scale_in_stages(&StageGuesses::delay_share, 3), scale_in_stages(&StageGuesses::delay_share, 0.4)});
  }
  if (chip.has_product_loops() && objective == Objective::Throughput) {
    moves.insert(moves.begin() + 1, {thicken_band(2), thicken_band(-2)});
  }
  if (chip.has_product_loops()) {
    // The second is for a program that has little room to grow.
    moves.insert(moves.begin() + 1, {scale(&Estimate::size_weight, 0.2), scale(&Estimate::work_weight, 0.6)});
    moves.emplace_back([](Recipe& recipe) { recipe.keeps_to_loops = false; });
  }
  if (objective == Objective::Energy) moves.push_back(avoid(Optimization::Replication));
  return moves;
}

}  // namespace pimcc
