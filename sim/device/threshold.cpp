#include "sim/device/threshold.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/wording.h"

namespace pimcc::device {
namespace {

/// A sigmoid that is computed in float32, or quantised, may pass its ends by a little.
constexpr float kSlack = 1.0F / 128;
/// Inputs that are so much larger drive a logit far from 0.
constexpr float kProbeGain = 256;

bool could_be_probabilities(std::span<const float> scores) {
  return std::ranges::none_of(scores, [](float score) { return score < -kSlack || score > 1 + kSlack; });
}

/// A few logits may lie between 0 and 1 by chance. A probability stays there whatever the input.
bool stays_a_probability(const ValueEngine& engine, std::vector<Tensor> inputs, float gain) try {
  for (Tensor& input : inputs) {
    for (float& value : input.floats) value *= gain;
  }
  return could_be_probabilities(engine.run(inputs).outputs.front().floats);
} catch (const UserError&) {
  return true;  // the input made an index, which is now out of range
}

}  // namespace

double usual_threshold(const Program& program, const ValueEngine& engine, const DataSet& data,
                       std::span<const float> scores) {
  const TensorPlace& output = program.outputs.front();
  if (output.dtype == DType::Bool) return 0.5;
  if (!is_float(output.dtype)) {
    fail("the first output '{}' is one whole number, and no score; end the model at its scores with {}, or give {}",
         output.name, option_ref("cut", "TENSOR"), option_ref("threshold", "X"));
  }
  const std::vector<Tensor> inputs = inputs_of_run(program, data, 0);
  const bool is_probability = could_be_probabilities(scores) && stays_a_probability(engine, inputs, kProbeGain) &&
                              stays_a_probability(engine, inputs, -kProbeGain);
  return is_probability ? 0.5 : 0;
}

}  // namespace pimcc::device
