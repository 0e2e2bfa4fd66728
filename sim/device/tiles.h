// A program's distinct tiles: array groups of one layer with the same matrix and formats are replicas of one tile.
// So are slots of one layer with the same number.
#pragma once

#include <map>
#include <vector>

#include "ir/program/program.h"

namespace pimcc::device {

struct Tile {
  const float* weights;  // null in slots
  int32_t rows;
  int32_t cols;
  ArraySetup setup;
  int32_t layer = kNoLayer;
  int32_t core_kind = 0;
  int32_t weight_bits = 0;  // 0 if no mvmul uses it
  /// Of a tile that is written into a slot: its core, and its first crossbar there.
  std::optional<std::array<int64_t, 2>> site;
  int64_t die = 0;  // the chip that it lies on, of several

  /// The chip as this tile sees it: that of its kind of core, with its layer's own `device.*` keys.
  Chip chip_within(const Chip& whole) const;
};

struct Tiles {
  /// Refuses a tile that is used with two widths.
  explicit Tiles(const Program& program);

  std::vector<Tile> list;
  std::vector<std::vector<size_t>> of_group;  // by core, then group

  /// A layer that the vector unit multiplies is calibrated like a tile, and numbered on from them.
  struct VectorLayer {
    size_t index;
    const VectorWeights* weights;
  };
  std::map<int32_t, VectorLayer> vector_layers;

  size_t calibrated_count() const { return list.size() + vector_layers.size(); }
};

}  // namespace pimcc::device
