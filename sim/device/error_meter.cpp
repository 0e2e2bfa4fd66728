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
  const bool reads_codes = group.setup.reads_codes();
  const double input_step = reads_codes ? step_of(group.setup.code_format) : 1;
  const double output_step = reads_codes ? step_of(group.setup.sum_format) : 1;
  double signal = 0;
  double error = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    signal += std::pow(exact[i] * input_step, 2);
    error += std::pow(batch.outputs[i] * output_step - exact[i] * input_step, 2);
  }
  const std::lock_guard lock(mutex_);
  Power& power = powers_.by_layer[group.layer];
  power.code_format = group.setup.code_format;
  power.signal += signal;
  power.error += error;
  constexpr int kBatchesWeighed = 2;
  if (++batches_[&group] > kBatchesWeighed) return;
  const float* weights =
      batch.written != nullptr ? batch.written->values.data() : &program_.weights.values()[group.offset / 4];
  weigh_empty_cells(weights, batch, group, power);
}

void ErrorMeter::compute(const values::VectorWork& work) {
  if (work.code != Opcode::Vencode) return device_.compute(work);
  const std::vector<float> exact(work.first, work.first + work.count);
  device_.compute(work);
  const std::lock_guard lock(mutex_);
  Power& power = powers_.by_format[work.scalar];
  const double step = step_of(work.scalar);
  for (size_t i = 0; i < exact.size(); ++i) {
    if (!std::isfinite(exact[i])) continue;
    const double miss = work.result[i] * step - exact[i];
    power.signal += std::pow(static_cast<double>(exact[i]), 2);
    power.error += miss * miss;
    if (std::abs(miss) > step) power.clipped += miss * miss;
  }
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

void ErrorMeter::add_to(Powers& total) const {
  for (const auto list : {&Powers::by_layer, &Powers::by_format}) {
    for (const auto& [key, power] : powers_.*list) {
      Power& sum = (total.*list)[key];
      sum = {sum.signal + power.signal, sum.error + power.error,
             sum.driven + power.driven, sum.driven_empty + power.driven_empty,
             power.code_format,         sum.clipped + power.clipped};
    }
  }
}

std::vector<LayerNoise> ErrorMeter::layers_of(Powers total) {
  std::vector<LayerNoise> layers;
  for (const auto& [layer, power] : total.by_layer) {
    const Power& codes = total.by_format[power.code_format];
    const double of_inputs = codes.signal > 0 ? power.signal * codes.error / codes.signal : 0;
    const double error = power.error + of_inputs;
    const bool is_from_inputs = of_inputs > power.error;
    layers.push_back({layer, error > 0 ? 10 * std::log10(power.signal / error) : HUGE_VAL,
                      power.driven > 0 ? power.driven_empty / power.driven : 0, is_from_inputs,
                      is_from_inputs && 2 * codes.clipped > codes.error});
  }
  return layers;
}

}  // namespace pimcc::device
