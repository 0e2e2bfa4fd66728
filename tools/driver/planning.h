// The mapper's plan, or a refusal whose remedy has been tried.
#pragma once

#include "scheduler/map/mapping.h"

namespace pimcc {

/// So many chips as the user left open: the fewest that hold the weights.
Chip with_needed_chips(const Graph& graph, const Chip& chip);

/// The same as map_or_refuse(), but always with phases.
Mapping map_with_rewriting(const Graph& graph, const Chip& chip, const CompileOptions& options);

/// Rewrites crossbars only if the weights do not fit. If the chip is too small and cannot be rewritten,
/// the UserError names a larger one, and says what else would stand in the way there.
Mapping map_or_refuse(const Graph& graph, const Chip& chip, const CompileOptions& options);

}  // namespace pimcc
