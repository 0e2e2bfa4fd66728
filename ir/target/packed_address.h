// Local addresses of elements below 8 bits that lie side by side. See "Narrow elements" in docs/program.md.
#pragma once

#include <cstdint>

#include "ir/base/arithmetic.h"

namespace pimcc {

/// In a register, the top bit marks it, the next three hold the width, and the rest the index.
struct PackedAddress {
  static constexpr int32_t kIndexBits = 28;
  /// Every bit of a memory up to this size has an index.
  static constexpr int64_t kLargestMemory = int64_t{1} << (kIndexBits - 3);
  static constexpr int64_t kFirst = INT32_MIN + (int64_t{1} << kIndexBits);

  int32_t bits = 1;
  int64_t index = 0;  // the element begins at bit index x bits of the memory

  static bool is_one(int64_t address) { return address < 0 && address >= kFirst; }
  static PackedAddress decoded(int64_t address) {
    return {static_cast<int32_t>((address - INT32_MIN) >> kIndexBits), address & ((1 << kIndexBits) - 1)};
  }
  /// The first element that begins in that byte or later.
  static PackedAddress from_byte(int64_t byte, int32_t bits) { return {bits, ceil_div(8 * byte, bits)}; }
  /// What so many elements take, from any byte on.
  static int64_t bytes_of(int64_t count, int32_t bits) {
    return bytes_for_bits(count * bits + (8 % bits == 0 ? 0 : bits - 1));
  }

  int64_t encoded() const { return INT32_MIN + (int64_t{bits} << kIndexBits) + index; }
};

/// A *pipe* carries values from one stream instruction to the next, and lies in no memory. Its addresses are like
/// packed ones, with a width of 0.
struct PipeAddress {
  static constexpr int64_t kFirst = INT32_MIN;
  static constexpr int64_t kCount = 1 << 24;

  static bool is_one(int64_t address) { return address >= kFirst && address < PackedAddress::kFirst; }
};

}  // namespace pimcc
