// The check that every call makes before it works: no output may destroy a file.
#pragma once

#include "tools/api/options.h"

namespace pimcc::api {

/// Refuses an output that would replace an input, another output, a program's file, or a file of another kind.
void guard_files(const OptionTable& table);

}  // namespace pimcc::api
