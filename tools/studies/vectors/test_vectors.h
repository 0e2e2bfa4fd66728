// Files for a hardware test bench: what each array group holds, reads and gives in one run. See docs/formats.md.
#pragma once

#include <filesystem>

#include "sim/device/device.h"

namespace pimcc::api {

/// As one of the shell's extended globs.
constexpr const char* kVectorFileNames =
    "@(products.json|scales.json|@(core+([0-9])_@(memory|group+([0-9])_*)|global_memory|@(input|output)_+([0-9])).hex)";

struct VectorCounts {
  int64_t groups = 0;  // rows of products.json
  int64_t products = 0;
};

/// Runs the program in the chip's arithmetic. `limit` is the most products that are kept of each group. The files
/// replace all earlier ones with such names.
VectorCounts write_test_vectors(const Program& program, const Chip& chip, const Calibration& calibration,
                                const std::vector<Tensor>& inputs, int64_t limit, const std::filesystem::path& folder);

}  // namespace pimcc::api
