// Measures the error that each layer's mvmuls add, with that of encoding their inputs.
#pragma once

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

  struct Power {
    double signal = 0;
    double error = 0;
    double driven = 0;  // the inputs', for each cell
    double driven_empty = 0;
    int32_t code_format = ArraySetup::kNoFormat;  // of a layer's inputs
    double clipped = 0;                           // the part of an encoding's error
  };
  struct Powers {
    std::map<int32_t, Power> by_layer;
    std::map<int32_t, Power> by_format;  // of encoding
  };

  void add_to(Powers& total) const;
  static std::vector<LayerNoise> layers_of(Powers total);
  std::vector<LayerNoise> layers() const { return layers_of(powers_); }

 private:
  static void weigh_empty_cells(const float* weights, const MvmulBatch& batch, const ArrayGroup& group, Power& power);

  const Program& program_;
  ArrayModel& device_;
  ArrayModel& ideal_;
  std::mutex mutex_;
  Powers powers_;
  std::map<const ArrayGroup*, int> batches_;
};

}  // namespace pimcc::device
