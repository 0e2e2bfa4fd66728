// Where a single score passes from class 0 to class 1.
#pragma once

#include <span>

#include "sim/device/accuracy.h"

namespace pimcc::device {

/// 0.5 for a probability, and 0 for a logit. `scores` are the ideal ones of the data. Refuses whole numbers.
double usual_threshold(const Program& program, const ValueEngine& engine, const DataSet& data,
                       std::span<const float> scores);

}  // namespace pimcc::device
