#include "sim/device/adc_range.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "ir/base/arithmetic.h"

namespace pimcc::device {

void SumHistogram::add(double sum, uint64_t weight) {
  largest_ = std::max(largest_, std::abs(sum));
  const auto whole = static_cast<int64_t>(std::min(std::abs(sum), 0x1p62));
  if (whole == 0) return;  // every range gets it right
  for (; whole >> bin_bits_ >= kBins; ++bin_bits_) {
    for (int64_t bin = 0; bin < kBins; ++bin)
      weights_[bin] = bin < kBins / 2 ? weights_[2 * bin] + weights_[2 * bin + 1] : 0;
  }
  weights_[whole >> bin_bits_] += weight;
}

double SumHistogram::error(double step, double top) const {
  // Clipping always errs downwards, so it adds up over passes, slices and tiles, where rounding partly cancels.
  // Fitted on an MNIST network and a ResNet-8.
  constexpr double kClippingWeight = 16;
  const double width = std::ldexp(1, bin_bits_);
  const double rounding = step == 1 ? 0 : step * step / 12;  // within a wide bin
  double total = 0;
  for (int64_t bin = 0; bin < kBins && real(bin) * width <= largest_; ++bin) {
    if (weights_[bin] == 0) continue;
    const double sum = std::min(real(bin + 1) * width - 1, largest_);
    const double miss = sum - step * std::min(std::floor(sum / step + 0.5), top);
    double cost = width == 1 ? miss * miss : rounding;
    if (sum > step * top) cost = kClippingWeight * miss * miss;
    total += static_cast<double>(weights_[bin]) * cost;
  }
  return total;
}

std::vector<double> SumHistogram::best_ranges() const {
  constexpr int kRangesTried = 12;
  constexpr double kShrink = 0.9;  // from one to the next
  constexpr size_t kMostBits = 16;
  std::vector<double> ranges;
  for (double top = 1; top < largest_ && ranges.size() < kMostBits; top = 2 * top + 1) {
    double best = 1;  // a step that misses no whole sum, but clips
    double least = error(best, top);
    double step = largest_ / top;
    for (int tried = 0; tried < kRangesTried && step > 1; ++tried, step *= kShrink) {
      const double found = error(step, top);
      if (found < least) std::tie(best, least) = std::pair(step, found);
    }
    ranges.push_back(best * top);
  }
  return ranges;
}

}  // namespace pimcc::device
