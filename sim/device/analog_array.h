// One array group as hardware: weights sliced over cells, inputs sliced over passes, an ADC on every column.
// A digital array is the same with perfect cells and exact sums.
#pragma once

#include <vector>

#include "sim/device.h"
#include "sim/device/noise.h"
#include "sim/values/matrix_product.h"

namespace pimcc::device {

/// Codes from 0 to `top` stand for (code - zero) * step. A real zero is exact.
struct InputQuantiser {
  InputQuantiser(const TileRanges& ranges, int64_t bits);

  int64_t bits;
  double top;
  double step;
  double zero;
};

class AnalogArray {
 public:
  /// `programming` draws the cells' faults; with null they are perfect.
  AnalogArray(const float* weights, int64_t rows, int64_t cols, int64_t weight_bits, bool differential,
              const Chip& chip, NoiseSource* programming);
  AnalogArray(const AnalogArray&) = delete;
  AnalogArray& operator=(const AnalogArray&) = delete;

  void multiply(const MvmulBatch& batch, const TileRanges& ranges) const;
  /// Raises `column_max` to the column sums that the batch produces.
  void observe(const MvmulBatch& batch, const TileRanges& ranges, std::vector<double>& column_max) const;

  int64_t weight_slices() const { return slices_; }

 private:
  /// What one conversion covers: a slice of the input's bits, on some of the rows.
  struct Pass {
    int64_t shift;
    double drive;  // the root of the summed squares of the digits
    double* sums;  // one for each physical column
  };

  void slice_weights(const float* weights, int64_t weight_bits);
  int64_t most_pass_bits() const;
  int64_t pass_bits(int64_t input_bits) const;
  /// What a row with this slice of its input adds to the variance of the read noise.
  int64_t noise_weight(int64_t value) const;
  bool sums_fit_floats() const;
  void disturb_cells(NoiseSource& noise);
  void quantise(const float* input, const InputQuantiser& quantiser, int32_t* codes) const;
  template <typename Visit>
  void for_each_pass(const int32_t* codes, int64_t input_bits, Visit visit) const;
  void column_sums(int64_t band, std::span<const float* const> digits, double* sums) const;
  void convert_and_add(const Pass& pass, const TileRanges& ranges, double* totals) const;

  const Chip& chip_;
  const int64_t rows_;
  const int64_t cols_;
  const int64_t signs_;  // 2 for differential pairs
  const bool signed_cells_;
  int64_t slices_ = 0;
  int64_t width_ = 0;  // physical columns: by sign, then slice, then column
  int64_t cell_bits_ = 0;
  double full_conductance_ = 0;
  double offset_ = 0;
  double gain_ = 1;
  std::vector<double> weight_step_;  // by column
  std::vector<double> weight_sum_;   // by column, of the integer weights
  std::vector<float> cells_;
  std::pmr::monotonic_buffer_resource packed_;
  std::vector<values::Matrix> bands_;  // the rows that the DACs drive at once
};

}  // namespace pimcc::device
