// Which taps of a window meet the input, along one axis. The others meet padding, which needs no product.
#pragma once

#include <algorithm>
#include <map>

#include "ir/base/arithmetic.h"
#include "ir/plan/tile.h"

namespace pimcc {

struct Taps {
  std::map<int64_t, int64_t> outputs_by_count;  // how many outputs have so many taps within the input
  int64_t most = 0;                             // of one output

  Taps(const ConvShape& shape, int axis) {
    const int64_t kernel = shape.window.kernel[axis];
    if (kernel == 1 && shape.origin(axis, 0) >= 0 && shape.origin(axis, shape.out[axis] - 1) < shape.in[axis]) {
      outputs_by_count[most = 1] = shape.out[axis];
      return;
    }
    for (int64_t output = 0; output < shape.out[axis]; ++output) {
      const auto taps_before = [&](int64_t input) {
        const int64_t distance = std::max<int64_t>(input - shape.origin(axis, output), 0);
        return std::min(ceil_div(distance, shape.window.dilations[axis]), kernel);
      };
      const int64_t count = taps_before(shape.in[axis]) - taps_before(0);
      ++outputs_by_count[count];
      most = std::max(most, count);
    }
  }
};

}  // namespace pimcc
