// Where a program's scales come from: the user's samples, an earlier calibration, or the input at hand.
#pragma once

#include <functional>

#include "tools/driver/calibration_store.h"

namespace pimcc::api {

/// From the samples in a file, or the token ids for a language model.
Calibration calibrate_on_file(const Program& program, const Chip& chip, const std::string& file, Reporter& reporter);

/// Gives a program that has just been compiled that calibration, unless `file` is empty.
void fix_scales(Program& program, const std::string& file, Reporter& reporter);

/// The stored calibration. Without one, that of `on_own_input`, with a note that names `own_input`. This is not stored,
/// since it would be wrong for the next input.
Calibration stored_or_own(const std::filesystem::path& folder, const Program& program, const Chip& chip,
                          std::string_view own_input, const std::function<Calibration()>& on_own_input,
                          Reporter& reporter);

}  // namespace pimcc::api
