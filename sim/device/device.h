// Device numerics: mvmuls through quantised inputs, cells and ADCs, with noise. docs/device.md has the equations.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/base/json.h"
#include "sim/device/scales.h"
#include "sim/values/array_model.h"
#include "sim/values/engine.h"

namespace pimcc {

/// What one tile saw during calibration. Its replicas share it.
struct TileRanges {
  double input_min = 0;
  double input_max = 0;
  double output_max = 0;
  std::vector<double> column_max;  // the largest column sum, for each slice of the weights
  /// For each slice, the best ranges of ADCs with 1, 2, ... bits of magnitude. Wider ones span column_max.
  std::vector<std::vector<double>> adc_ranges;

  double adc_range(int64_t slice, int64_t magnitude_bits) const {
    const bool is_listed = slice < std::ssize(adc_ranges) && magnitude_bits <= std::ssize(adc_ranges[slice]);
    return is_listed ? adc_ranges[slice][magnitude_bits - 1] : column_max[slice];
  }
  bool operator==(const TileRanges&) const = default;
};

struct Calibration {
  std::string conditions;  // the program and the slicing that it holds for
  int64_t samples = 0;
  std::vector<TileRanges> tiles;
  std::vector<Scale> scales;  // one for each of the program's formats
  bool is_fixed = false;      // by samples that the user chose for this, so that no measurement replaces it
  bool operator==(const Calibration&) const = default;
};

/// Each sample is the program's inputs. The engine is that of the same program and chip.
Calibration calibrate(const Program& program, const Chip& chip, const ValueEngine& engine,
                      const std::vector<std::vector<Tensor>>& samples);
/// The same for runs that the caller makes, twice over, with the arrays that it is given.
Calibration calibrate(const Program& program, const Chip& chip, int64_t samples,
                      const std::function<void(ArrayModel&)>& run_all);

bool calibration_applies(const Calibration& calibration, const Program& program, const Chip& chip);
Json calibration_to_json(const Calibration& calibration);
Calibration calibration_from_json(const Json& json);

/// The chip's crossbars, programmed with chip.device.seed. For ValueOptions::arrays. It refers to the program.
std::unique_ptr<ArrayModel> make_device_arrays(const Program& program, const Chip& chip,
                                               const Calibration& calibration);

}  // namespace pimcc
