// From the varied keys and their values to the settings of a sweep.
#pragma once

#include "tools/api/calls/sweep.h"
#include "tools/studies/sweep/sweep.h"

namespace pimcc::api {

/// Every combination, with the last axis changing fastest. Refuses unknown keys, and values that never make a chip.
/// Warns about keys whose cost is not modelled.
std::vector<SweepSetting> expand_grid(const SweepRequest& request, Reporter& reporter);

}  // namespace pimcc::api
