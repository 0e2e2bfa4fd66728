// The ranges for device numerics, kept beside a program.
#pragma once

#include <filesystem>
#include <optional>

#include "sim/device/device.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

/// Nothing if the folder has none that suits this program and chip.
std::optional<Calibration> stored_calibration(const std::filesystem::path& folder, const Program& program,
                                              const Chip& chip, Reporter& reporter);
/// A folder that cannot be written gives a warning.
void store_calibration(const std::filesystem::path& folder, const Calibration& calibration, Reporter& reporter);

}  // namespace pimcc::api
