// The moves of the search that change the whole mapping: the mapper runs again, with another recipe.
#pragma once

#include <functional>
#include <vector>

#include "ir/plan/options.h"
#include "ir/target/chip.h"
#include "scheduler/map/recipe.h"

namespace pimcc {

/// What is tried at any effort, besides the mapper's `own`. With rewriting, those are the other `working_sizes`,
/// and a phase for each layer.
std::vector<Recipe> opening_recipes(const Recipe& own, const Chip& chip, Objective objective,
                                    const std::vector<int64_t>& working_sizes);

/// Leaves the recipe as it is where it does not apply.
using RecipeMove = std::function<void(Recipe&)>;
RecipeMove both(RecipeMove first, RecipeMove second);
/// Those that pay most often come first, since a large model can afford only a few.
std::vector<RecipeMove> recipe_moves(const Chip& chip, Objective objective);

}  // namespace pimcc
