// Random numbers that depend only on what they are for, never on the order in which threads ask.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace pimcc::device {

class NoiseSource {
 public:
  explicit NoiseSource(std::initializer_list<int64_t> identity);

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// Mean 0 and variance 1, from 16,384 evenly likely quantiles.
  float normal() { return quantiles_[next() & kQuantileMask]; }
  static constexpr int64_t kLongestRun = 1024;
  /// So many such numbers, for one draw: a stretch of the quantiles in a shuffled order.
  const float* normal_run() { return shuffled_ + (next() & kQuantileMask); }

 private:
  static constexpr uint64_t kQuantileMask = (1 << 14) - 1;

  uint64_t next() {  // SplitMix64
    uint64_t bits = state_ += 0x9E37'79B9'7F4A'7C15;
    bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
    return bits ^ bits >> 31;
  }

  uint64_t state_ = 0;
  const float* quantiles_;
  const float* shuffled_;
};

}  // namespace pimcc::device
