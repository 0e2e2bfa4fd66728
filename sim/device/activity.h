// How busy values keep arrays and wires. Dense, uniformly random codes have the activity 1, and zeros have 0.
// docs/data_energy.md has the formulas.
#pragma once

#include <span>
#include <vector>

#include "sim/device/column_loops.h"
#include "sim/device/device.h"
#include "sim/device/tiles.h"

namespace pimcc::activity {

/// Of the cells in each row of a tile.
struct Rows {
  Rows(const device::Tile& tile, const Chip& chip);

  std::vector<uint32_t> each;  // in fixed point
  double mean = 0;
};

struct Product {
  double inputs = 0;
  double weights = 0;
  double both = 0;  // the mean over the rows of the one times the other
};

/// `scale` turns the input into codes of so many bits.
Product of_product(const float* input, const device::InputCodes& scale, int64_t bits, const Rows& rows,
                   const Chip& chip);

/// For want of a calibration. It holds 0, and leaves out what is not finite.
TileRanges range_of(std::span<const float> input);

/// Whole numbers count by their bits if they are codes, which have `code_bits`. With 0 bits there are no codes.
double of_message(std::span<const float> values, int32_t code_bits);

}  // namespace pimcc::activity
