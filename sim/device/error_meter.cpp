#include "sim/device/error_meter.h"

#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"

namespace pimcc::device {

void ErrorMeter::multiply(const MvmulBatch& batch) {
  const ArrayGroup& group = program_.cores[batch.core].groups[batch.group];
  std::vector<float> exact(batch.inputs.size() * group.cols);
  MvmulBatch reference = batch;
  reference.outputs = exact.data();
  ideal_.multiply(reference);
  device_.multiply(batch);
  double signal = 0;
  double error = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    signal += std::pow(static_cast<double>(exact[i]), 2);
    error += std::pow(static_cast<double>(batch.outputs[i]) - exact[i], 2);
  }
  Power& power = by_layer_[group.layer];
  power.signal += signal;
  power.error += error;
  constexpr int kBatchesWeighed = 2;
  if (++batches_[&group] > kBatchesWeighed) return;
  const float* weights =
      batch.written != nullptr ? batch.written->values.data() : &program_.weights.values()[group.offset / 4];
  weigh_empty_cells(weights, batch, group, power);
}

void ErrorMeter::weigh_empty_cells(const float* weights, const MvmulBatch& batch, const ArrayGroup& group,
                                   Power& power) {
  for (int64_t row = 0; row < group.rows; ++row, weights += group.cols) {
    double drive = 0;
    for (const float* input : batch.inputs) drive += std::pow(static_cast<double>(input[row]), 2);
    power.driven += drive * group.cols;
    power.driven_empty += drive * real(std::count(weights, weights + group.cols, 0.0F));
  }
}

std::vector<LayerNoise> ErrorMeter::layers_of(const std::vector<ErrorMeter>& meters) {
  std::map<int32_t, Power> total;
  for (const ErrorMeter& meter : meters) {
    for (const auto& [layer, power] : meter.by_layer_) {
      Power& sum = total[layer];
      sum = {sum.signal + power.signal, sum.error + power.error, sum.driven + power.driven,
             sum.driven_empty + power.driven_empty};
    }
  }
  std::vector<LayerNoise> layers;
  layers.reserve(total.size());
  for (const auto& [layer, power] : total) {
    layers.push_back({layer, power.error > 0 ? 10 * std::log10(power.signal / power.error) : HUGE_VAL,
                      power.driven > 0 ? power.driven_empty / power.driven : 0});
  }
  return layers;
}

}  // namespace pimcc::device
