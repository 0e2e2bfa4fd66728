// Chooses the range of an ADC from the column sums that it will see.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace pimcc::device {

/// The magnitudes of one slice's sums. The order in which they are added does not matter.
class SumHistogram {
 public:
  void add(double sum, uint64_t weight);
  /// The same for each of many, of which none is larger than one that has been added.
  template <typename Sum>
  void add_smaller(std::span<const Sum> sums, double unit, uint64_t weight) {
    for (const Sum sum : sums) {
      const auto whole = static_cast<int64_t>(std::min(std::abs(sum * unit), 0x1p62));
      weights_[whole >> bin_bits_] += whole != 0 ? weight : 0;
    }
  }

  double largest() const { return largest_; }
  /// For ADCs with 1, 2, ... bits of magnitude, as long as those are too few for every sum: the range with the least
  /// squared error, in which clipping counts for more than rounding.
  std::vector<double> best_ranges() const;

 private:
  static constexpr int64_t kBins = 256;

  double error(double step, double top) const;

  double largest_ = 0;
  int bin_bits_ = 0;  // a bin is 2 to this wide
  std::array<uint64_t, kBins> weights_{};
};

}  // namespace pimcc::device
