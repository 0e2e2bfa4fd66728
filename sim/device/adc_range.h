// Chooses the range of an ADC from the column sums that it will see.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace pimcc::device {

/// The magnitudes of one slice's sums. The order in which they are added does not matter.
class SumHistogram {
 public:
  void add(double sum, uint64_t weight);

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
