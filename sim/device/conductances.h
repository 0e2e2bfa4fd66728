// The conductances that a simulated chip's cells were programmed to.
#pragma once

#include "ir/base/npz.h"
#include "ir/program/program.h"

namespace pimcc {

/// In µS, after `device.drift_time`: an array of crossbars × rows × columns for each analog array group that keeps its
/// matrix, named as "core3_group0". A cell that the group does not use has 0.
NamedArrays programmed_conductances(const Program& program, const Chip& chip);

}  // namespace pimcc
