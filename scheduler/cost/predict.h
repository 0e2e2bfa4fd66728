// Whole lists of ops on the compiler's clock, in ns.
#pragma once

#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// On an idle core that holds the operands.
double body_ns(const Body& body, const Program& image, const Chip& chip);

/// The latency of a verified module.
double predict_latency(const CoreModule& module);

}  // namespace pimcc
