#include "sim/device/analog_array.h"

#include <algorithm>
#include <cmath>

#include "ir/support/arithmetic.h"

namespace pimcc::device {
namespace {

constexpr int64_t kFloatBits = 24;  // a float32 value has no more to give

double largest_code(int64_t bits) { return std::ldexp(1, static_cast<int>(bits)) - 1; }

/// A NaN becomes `low`.
double limit(double value, double low, double high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

template <typename T>
T* grown(std::vector<T>& buffer, int64_t size) {
  if (std::ssize(buffer) < size) buffer.resize(size);
  return buffer.data();
}

}  // namespace

InputQuantiser::InputQuantiser(const TileRanges& ranges, int64_t input_bits)
    : bits(std::min(input_bits, kFloatBits)),
      top(largest_code(bits)),
      step(ranges.input_max > ranges.input_min ? (ranges.input_max - ranges.input_min) / top : 1),
      zero(std::nearbyint(-ranges.input_min / step)) {}

AnalogArray::AnalogArray(const float* weights, int64_t rows, int64_t cols, int64_t weight_bits, bool differential,
                         const Chip& chip, NoiseSource* programming)
    : chip_(chip),
      rows_(rows),
      cols_(cols),
      signs_(differential ? 2 : 1),
      signed_cells_(chip.crossbar.signed_cells && !differential) {
  slice_weights(weights, std::min(weight_bits, kFloatBits));
  if (programming != nullptr && !chip.crossbar.digital) disturb_cells(*programming);
  for (int64_t first = 0; first < rows; first += chip.dac.count) {
    bands_.emplace_back(&cells_[first * width_], std::min(chip.dac.count, rows - first), width_).pack(packed_);
  }
  if (sums_fit_floats()) cells_ = std::vector<float>();  // only the packed copy is read from now on
}

int64_t AnalogArray::most_pass_bits() const { return std::max(chip_.dac.bits, chip_.adc.integrated_bits); }

int64_t AnalogArray::pass_bits(int64_t input_bits) const {
  if (chip_.adc.integrated_bits == 0) return std::min(chip_.dac.bits, input_bits);
  return ceil_div(input_bits, ceil_div(input_bits, chip_.adc.integrated_bits));
}

int64_t AnalogArray::noise_weight(int64_t value) const {
  if (chip_.adc.integrated_bits == 0) return value * value;
  // Each digit is a read of its own, which counts by its place.
  const int64_t mask = (int64_t{1} << chip_.dac.bits) - 1;
  int64_t squares = 0;
  for (int64_t place = mask; value != 0; place <<= chip_.dac.bits) {
    const int64_t digit = value & place;
    squares += digit * digit;
    value -= digit;
  }
  return squares;
}

bool AnalogArray::sums_fit_floats() const {
  const auto rows = static_cast<double>(std::min(chip_.dac.count, rows_));
  return rows * largest_code(most_pass_bits()) * full_conductance_ < largest_code(kFloatBits);
}

void AnalogArray::slice_weights(const float* weights, int64_t weight_bits) {
  cell_bits_ = std::min(chip_.crossbar.cell_bits, weight_bits);
  slices_ = ceil_div(weight_bits, cell_bits_);
  // A weight's sign chooses the device of the pair, so its one slice spans only the other bits.
  full_conductance_ = largest_code(signed_cells_ && slices_ == 1 ? cell_bits_ - 1 : cell_bits_);
  width_ = signs_ * slices_ * cols_;
  const double largest = largest_code(weight_bits - 1);
  offset_ = signs_ == 1 && !signed_cells_ ? largest + 1 : 0;

  weight_step_.assign(cols_, 0);
  weight_sum_.assign(cols_, 0);
  for (int64_t i = 0; i < rows_ * cols_; ++i) {
    weight_step_[i % cols_] = std::max(weight_step_[i % cols_], std::abs(weights[i]) / largest);
  }
  cells_.assign(rows_ * width_, 0);
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t col = 0; col < cols_; ++col) {
      const double step = weight_step_[col];
      const double weight = step > 0 ? std::nearbyint(limit(weights[row * cols_ + col] / step, -largest, largest)) : 0;
      weight_sum_[col] += weight;
      const auto stored = static_cast<int64_t>(std::abs(weight + offset_));
      const bool is_negative = weight + offset_ < 0;
      const float sign = is_negative && signed_cells_ ? -1 : 1;
      float* cell = &cells_[row * width_ + (is_negative && !signed_cells_ ? slices_ * cols_ : 0) + col];
      for (int64_t slice = 0; slice < slices_; ++slice) {
        cell[slice * cols_] = sign * static_cast<float>(stored >> slice * cell_bits_ & ((1 << cell_bits_) - 1));
      }
    }
  }
}

void AnalogArray::disturb_cells(NoiseSource& noise) {
  const Device& device = chip_.device;
  const double age = std::log(device.drift_seconds);
  if (device.drift_compensation) gain_ = std::exp(device.drift_exponent * age);
  for (int64_t row = 0; row < rows_; ++row) {
    for (float& cell : std::span(&cells_[row * width_], width_)) {
      // Every cell takes the same draws, so that changing one setting leaves the other faults where they were.
      const double programmed = cell + device.programming_noise * full_conductance_ * noise.normal();
      const double exponent = device.drift_exponent + device.drift_spread * noise.normal();
      const double fault = noise.uniform();
      cell = static_cast<float>(age > 0 ? programmed * std::exp(-exponent * age) : programmed);
      if (fault < device.stuck_off) cell = 0;
      if (fault >= 1 - device.stuck_on) cell = static_cast<float>(full_conductance_);
    }
  }
}

void AnalogArray::quantise(const float* input, const InputQuantiser& quantiser, int32_t* codes) const {
  for (int64_t row = 0, rows = rows_; row < rows; ++row) {
    codes[row] =
        static_cast<int32_t>(limit(std::nearbyint(input[row] / quantiser.step) + quantiser.zero, 0, quantiser.top));
  }
}

void AnalogArray::column_sums(int64_t band, std::span<const float* const> digits, double* sums) const {
  const int64_t rows = std::min(chip_.dac.count, rows_ - band * chip_.dac.count);
  const int64_t count = std::ssize(digits) * width_;
  if (cells_.empty()) {
    thread_local std::vector<float> narrow;
    bands_[band].multiply(digits, grown(narrow, count));
    std::copy_n(narrow.data(), count, sums);
    return;
  }
  std::fill_n(sums, count, 0);  // too large for float32 to add exactly
  for (const float* pass : digits) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* cells = &cells_[(band * chip_.dac.count + row) * width_];
      for (int64_t column = 0; column < width_; ++column)
        sums[column] += static_cast<double>(pass[row]) * cells[column];
    }
    sums += width_;
  }
}

template <typename Visit>
void AnalogArray::for_each_pass(const int32_t* codes, int64_t input_bits, Visit visit) const {
  thread_local std::vector<float> digit_buffer;
  thread_local std::vector<double> sum_buffer;
  const int64_t bits = pass_bits(input_bits);
  const int32_t mask = (1 << bits) - 1;
  float* const digits = grown(digit_buffer, kFloatBits * rows_);
  double* const sums = grown(sum_buffer, kFloatBits * width_);
  for (int64_t band = 0; band < std::ssize(bands_); ++band, codes += chip_.dac.count) {
    const int64_t rows = std::min(chip_.dac.count, rows_ - band * chip_.dac.count);
    std::array<const float*, kFloatBits> driven{};
    std::array<Pass, kFloatBits> passes{};
    size_t count = 0;
    for (int32_t shift = 0; shift < input_bits; shift += static_cast<int32_t>(bits)) {
      float* line = digits + count * rows;
      int64_t squares = 0;
      for (int64_t row = 0; row < rows; ++row) {
        const int32_t digit = codes[row] >> shift & mask;
        line[row] = static_cast<float>(digit);
        squares += noise_weight(digit);
      }
      if (squares == 0) continue;  // no current flows, so there is neither signal nor noise
      driven[count] = line;
      passes[count] = {shift, std::sqrt(static_cast<double>(squares)), sums + count * width_};
      ++count;
    }
    column_sums(band, {driven.data(), count}, sums);
    std::for_each_n(passes.begin(), count, visit);
    if (rows < chip_.dac.count) break;
  }
}

void AnalogArray::convert_and_add(const Pass& pass, const TileRanges& ranges, double* totals) const {
  const Device& device = chip_.device;
  const int64_t cols = cols_;
  const double top = signed_cells_ ? std::max(largest_code(chip_.adc.bits - 1), 1.0) : largest_code(chip_.adc.bits);
  const double bottom = signed_cells_ ? -top : 0;
  const double possible = static_cast<double>(std::min(chip_.dac.count, chip_.crossbar.rows)) *
                          largest_code(most_pass_bits()) * full_conductance_;
  for (int64_t plane = 0; plane < signs_ * slices_; ++plane) {
    const int64_t slice = plane % slices_;
    const double* sums = pass.sums + plane * cols;
    const double place =
        (plane < slices_ ? gain_ : -gain_) * static_cast<double>(int64_t{1} << (pass.shift + slice * cell_bits_));
    if (device.lossless_adc || chip_.crossbar.digital) {
      for (int64_t col = 0; col < cols; ++col) totals[col] += place * sums[col];
      continue;
    }
    // A step below one unit would resolve nothing more.
    const double step = std::max((device.calibrate_adc ? ranges.column_max[slice] : possible) / top, 1.0);
    const double per_step = 1 / step;
    for (int64_t col = 0; col < cols; ++col)
      totals[col] += place * step * std::nearbyint(limit(sums[col] * per_step, bottom, top));
  }
}

void AnalogArray::multiply(const MvmulBatch& batch, const TileRanges& ranges) const {
  const Device& device = chip_.device;
  const InputQuantiser quantiser(ranges, batch.input_bits);
  const double top = std::max(largest_code(batch.output_bits - 1), 1.0);
  // Where there are bits to spare, one of them guards against values that calibration did not see.
  const double output_step = ranges.output_max * (batch.output_bits > 8 ? 2 : 1) / top;
  std::vector<int32_t> codes(rows_);
  std::vector<double> totals(cols_);
  const bool is_noisy = device.read_noise > 0 && !chip_.crossbar.digital;
  for (size_t member = 0; member < batch.inputs.size(); ++member) {
    quantise(batch.inputs[member], quantiser, codes.data());
    int64_t code_sum = 0;
    for (const int32_t code : codes) code_sum += code;
    std::fill(totals.begin(), totals.end(), -offset_ * static_cast<double>(code_sum));
    NoiseSource noise({device.seed, batch.core, batch.ids[member].instruction, batch.ids[member].sample, 1});
    for_each_pass(codes.data(), quantiser.bits, [&](const Pass& pass) {
      if (is_noisy) noise.perturb(pass.sums, width_, device.read_noise * full_conductance_ * pass.drive);
      convert_and_add(pass, ranges, totals.data());
    });
    float* output = batch.outputs + member * cols_;
    for (int64_t col = 0, cols = cols_; col < cols; ++col) {
      const double unit = quantiser.step * weight_step_[col];  // the real value of 1 in the integer product
      const double step = std::max(output_step, unit);
      const double product = totals[col] - quantiser.zero * weight_sum_[col];
      output[col] = static_cast<float>(step * std::nearbyint(limit(product * (unit / step), -top, top)));
    }
  }
}

void AnalogArray::observe(const MvmulBatch& batch, const TileRanges& ranges, std::vector<double>& column_max) const {
  const InputQuantiser quantiser(ranges, batch.input_bits);
  std::vector<int32_t> codes(rows_);
  for (const float* input : batch.inputs) {
    quantise(input, quantiser, codes.data());
    for_each_pass(codes.data(), quantiser.bits, [&](const Pass& pass) {
      for (int64_t plane = 0; plane < signs_ * slices_; ++plane) {
        const double* sums = pass.sums + plane * cols_;
        const auto [least, most] = std::minmax_element(sums, sums + cols_);
        column_max[plane % slices_] = std::max({column_max[plane % slices_], -*least, *most});
      }
    });
  }
}

}  // namespace pimcc::device
