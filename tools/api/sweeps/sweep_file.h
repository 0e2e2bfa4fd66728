// Sweep files: a sweep's options as JSON.
#pragma once

#include <filesystem>

#include "tools/api/calls/sweep.h"
#include "tools/api/options.h"

namespace pimcc::api {

/// Hands each entry to the option of its name. Files that are read are relative to the sweep file's folder.
void apply_sweep_file(const std::filesystem::path& file, const OptionTable& table, std::vector<SweepAxis>& axes);

}  // namespace pimcc::api
