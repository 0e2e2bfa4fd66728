// What follows from a lowering: the tiles and crossbars of each part of a lane.
#pragma once

#include <memory>
#include <span>

#include "ir/plan/layers.h"
#include "ir/plan/plan.h"

namespace pimcc {

/// One split of one block's tiles.
struct PartCut {
  Block block;
  std::shared_ptr<const std::vector<Tile>> block_tiles;  // blocks with as many channels share them
  std::span<const Tile> tiles;                           // those of this split
  int64_t crossbars = 0;                                 // with the copies
};

/// The first of `tiles` tiles in a split; split number `splits` gives the end.
inline int64_t split_start(int64_t tiles, int64_t splits, int64_t split) { return tiles * split / splits; }

/// The parts of one lane, by block and then by split. None on the vector unit.
std::vector<PartCut> cut_lane(const WeightLayer& layer, const Lowering& lowering, const Chip& chip);

/// The crossbars of each of those parts.
std::vector<int64_t> part_crossbars(const WeightLayer& layer, const Lowering& lowering, const Chip& chip);

}  // namespace pimcc
