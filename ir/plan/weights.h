// Packing the weights, which comes last: until then an array group only says which tile it holds.
#pragma once

#include "ir/plan/cut.h"
#include "ir/program/program.h"

namespace pimcc {

/// The matrices that a program's groups will hold. The `offset` of a group that is no slot is an index into them.
struct UnpackedWeights {
  /// For the offset of a slot whose matrix is made at run time.
  static constexpr int64_t kNoMatrix = -1;

  struct Layer {
    std::shared_ptr<const Tensor> weights;
    ConvShape shape;
    std::vector<PartCut> lane;
    int64_t weight_bytes = 1;
  };
  struct Matrix {
    size_t layer;
    Block block;
    const Tile* tile;                // one of the layer's
    bool stays = false;              // in some group, for good
    std::optional<int64_t> address;  // in the global memory, from where it is written into slots

    int64_t columns() const { return tile->pixels() * block.filters; }
    int64_t size() const { return tile->rows * columns(); }
  };

  std::vector<Layer> layers;
  std::vector<Matrix> matrices;
};

/// Fills Program::weights, with equal matrices stored once, and points the groups there. The matrices of
/// slots join the constants. Does nothing a second time.
void pack_weights(Program& program);

}  // namespace pimcc
