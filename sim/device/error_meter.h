// Measures the error that each layer's mvmuls add, with that of encoding their inputs.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "sim/device/accuracy.h"
#include "sim/values/array_model.h"

namespace pimcc::device {

/// Passes mvmuls on to the device, and compares each with the exact product.
class ErrorMeter : public ArrayModel {
 public:
  ErrorMeter(const Program& program, ArrayModel& device, ArrayModel& ideal)
      : program_(program), device_(device), ideal_(ideal) {}

  void multiply(const MvmulBatch& batch) override;
  bool tells_copies_apart() const override { return device_.tells_copies_apart(); }
  std::span<const float> constants() const override { return device_.constants(); }
  void compute(const values::VectorWork& work) override;
  double step_of(int32_t format) const override { return device_.step_of(format); }
  int64_t saturated() const override { return device_.saturated(); }

  /// Of all the meters together.
  static std::vector<LayerNoise> layers_of(const std::deque<ErrorMeter>& meters);

 private:
  struct Power {
    double signal = 0;
    double error = 0;
    double driven = 0;  // the inputs', for each cell
    double driven_empty = 0;
    int32_t code_format = ArraySetup::kNoFormat;  // of a layer's inputs
    double clipped = 0;                           // the part of an encoding's error
  };

  static void weigh_empty_cells(const float* weights, const MvmulBatch& batch, const ArrayGroup& group, Power& power);

  const Program& program_;
  ArrayModel& device_;
  ArrayModel& ideal_;
  std::mutex mutex_;
  std::map<int32_t, Power> by_layer_;
  std::map<int32_t, Power> by_format_;  // of encoding
  std::map<const ArrayGroup*, int> batches_;
};

}  // namespace pimcc::device
