// A tile's weights as the conductances of its cells.
#pragma once

#include <vector>

#include "sim/device/noise.h"
#include "sim/device/scales.h"
#include "sim/device/tiles.h"

namespace pimcc::device {

/// A weight is an integer, its level, times its column's step. Conductances count in the unit of a slice's levels.
struct Cells {
  /// The two devices of a signed cell.
  enum class Pairs : uint8_t { Subtracted, Apart };

  /// `programming` draws the cells' faults, and brings in the wires; with null both are perfect.
  Cells(const Tile& tile, const Chip& chip, NoiseSource* programming, Pairs pairs = Pairs::Subtracted);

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
  /// Row by row: the level that each weight's cells stand for, with the gain. Perfect cells give multiples of the
  /// grain.
  std::vector<double> levels() const;
  /// Where a cell lies. `index` counts within a row of the conductances.
  std::array<int64_t, 2> crossbar_and_column(int64_t index, int64_t weights_per_row) const;
};

/// For the cells of an array group that keeps its matrix.
inline NoiseSource programming_noise(const Chip& chip, int64_t core, int64_t group) {
  return NoiseSource{chip.device.seed, core, group};
}

/// One column of a tile as the signed integers that its cells stand for.
std::vector<int32_t> column_codes(const Tile& tile, int64_t col, bool by_offset);

/// Rounds weights that the vector unit multiplies, where they lie among the constants, as cells would hold them.
void round_weights(const VectorWeights& weights, std::span<float> constants);

}  // namespace pimcc::device
