#include "sim/device/activity.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "sim/device/cells.h"
#include "sim/device/cloned.h"

namespace pimcc::activity {
namespace {

constexpr double kRowUnit = 0x1p-16;
constexpr int32_t kMagnitudeMask = 0x7fffffff;  // of a float's bits
constexpr int32_t kInfinity = 0x7f800000;

/// How signed integers lie in digits.
struct Digits {
  int32_t bits = 1;
  int32_t digit_bits = 1;
  bool is_magnitude = false;  // else the integer plus `offset`, wrapped
  int32_t offset = 0;

  int32_t top() const { return (1 << bits) - 1; }
  /// Half of the most that the digits can add up to.
  double mean_level() const {
    const int32_t whole_digits = bits / digit_bits;
    return real(whole_digits * ((1 << digit_bits) - 1) + (1 << bits % digit_bits) - 1) / 2;
  }
};

Digits digits_of(int64_t bits, int64_t digit_bits, bool is_magnitude, bool has_sign) {
  const int64_t held = is_magnitude && has_sign ? std::max<int64_t>(bits - 1, 1) : bits;
  return {static_cast<int32_t>(held), static_cast<int32_t>(std::min(digit_bits, held)), is_magnitude};
}

/// Adds the sum of the digits of each code, less `zero`, to its level. It spoils the codes.
PIMCC_CLONED void add_levels(std::span<int32_t> codes, int32_t zero, const Digits& digits,
                             uint32_t* __restrict levels) {
  const int32_t top = digits.top();
  const int32_t offset = digits.offset;
  if (digits.is_magnitude) {
    for (int32_t& code : codes) code = std::min(std::abs(code - zero), top);
  } else {
    for (int32_t& code : codes) code = (code - zero + offset) & top;
  }
  const int32_t mask = (1 << digits.digit_bits) - 1;
  for (int32_t shift = 0; shift < digits.bits; shift += digits.digit_bits) {
    for (size_t row = 0; row < codes.size(); ++row) levels[row] += codes[row] >> shift & mask;
  }
}

struct LevelSums {
  uint64_t plain = 0;
  uint64_t weighted = 0;
};

PIMCC_CLONED LevelSums sum_levels(std::span<const uint32_t> levels, const uint32_t* weights) {
  LevelSums sums;
  for (size_t row = 0; row < levels.size(); ++row) {
    sums.plain += levels[row];
    sums.weighted += uint64_t{levels[row]} * weights[row];
  }
  return sums;
}

/// The bits of the largest finite magnitudes below and above 0. Magnitudes are in the order of their bits.
PIMCC_CLONED std::array<int32_t, 2> extremes(std::span<const float> values) {
  int32_t below = 0;
  int32_t above = 0;
  for (const float& value : values) {
    const auto bits = std::bit_cast<int32_t>(value);
    const int32_t magnitude = (bits & kMagnitudeMask) < kInfinity ? bits & kMagnitudeMask : 0;
    const int32_t if_negative = bits >> 31;
    below = std::max(below, magnitude & if_negative);
    above = std::max(above, magnitude & ~if_negative);
  }
  return {below, above};
}

struct BitCount {
  int64_t values = 0;
  int64_t set_halves = 0;  // twice the set bits
};

/// An address that holds no number, as the rest of a wide element may, does not count.
PIMCC_CLONED BitCount count_bits(std::span<const float> values, int32_t bits, bool has_codes) {
  const int32_t top = (1 << bits) - 1;
  const int32_t largest_code = has_codes ? std::bit_cast<int32_t>(static_cast<float>(top)) : 0;
  BitCount count;
  for (const float& value : values) {
    const auto pattern = std::bit_cast<int32_t>(value);
    const int32_t magnitude = pattern & kMagnitudeMask;
    const auto whole = static_cast<int32_t>(std::bit_cast<float>(magnitude <= largest_code ? pattern : 0));
    int32_t set = 0;
    for (int32_t bit = 0; bit < kByteBits; ++bit) set += (whole & top) >> bit & 1;
    const int32_t halves = static_cast<float>(whole) == value ? 2 * set : bits;
    count.values += magnitude <= kInfinity ? 1 : 0;
    count.set_halves += magnitude <= kInfinity ? halves : 0;
  }
  return count;
}

}  // namespace

Rows::Rows(const device::Tile& tile, const Chip& chip) {
  // So few that their levels add up within 32 bits.
  constexpr int64_t kColumnsAtOnce = 128;
  const int64_t bits = std::min<int64_t>(tile.weight_bits, kFloatBits);
  const bool is_digital = chip.crossbar.digital;
  Digits digits = digits_of(bits, is_digital ? 1 : chip.crossbar.cell_bits, !chip.has_offset(), true);
  if (chip.has_offset() && !is_digital) digits.offset = 1 << (bits - 1);
  std::vector<double> totals(tile.rows);
  for (int64_t first = 0; first < tile.cols; first += kColumnsAtOnce) {
    std::vector<uint32_t> levels(tile.rows);
    for (int64_t col = first; col < std::min<int64_t>(first + kColumnsAtOnce, tile.cols); ++col) {
      std::vector<int32_t> codes = device::column_codes(tile, col, chip.has_offset());
      add_levels(codes, 0, digits, levels.data());
    }
    for (int64_t row = 0; row < tile.rows; ++row) totals[row] += levels[row];
  }
  const double dense = tile.cols * digits.mean_level();
  for (const double total : totals) each.push_back(static_cast<uint32_t>(std::lround(total / dense / kRowUnit)));
  mean = std::accumulate(each.begin(), each.end(), 0.0) * kRowUnit / tile.rows;
}

Product of_product(const float* input, const device::InputCodes& scale, int64_t bits, const Rows& rows,
                   const Chip& chip) {
  thread_local std::vector<int32_t> codes;
  thread_local std::vector<uint32_t> levels;
  const int64_t digit_bits = chip.crossbar.digital ? 1 : chip.dac.bits;
  const bool is_magnitude = digit_bits > 1 || chip.dac.signed_inputs || chip.crossbar.phases > 1;
  const Digits digits = digits_of(bits, digit_bits, is_magnitude, scale.zero > 0);
  codes.resize(rows.each.size());
  levels.assign(rows.each.size(), 0);
  device::quantise_input(input, scale, codes);
  add_levels(codes, static_cast<int32_t>(scale.zero), digits, levels.data());
  const LevelSums sums = sum_levels(levels, rows.each.data());
  const double dense = real(std::ssize(levels)) * digits.mean_level();
  return {static_cast<double>(sums.plain) / dense, rows.mean, static_cast<double>(sums.weighted) * kRowUnit / dense};
}

TileRanges range_of(std::span<const float> input) {
  const auto [below, above] = extremes(input);
  return {.input_min = -std::bit_cast<float>(below), .input_max = std::bit_cast<float>(above)};
}

double of_message(std::span<const float> values, int32_t code_bits) {
  const int32_t bits = code_bits > 0 ? code_bits : static_cast<int32_t>(kByteBits);
  const BitCount count = count_bits(values, bits, code_bits > 0);
  if (count.values == 0) return 1;
  const double set = std::min(real(count.set_halves) / real(count.values * 2 * bits), 0.5);
  // A wire toggles where one of two bits in a row is set: half of the time if they are random.
  return 4 * set * (1 - set);
}

}  // namespace pimcc::activity
