// The latency objective: spends the chip's crossbars where they save the most time.
#pragma once

#include <optional>

#include "scheduler/map/draft.h"

namespace pimcc {

struct Allotment {
  Choices choices;
  int64_t crossbars = 0;
  double latency_ns = 0;
};

/// Nothing if even the smallest candidates take more than `crossbars`.
std::optional<Allotment> select_for_latency(const std::vector<Family>& families, int64_t crossbars, const Chip& chip,
                                            const guess::Estimate& guesses);

}  // namespace pimcc
