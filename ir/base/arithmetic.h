// Integer helpers for sizes and addresses, which are 64-bit everywhere.
#pragma once

#include <cstdint>

#include "ir/base/error.h"

namespace pimcc {

/// Rounds towards minus infinity. The divisor is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// Rounds towards plus infinity. The divisor is positive.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

constexpr int64_t bytes_for_bits(int64_t bits) { return ceil_div(bits, 8); }

/// A count, for an estimate.
constexpr double real(int64_t count) { return static_cast<double>(count); }

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} x {} does not fit 64 bits; use smaller sizes", a, b);
  return product;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} does not fit 64 bits; use smaller sizes", a, b);
  return sum;
}

}  // namespace pimcc
