// The first half of enumerating a layer's lowerings: how its weights are cut into blocks and tiles.
#pragma once

#include "scheduler/map/candidates.h"

namespace pimcc {

/// A lowering of which only form, tile_rows and block_filters are decided.
struct WeightCut {
  Lowering lowering;
  StepCost step;
};

/// For each size of block worth trying, the forms that no other beats.
std::vector<WeightCut> promising_cuts(const WeightLayer& layer, const Chip& chip, const CompileOptions& options,
                                      const CandidateLimits& limits);

/// The most rows of partial sums that a box hands to the one below.
inline int64_t carried_rows(const ConvShape& shape, const TileForm& form) {
  return form.halo(shape, 0) + form.pack[0] - 1;
}

}  // namespace pimcc
