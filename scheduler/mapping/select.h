// The latency objective: spends the chip's crossbars where they save the most time.
#pragma once

#include <optional>

#include "scheduler/mapping/draft.h"

namespace pimcc {

/// Nothing if even the smallest candidates take more than `crossbars`.
std::optional<Choices> select_for_latency(const std::vector<Kind>& kinds, int64_t crossbars, const Chip& chip,
                                          const guess::Estimate& guesses);

}  // namespace pimcc
