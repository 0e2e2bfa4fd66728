// pimsim-nn's chip and network files.
#pragma once

#include "ir/base/json.h"
#include "ir/target/chip.h"

namespace pimcc {

/// The content of its `chip_config`. Its network file is relative to `folder`.
Chip chip_from_pimsim(const Json& config, const std::string& folder);
/// The paths of its powers and energies that are not 0, and that the chip has no place for.
std::vector<std::string> unread_pimsim_costs(const Json& config);

/// The chip file, which names `network_file`, and that file.
Json chip_to_pimsim(const Chip& chip, const std::string& network_file);
Json network_to_pimsim(Chip chip);
/// The keys that change the chip's arrays, and for which that format has no place.
std::vector<std::string> keys_lost_in_pimsim(const Chip& chip);

}  // namespace pimcc
