// Sees the values that a run multiplies and moves, without changing them.
#pragma once

#include "sim/values/array_model.h"

namespace pimcc {

/// Calls for different cores come from many threads, but those for one core come one after the other.
class DataObserver {
 public:
  virtual ~DataObserver() = default;
  /// A run of so many samples begins. What came before it does not count: a run may start over.
  virtual void begin(int64_t samples) = 0;
  virtual void multiplies(const MvmulBatch& batch) = 0;
  /// A send, ld or st, with a float for each address.
  virtual void moves(int64_t core, int64_t instruction, std::span<const float> values) = 0;
};

}  // namespace pimcc
