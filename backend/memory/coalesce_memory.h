#pragma once

#include "ir/code/core_module.h"
#include "ir/plan/options.h"

namespace pimcc {

/// Gives buffers addresses, shared where their lives do not overlap, and spills what does not fit.
void coalesce_memory(CoreModule& module, const CompileOptions& options);

}  // namespace pimcc
