// Measures the error that each layer's mvmuls add.
#pragma once

#include <map>

#include "sim/device/accuracy.h"
#include "sim/values/array_model.h"

namespace pimcc::device {

/// Passes mvmuls on to the device, and compares each with the exact product. For one thread.
class ErrorMeter : public ArrayModel {
 public:
  ErrorMeter(const Program& program, ArrayModel& device, ArrayModel& ideal)
      : program_(program), device_(device), ideal_(ideal) {}

  void multiply(const MvmulBatch& batch) override;
  std::span<const float> constants() const override { return device_.constants(); }
  void take_inputs(int32_t layer, std::span<float> values) override { device_.take_inputs(layer, values); }

  /// Of all the meters together.
  static std::vector<LayerNoise> layers_of(const std::vector<ErrorMeter>& meters);

 private:
  struct Power {
    double signal = 0;
    double error = 0;
    double driven = 0;  // the inputs', for each cell
    double driven_empty = 0;
  };

  static void weigh_empty_cells(const float* weights, const MvmulBatch& batch, const ArrayGroup& group, Power& power);

  const Program& program_;
  ArrayModel& device_;
  ArrayModel& ideal_;
  std::map<int32_t, Power> by_layer_;
  std::map<const ArrayGroup*, int> batches_;
};

}  // namespace pimcc::device
