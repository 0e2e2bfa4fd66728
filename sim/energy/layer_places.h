// Where each layer of a program lies.
#pragma once

#include <set>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc {

struct LayerPlace {
  int64_t crossbars = 0;    // that it multiplies with
  std::set<int64_t> chips;  // on which it computes; or, if it only moves data, on which it does that

  /// The share of the run in which the average one of those crossbars computes for it.
  double utilisation(const LayerTiming& layer, const TimingResult& timing) const;
};

/// As TimingResult::layers.
std::vector<LayerPlace> layer_places(const Program& program, const Chip& chip);

}  // namespace pimcc
