// The resistance of a crossbar's wires.
#pragma once

#include <cstdint>
#include <span>

namespace pimcc::device {

/// The resistance from one cell to the next, in the reciprocal of the cells' unit.
struct Segments {
  double in_rows = 0;
  double in_columns = 0;
};

/// Replaces each cell's conductance by the current that its column delivers for a unit voltage on its row alone. The
/// circuit is linear, so products with these are its exact answer to any input.
///
/// Rows are driven before the first column, and columns are held at 0 V after the last row. `cells` is row-major.
void apply_wire_resistance(std::span<float> cells, int64_t columns, Segments segments);

}  // namespace pimcc::device
