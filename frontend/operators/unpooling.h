// From windows back to the positions that they cover.
#pragma once

#include "frontend/operators/sweeps.h"

namespace pimcc::ops {

/// MaxPool's second result: where in the flattened x each window first has its `largest`. Both are [N, C, spatial...].
Value positions_of_maxima(const Value& x, const Value& largest, const Sweeps& sweeps, bool is_column_major);

Results max_unpool(Op& op);
Results columns_to_image(Op& op);

}  // namespace pimcc::ops
