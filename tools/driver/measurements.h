// How accurate `run`, `generate` and `accuracy` found a program, kept with it for its report.
#pragma once

#include <filesystem>

#include "ir/base/json.h"
#include "ir/target/chip.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

/// Measurements are an object with a member for each command. This gives one that has only that of `command`.
Json measurement(const char* command, const Chip& chip, Json figures);

/// The figures of those that were made on this chip.
Json measured_on(const Chip& chip, const Json& measurements);

/// Empty if the folder has none.
Json read_measurements(const std::filesystem::path& folder);
/// Adds to those of a program's folder. One that cannot be written gives a note.
void store_measurements(const std::filesystem::path& folder, const Json& measurements, Reporter& reporter);

}  // namespace pimcc::api
