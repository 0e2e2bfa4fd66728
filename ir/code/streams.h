// What turns a plain list of ops into one for a core with loops and stages.
#pragma once

#include "ir/code/core_module.h"

namespace pimcc {

/// Joins neighbours that differ only by a constant step of their addresses into one repeated op.
void roll_repeats(std::vector<Op>& ops);

/// Makes a pipe of each buffer from `first_scratch` on that only carries values from one stream op to the next.
void lay_pipes(std::vector<Op>& ops, const std::vector<Buffer>& buffers, BufferId first_scratch, const Chip& chip);

}  // namespace pimcc
