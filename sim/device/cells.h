// A tile's weights as the conductances of its cells.
#pragma once

#include <vector>

#include "sim/device/noise.h"
#include "sim/device/scales.h"
#include "sim/device/tiles.h"

namespace pimcc::device {

/// A weight is an integer, its level, times its column's step. Conductances count in the unit of a slice's levels.
struct Cells {
  /// `programming` draws the cells' faults, and brings in the wires; with null both are perfect.
  Cells(const Tile& tile, const Chip& chip, NoiseSource* programming);

  int64_t rows = 0;
  int64_t cols = 0;
  int64_t slices = 1;
  int64_t slice_bits = 1;
  int64_t signs = 1;       // 2 if the columns of a pair are converted apart
  bool is_signed = false;  // they are subtracted before the ADC
  double full = 1;         // the conductance of a full cell
  double gain = 1;         // that makes up for drift
  double grain = 1;        // levels are multiples of it

  struct Column {
    double step = 0;
    double offset = 0;  // what its cells hold beyond each level
    double level_sum = 0;
  };
  std::vector<Column> columns;
  /// Row by row. Within a row, a plane of `cols` cells for each slice, and then the same for the negative sign.
  std::vector<float> conductances;

  int64_t planes() const { return signs * slices; }
  int64_t width() const { return planes() * cols; }
};

/// One column of a tile as the signed integers that its cells stand for.
std::vector<int32_t> column_codes(const Tile& tile, int64_t col, bool by_offset);

/// Rounds weights that the vector unit multiplies, where they lie among the constants, as cells would hold them.
void round_weights(const VectorWeights& weights, std::span<float> constants);

}  // namespace pimcc::device
