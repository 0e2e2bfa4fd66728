// From the spatial level to the core level.
#pragma once

#include "ir/code/core_module.h"
#include "ir/plan/options.h"
#include "scheduler/cost/task_graph.h"

namespace pimcc {

/// `bookings` is what verify_schedule() gives for the module's schedule.
CoreModule insert_channels(const SpatialModule& spatial, const std::vector<Booking>& bookings,
                           const CompileOptions& options);

}  // namespace pimcc
