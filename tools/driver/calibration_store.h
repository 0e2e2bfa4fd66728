// The scales and ranges for device numerics, kept with a program.
#pragma once

#include <filesystem>
#include <optional>

#include "sim/device/device.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

/// The folder's, or else the program's own. Nothing if there is none that suits this program and chip.
std::optional<Calibration> stored_calibration(const std::filesystem::path& folder, const Program& program,
                                              const Chip& chip, Reporter& reporter);
/// A folder that cannot be written gives a warning.
void store_calibration(const std::filesystem::path& folder, const Calibration& calibration, Reporter& reporter);

}  // namespace pimcc::api
