// One array group as hardware: weights sliced over cells, inputs sliced over passes, an ADC on every column.
// A digital array is the same with perfect cells and exact sums.
#pragma once

#include <vector>

#include "sim/device/adc_range.h"
#include "sim/device/cells.h"
#include "sim/device/column_loops.h"
#include "sim/device/device.h"
#include "sim/device/digit_product.h"
#include "sim/values/array_model.h"

namespace pimcc::device {

class AnalogArray {
 public:
  /// It refers to the chip. `programming` is as for Cells.
  AnalogArray(const Tile& tile, const Chip& chip, NoiseSource* programming);

  /// Before multiply(). `scales` are those of the program's formats.
  void set_ranges(const TileRanges& ranges, std::span<const Scale> scales);
  /// Returns how many sums saturated.
  int64_t multiply(const MvmulBatch& batch) const;

  /// Adds the batch's column sums to their slice's histogram: the largest of each pass, and all those of one mvmul
  /// in `stride`.
  void observe(const MvmulBatch& batch, const TileRanges& ranges, uint64_t stride,
               std::span<SumHistogram> slices) const;

  int64_t weight_slices() const { return cells_.slices; }
  /// The codes that its DACs take.
  InputCodes driven_codes(int64_t input_bits) const;

 private:
  /// What one conversion covers: a slice of an input's bits, on some of the rows.
  struct Pass {
    int64_t member;  // among the inputs at hand
    DigitField field;
    double power;  // of its digits, to which the variance of the read noise is proportional
  };

  bool has_noisy_dacs() const { return chip_.device.dac_noise > 0 && !chip_.crossbar.digital; }
  void set_adc_ranges();
  int64_t most_pass_bits() const;
  int64_t pass_bits(int64_t input_bits) const;
  double power_of(std::span<const int32_t> codes, DigitField field) const;
  /// Calls visit(pass, sums, their unit) for the inputs whose codes these are. Each has a source of noise, unless the
  /// DACs are taken as perfect.
  template <typename Visit>
  void for_each_pass(std::span<const int32_t> codes, int64_t input_bits, std::span<NoiseSource> noises,
                     Visit visit) const;
  std::span<const double> wide_sums(std::span<const int32_t> codes, int64_t first_row, DigitField field,
                                    NoiseSource* noise) const;
  template <typename Sum>
  void convert(const Pass& pass, std::span<const Sum> sums, double unit, NoiseSource& noise, double* totals) const;
  void shift_and_add(const double* totals, double code_sum, double zero, std::span<double> products) const;

  void log(std::span<const int32_t> codes, double zero, std::span<const double> products, ProductLog& log) const;

  const Chip& chip_;
  const ArraySetup setup_;
  Cells cells_;
  /// The rows that the DACs drive at once. If they are packed, cells_ drops its conductances.
  std::vector<DigitProduct> bands_;

  TileRanges ranges_;
  Scale codes_;
  Scale sums_;
  std::vector<float> factors_;  // the scaler's, by column
  double adc_top_ = 0;
  std::vector<double> adc_steps_;  // by slice
  std::vector<double> per_step_;   // by physical column; empty if sums pass unrounded
  std::vector<float> narrow_per_step_;
  std::vector<float> adc_deviations_;  // by physical column; empty if the ADCs add no noise
};

/// How inputs of that range become codes of so many bits.
InputCodes input_codes(const TileRanges& ranges, int64_t bits, const ArraySetup& setup);

}  // namespace pimcc::device
