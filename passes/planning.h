// The mapper's plan, or a refusal whose remedy has been tried.
#pragma once

#include "scheduler/mapping/mapping.h"

namespace pimcc {

/// If the chip is too small, the UserError names a larger one, and says what else would stand in the way there.
Mapping map_or_refuse(const Graph& graph, const Chip& chip, const CompileOptions& options);

}  // namespace pimcc
