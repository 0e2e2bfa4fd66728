// The changes to a chip that answer each cause of its time.
#pragma once

#include <vector>

#include "ir/plan/options.h"
#include "ir/target/description.h"
#include "sim/timing/timing.h"

namespace pimcc::api {

struct ChipChange {
  Cause answers{};
  std::vector<ChipSetting> settings;
};

/// Those that should pay for that run, the most promising first. Some may be impossible on this chip.
std::vector<ChipChange> promising_changes(const Chip& chip, const TimingResult& timing, Objective objective);

}  // namespace pimcc::api
