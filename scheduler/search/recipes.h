// The moves of the search that change the whole mapping: the mapper runs again, with another recipe.
#pragma once

#include <functional>
#include <vector>

#include "ir/chip/chip.h"
#include "scheduler/mapping/recipe.h"
#include "scheduler/options.h"

namespace pimcc {

/// What is tried at any effort. The first is the mapper's own, and the only one for latency.
std::vector<Recipe> opening_recipes(Objective objective);

/// Leaves the recipe as it is where it does not apply.
using RecipeMove = std::function<void(Recipe&)>;
/// Those that pay most often come first, since a large model can afford only a few.
std::vector<RecipeMove> recipe_moves(const Chip& chip, Objective objective);

}  // namespace pimcc
