#include "sim/device/column_loops.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "sim/device/cloned.h"

namespace pimcc::device {
namespace {

/// A NaN becomes `low`.
template <typename Real>
[[gnu::always_inline]] inline Real limit(Real value, Real low, Real high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

template <typename Real, typename Sum>
[[gnu::always_inline]] inline void convert(std::span<const Sum> sums, const Conversion& conversion,
                                           const Real* per_step, double* __restrict totals) {
  const auto unit = static_cast<Real>(conversion.unit);
  const auto bottom = static_cast<Real>(conversion.bottom);
  const auto top = static_cast<Real>(conversion.top);
  const auto place = static_cast<Real>(conversion.place);
  const auto deviation = static_cast<Real>(conversion.deviation / std::numbers::sqrt2);
  const float* const first = conversion.noise[0];
  const float* const second = conversion.noise[1];
  const float* const adc_noise = conversion.adc_noise;
  const float* const adc_deviations = conversion.adc_deviations;
  for (size_t column = 0; column < sums.size(); ++column) {
    Real value = static_cast<Real>(sums[column]) * unit;
    if (first != nullptr) value += deviation * (first[column] + second[column]);
    if (adc_noise != nullptr) value += adc_deviations[column] * adc_noise[column];
    if (per_step != nullptr) value = std::nearbyint(limit(value * per_step[column], bottom, top));
    totals[column] += place * value;
  }
}

template <typename Digit>
[[gnu::always_inline]] inline void write_as(std::span<const int32_t> codes, DigitField field, char* __restrict line) {
  for (size_t row = 0; row < codes.size(); ++row) {
    const auto digit = static_cast<Digit>(codes[row] >> field.shift & field.mask);
    std::memcpy(line + row * sizeof(Digit), &digit, sizeof(Digit));
  }
}

}  // namespace

PIMCC_CLONED int64_t quantise_input(const float* input, const InputCodes& scale, std::span<int32_t> codes) {
  const auto [top, step, zero] = scale;
  int64_t sum = 0;
  for (size_t row = 0; row < codes.size(); ++row) {
    codes[row] = static_cast<int32_t>(limit(std::nearbyint(input[row] / step) + zero, 0.0, top));
    sum += codes[row];
  }
  return sum;
}

PIMCC_CLONED void round_levels(std::span<const float> weights, double step, double largest, int32_t* levels) {
  for (size_t row = 0; row < weights.size(); ++row) {
    const double level = weights[row] / step;
    levels[row] =
        static_cast<int32_t>(std::nearbyint(limit(std::abs(level) < HUGE_VAL ? level : 0, -largest, largest)));
  }
}

PIMCC_CLONED void write_slice(std::span<const int32_t> numbers, int32_t sign, DigitField field, float* cells) {
  for (size_t column = 0; column < numbers.size(); ++column)
    cells[column] = static_cast<float>(std::max(sign * numbers[column], 0) >> field.shift & field.mask);
}

PIMCC_CLONED double digit_power(std::span<const int32_t> codes, DigitField field) {
  if (field.mask == 1) {
    int32_t count = 0;
    for (const int32_t code : codes) count += code >> field.shift & 1;
    return count;
  }
  uint64_t squares = 0;
  for (const int32_t code : codes) {
    const auto digit = static_cast<uint32_t>(code >> field.shift & field.mask);
    squares += uint64_t{digit} * digit;
  }
  return static_cast<double>(squares);
}

PIMCC_CLONED void write_digits(std::span<const int32_t> codes, DigitField field, bool as_bytes, void* line) {
  if (as_bytes) return write_as<int8_t>(codes, field, static_cast<char*>(line));
  write_as<int16_t>(codes, field, static_cast<char*>(line));
}

PIMCC_CLONED void convert_sums(std::span<const int32_t> sums, const Conversion& conversion, double* totals) {
  convert(sums, conversion, conversion.narrow_per_step, totals);
}

void convert_sums(std::span<const double> sums, const Conversion& conversion, double* totals) {
  convert(sums, conversion, conversion.per_step, totals);
}

PIMCC_CLONED void add_plane(std::span<double> results, const double* totals, double worth) {
  for (size_t column = 0; column < results.size(); ++column) results[column] += worth * totals[column];
}

PIMCC_CLONED void round_results(std::span<const double> products, const double* units, const double* steps, double top,
                                float* outputs) {
  for (size_t column = 0; column < products.size(); ++column) {
    const double count = limit(products[column] * (units[column] / steps[column]), -top, top);
    outputs[column] = static_cast<float>(steps[column] * std::nearbyint(count));
  }
}

PIMCC_CLONED int64_t scale_results(std::span<double> products, double per_grain, const float* factors, double top,
                                   float* sums) {
  int64_t saturated = 0;
  for (size_t column = 0; column < products.size(); ++column) {
    products[column] = std::nearbyint(products[column] * per_grain);
    const double sum = std::nearbyint(products[column] * factors[column]);
    saturated += std::abs(sum) > top ? 1 : 0;
    sums[column] = static_cast<float>(limit(sum, -top, top) + 0.0);  // a whole number has one zero
  }
  return saturated;
}

PIMCC_CLONED int32_t largest_magnitude(std::span<const int32_t> sums) {
  int32_t largest = 0;
  for (const int32_t sum : sums) largest = std::max(largest, std::abs(sum));
  return largest;
}

double largest_magnitude(std::span<const double> sums) {
  double largest = 0;
  for (const double sum : sums) largest = std::max(largest, std::abs(sum));
  return largest;
}

}  // namespace pimcc::device
