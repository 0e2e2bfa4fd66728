// How some rows of one head's cache lie in a memory.
#pragma once

#include <vector>

#include "ir/graph/graph.h"
#include "ir/target/chip.h"

namespace pimcc {

/// Keys and values are floats, or narrower *codes*. Each row of codes then has a *scale*, by which they are multiplied.
class CacheLayout {
 public:
  /// The last two are there only beside codes.
  enum Array : uint8_t { kKeys, kValues, kKeyScales, kValueScales };

  struct Place {
    int64_t offset;     // from the block's first byte
    int64_t row_bytes;  // in addresses, of which a packed element has one
    int32_t bits;
    int32_t packed_bits;
  };

  CacheLayout(const Graph& graph, ValueId attention, const Chip& chip);

  /// 0 for floats.
  int32_t code_bits() const { return code_bits_; }
  /// The width of the elements that lie side by side in a local memory, or 0.
  int32_t packed_bits() const { return packed_bits_; }
  int64_t arrays() const { return code_bits_ != 0 ? 4 : 2; }
  Place place_of(int64_t array, int64_t rows, bool is_local) const;
  /// Of a block of so many rows.
  int64_t bytes(int64_t rows, bool is_local) const { return place_of(arrays(), rows, is_local).offset; }

 private:
  std::array<int64_t, 2> sizes_;  // of a key and of a value
  int32_t float_bits_;
  int32_t code_bits_ = 0;
  int32_t packed_bits_ = 0;
};

}  // namespace pimcc
