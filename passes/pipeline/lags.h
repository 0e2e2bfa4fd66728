// Overlapping the samples of a stream.
#pragma once

#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// Cuts the tasks, by their depth, into at most so many stretches. Each stretch lags one sample behind the one before.
void assign_lags(SpatialModule& module, int64_t samples_in_flight);

}  // namespace pimcc
