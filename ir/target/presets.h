// The built-in chips, whose files are in presets/.
#pragma once

#include <string>
#include <vector>

#include "ir/target/description.h"

namespace pimcc {

constexpr std::string_view kDefaultChip = "reference";
/// From which a chip file starts if it names no preset.
constexpr std::string_view kChipOfFiles = "mesh256";

std::vector<std::string> chip_preset_names();
/// Null if there is none.
const Chip* find_preset(std::string_view name);

/// Of a preset that exists.
ChipHistory preset_history(std::string_view name);

}  // namespace pimcc
