#include "scheduler/place/cache_layout.h"

#include "ir/base/arithmetic.h"
#include "ir/target/isa.h"

namespace pimcc {

CacheLayout::CacheLayout(const Graph& graph, ValueId attention, const Chip& chip)
    : sizes_{graph.shape(graph[attention].operands[1])[2], graph.shape(attention)[3]},
      float_bits_(graph[attention].type.bits) {
  if (!chip.rules.number_formats || bytes_for_bits(chip.precision.cache) >= bytes_for_bits(float_bits_)) return;
  code_bits_ = static_cast<int32_t>(chip.precision.cache);
  if (code_bits_ < kByteBits && chip.packs_local_memory()) packed_bits_ = code_bits_;
}

CacheLayout::Place CacheLayout::place_of(int64_t array, int64_t rows, bool is_local) const {
  Place place{0, bytes_for_bits(float_bits_), float_bits_, 0};
  if (array < kKeyScales) {
    if (code_bits_ != 0) place.bits = code_bits_;
    if (is_local) place.packed_bits = packed_bits_;
    place.row_bytes = sizes_[array] * bytes_for_bits(place.bits);
  }
  if (array == kKeys) return place;
  const Place before = place_of(array - 1, rows, is_local);
  const int64_t addresses = rows * before.row_bytes;
  const int64_t taken = before.packed_bits != 0 ? PackedAddress::bytes_of(addresses, before.packed_bits) : addresses;
  place.offset = before.offset + taken;
  return place;
}

}  // namespace pimcc
