// Papers give one cost in several forms: as a power, or as the energy of a use, of a whole product or of a bit.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/target/chip.h"

namespace pimcc {

/// The keys that can be set but are not stored, because they stand for the energy of a whole access or flit.
std::vector<std::string> bit_cost_keys();

/// `given` holds the keys that the user states, and `chip` has their values. A cost stated in one form replaces what
/// the chip had in another, so that nothing is paid for twice.
void reconcile_cost_forms(Chip& chip, const std::map<std::string, std::string>& given);

}  // namespace pimcc
