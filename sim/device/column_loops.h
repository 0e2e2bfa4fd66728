// The inner loops of an analog array: over the rows of an input, and over the columns of a pass.
#pragma once

#include <cstdint>
#include <span>

namespace pimcc::device {

/// Codes from 0 to `top` stand for (code - zero) * step. A real zero is exact.
struct InputCodes {
  double top = 1;
  double step = 1;
  double zero = 0;
};

/// Returns the sum of the codes.
int64_t quantise_input(const float* input, const InputCodes& scale, std::span<int32_t> codes);

/// Some bits of each code.
struct DigitField {
  int32_t shift = 0;
  int32_t mask = 1;
};

/// The sum of the squares of the digits, which stay in their places.
double digit_power(std::span<const int32_t> codes, DigitField field);
void write_digits(std::span<const int32_t> codes, DigitField field, bool as_bytes, void* line);

/// One pass through the ADCs.
struct Conversion {
  double unit = 1;       // of the sums
  double deviation = 0;  // of the read noise
  const float* noise[2] = {};
  const float* adc_noise = nullptr;       // null if the ADCs add none
  const float* adc_deviations = nullptr;  // by column
  const double* per_step = nullptr;       // by column; null if nothing is rounded
  const float* narrow_per_step = nullptr;
  double bottom = 0;
  double top = 0;
  double place = 1;
};

/// Adds each column's code, times the place, to its total.
void convert_sums(std::span<const int32_t> sums, const Conversion& conversion, double* totals);
void convert_sums(std::span<const double> sums, const Conversion& conversion, double* totals);

/// results += worth * totals
void add_plane(std::span<double> results, const double* totals, double worth);

/// Rounds each product, times its unit, to a multiple of its step, of which there are `top` on each side of 0.
void round_results(std::span<const double> products, const double* units, const double* steps, double top,
                   float* outputs);

/// The scaler: makes each product, times `per_grain`, a whole number, and rounds that times its factor to a sum within
/// `top` of 0. Returns how many lay beyond.
int64_t scale_results(std::span<double> products, double per_grain, const float* factors, double top, float* sums);

int32_t largest_magnitude(std::span<const int32_t> sums);
double largest_magnitude(std::span<const double> sums);

/// Whole multiples of the step, up to the largest. What has no finite level gets 0.
void round_levels(std::span<const float> weights, double step, double largest, int32_t* levels);
/// That field of the magnitudes of the numbers with that sign; 0 for the others.
void write_slice(std::span<const int32_t> numbers, int32_t sign, DigitField field, float* cells);

}  // namespace pimcc::device
