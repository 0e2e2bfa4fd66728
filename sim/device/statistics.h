// A layer's errors under device numerics, as a few figures. docs/training.md has the model that they are for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/device/accuracy.h"

namespace pimcc::device {

/// Weights count in the largest magnitude of their column, and inputs in their step.
struct LayerStatistics {
  double input_step = 1;
  double input_zero = 0;  // the DACs' code for 0
  /// What cells add to a weight, before any gain: the mean and the deviation, for evenly spaced weights from -1 to 1.
  std::vector<double> cell_errors = {0, 0, 0};
  std::vector<double> cell_deviations = {0, 0, 0};
  double cell_offset = 0;  // that the cells hold beyond each weight. The gains act on it too
  double cell_gain = 1;    // of the wires and the drift compensation
  double wire_variance = 0;
  double die_spread = 0;
  /// What the converters and the read noise make of one column's product: so much of the exact one, so much of the
  /// cells' error, which an ADC can round away, and noise.
  double product_gain = 1;
  double error_gain = 1;
  double product_variance = 0;
  double sum_variance = 0;  // of rounding one product to a partial sum, in the outputs' unit
};

/// By name. The program is calibrated on the samples, and then runs on some of them.
std::map<std::string, LayerStatistics> measure_layers(const Program& program, const Chip& chip, const DataSet& samples);

}  // namespace pimcc::device
