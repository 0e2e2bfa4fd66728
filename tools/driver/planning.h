// The pass `map`: the mapper's plan, or a refusal whose remedy has been tried.
#pragma once

#include "tools/driver/compilation.h"

namespace pimcc {

/// Gives the compilation the user's plan, verified and completed, or else the mapper's.
void make_plan(Compilation& compilation);

/// How many of the chips to try. The counts do not depend on how many there are, so more chips are never slower.
std::vector<int64_t> chip_counts(const Graph& graph, const Chip& chip);

/// A plan that was made for the first `count` of the chips, as one for all of them.
Plan on_first_chips(Plan plan, int64_t count, const Chip& chip);

/// So many chips as the user left open: the fewest that hold the weights.
Chip with_needed_chips(const Graph& graph, const Chip& chip);

/// The same as map_or_refuse(), but always with phases.
Mapping map_with_rewriting(const Graph& graph, const Chip& chip, const CompileOptions& options);

/// Rewrites crossbars only if the weights do not fit. If the chip is too small and cannot be rewritten,
/// the UserError names a larger one, and says what else would stand in the way there.
Mapping map_or_refuse(const Graph& graph, const Chip& chip, const CompileOptions& options);

}  // namespace pimcc
