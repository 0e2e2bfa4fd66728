// The most that a chip's arrays can do.
#pragma once

#include <optional>

#include "ir/target/chip.h"

namespace pimcc {

/// At the chip's `precision`, with every crossbar full and at work. A multiply-add is two operations.
struct Peak {
  std::optional<double> tops;        // none if the arrays take no time
  std::optional<double> tops_per_w;  // of the arrays and their converters alone; none if they take no energy
};

Peak peak_of(const Chip& chip);

}  // namespace pimcc
