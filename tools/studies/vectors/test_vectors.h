// Files for a hardware test bench: what each array group holds, reads and gives in one run. See docs/formats.md.
#pragma once

#include <filesystem>

#include "sim/device/device.h"

namespace pimcc::api {

struct VectorCounts {
  int64_t groups = 0;  // rows of products.json
  int64_t products = 0;
};

/// Runs the program in the chip's arithmetic. `limit` is the most products that are kept of each group.
VectorCounts write_test_vectors(const Program& program, const Chip& chip, const Calibration& calibration,
                                const std::vector<Tensor>& inputs, int64_t limit, const std::filesystem::path& folder);

}  // namespace pimcc::api
