#include "sim/device/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

namespace pimcc::device {
namespace {

std::vector<float> normal_quantiles(size_t count) {
  std::vector<double> upper_half;
  double x = 0;
  double squares = 0;
  for (size_t i = count / 2; i < count; ++i) {
    const double probability = (static_cast<double>(i) + 0.5) / static_cast<double>(count);
    for (int step = 0; step < 6; ++step) {  // Newton's method, from the quantile before
      const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
      x += (probability - std::erfc(-x / std::numbers::sqrt2) / 2) / density;
    }
    upper_half.push_back(x);
    squares += 2 * x * x;
  }
  std::vector<float> quantiles;
  for (const double quantile : upper_half) {
    const auto unit = static_cast<float>(quantile / std::sqrt(squares / static_cast<double>(count)));
    quantiles.insert(quantiles.end(), {unit, -unit});
  }
  return quantiles;
}

/// Its beginning follows once more, so that a run may start anywhere. std::shuffle differs between libraries.
std::vector<float> shuffle(std::vector<float> values) {
  std::mt19937_64 random;
  for (size_t left = values.size(); left > 1; --left) std::swap(values[left - 1], values[random() % left]);
  for (int64_t index = 0; index < NoiseSource::kLongestRun; ++index) values.push_back(values[index]);
  return values;
}

}  // namespace

NoiseSource::NoiseSource(std::initializer_list<int64_t> identity) {
  static const std::vector<float> quantiles = normal_quantiles(kQuantileMask + 1);
  static const std::vector<float> shuffled = shuffle(quantiles);
  quantiles_ = quantiles.data();
  shuffled_ = shuffled.data();
  for (const int64_t part : identity) {
    state_ ^= static_cast<uint64_t>(part);
    state_ = next();
  }
}

}  // namespace pimcc::device
