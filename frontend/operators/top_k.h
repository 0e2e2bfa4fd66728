// The largest elements along an axis, in order.
#pragma once

#include "frontend/onnx/operator.h"

namespace pimcc::ops {

/// Values with their positions.
struct Ranked {
  Value values;
  Value indices;
};

/// By a sorting network, whose depth grows with the logarithms of the count and of the axis. Of equal values, the
/// earlier comes first.
Ranked largest_by_network(const Value& x, int64_t axis, int64_t count);

}  // namespace pimcc::ops
