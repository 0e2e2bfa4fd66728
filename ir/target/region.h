// The part of a chip that a program keeps to. A small model is often faster on a few cores than spread over all.
#pragma once

#include <vector>

#include "ir/target/chip.h"

namespace pimcc {

/// The mesh that a chip of so many cores would have, in the first rows of this chip and around their middle.
/// Of several chips, it may also be the first few.
/// A core's *place* is the number that it would have on that smaller chip.
class CoreRegion {
 public:
  static constexpr int32_t kOutside = -1;

  /// 0 cores is the whole chip. Throws a UserError if the region does not fit.
  CoreRegion(const Chip& chip, int64_t cores);

  /// The chip with only these cores.
  const Chip& chip() const { return chip_; }
  /// By place.
  const std::vector<int32_t>& cores() const { return cores_; }
  int32_t place_of(int32_t core) const { return places_[core]; }

 private:
  Chip chip_;
  std::vector<int32_t> cores_;
  std::vector<int32_t> places_;
};

}  // namespace pimcc
