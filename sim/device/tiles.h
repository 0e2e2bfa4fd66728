// A program's distinct tiles: array groups of one layer with the same matrix are replicas of one tile. So are
// slots of one layer with the same number.
#pragma once

#include <vector>

#include "ir/program/program.h"

namespace pimcc::device {

struct Tile {
  const float* weights;  // null in slots
  int32_t rows;
  int32_t cols;
  ArraySetup setup;
  int32_t weight_bits = 0;  // 0 if no mvmul uses it
};

struct Tiles {
  /// Refuses a tile that is used with two widths.
  explicit Tiles(const Program& program);

  std::vector<Tile> list;
  std::vector<std::vector<size_t>> of_group;  // by core, then group
};

}  // namespace pimcc::device
