// The chips that have a name.
#pragma once

#include <vector>

#include "ir/target/chip.h"

namespace pimcc {

/// As that version of the chip format knows them.
std::vector<Chip> chip_presets(int64_t format_version = kChipFormatVersion);

}  // namespace pimcc
