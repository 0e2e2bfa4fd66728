#pragma once

#include "ir/code/core_module.h"

namespace pimcc {

/// A plan gives crossbars to tiles that turn out to meet only padding, or outputs that nothing reads.
void drop_idle_groups(CoreModule& module);

}  // namespace pimcc
