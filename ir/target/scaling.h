// How the costs of a part follow its size.
#pragma once

#include <string>
#include <vector>

#include "ir/target/chip.h"

namespace pimcc {

/// `chip` has new sizes, and the costs that `before` had at its own. Brings them up to date by chip.scaling.
void rescale(Chip& chip, const Chip& before);

/// The keys of the costs that follow this key under those rules.
std::vector<std::string> costs_scaled_by(const std::string& key, const Scaling& rule);

}  // namespace pimcc
