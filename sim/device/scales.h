// What the whole numbers of a format stand for. docs/program.md defines each rounding.
#pragma once

#include <algorithm>
#include <cmath>

#include "ir/program/program.h"

namespace pimcc {

/// A float holds every whole number of so many bits, so wider ones count as that.
constexpr int64_t kFloatBits = 24;

/// The whole numbers from `lowest` to `highest` stand for their multiples of `step`. 0 is among them.
struct Scale {
  /// So that a float32 holds both a step and its inverse.
  static constexpr double kFinestStep = 0x1p-126;

  double step = 1;
  double lowest = 0;
  double highest = 1;

  /// Codes that spread over the range from `least` to `most`, which holds 0.
  static Scale of_codes(double least, double most, int64_t bits, int32_t input_zero) {
    const double top = std::ldexp(1, static_cast<int>(std::min(bits, kFloatBits))) - 1;
    if (input_zero != ArraySetup::kRealInputs) return {1, -static_cast<double>(input_zero), top - input_zero};
    const double step = most > least ? std::max((most - least) / top, kFinestStep) : 1;
    const double zero = std::nearbyint(-least / step);
    return {step, -zero, top - zero};
  }

  /// Where there are bits to spare, one of them guards against sums that calibration did not see.
  static Scale of_sums(double largest, int64_t bits) {
    const double top = std::max(std::ldexp(1, static_cast<int>(std::min(bits, kFloatBits)) - 1) - 1, 1.0);
    return {largest > 0 ? std::max(largest * (bits > kByteBits ? 2 : 1) / top, kFinestStep) : 1, -top, top};
  }

  bool operator==(const Scale&) const = default;
};

}  // namespace pimcc
