#include "sim/device/vector_arithmetic.h"

#include <Eigen/Core>
#include <bit>
#include <vector>

#include "sim/device/cloned.h"

namespace pimcc::device {
namespace {

using values::VectorWork;

/// To the nearest value of the narrow type, ties to even. A finite value beyond the largest becomes that one.
template <typename Narrow>
[[gnu::always_inline]] inline int64_t round_as(const float* source, int64_t count, float* result) {
  const auto largest = static_cast<float>(Eigen::NumTraits<Narrow>::highest());
  int64_t saturated = 0;
  for (int64_t i = 0; i < count; ++i) {
    const float value = source[i];
    const bool is_beyond = std::abs(value) > largest && std::abs(value) < HUGE_VALF;
    saturated += is_beyond ? 1 : 0;
    const auto rounded = static_cast<float>(Narrow(is_beyond ? std::copysign(largest, value) : value));
    result[i] = std::isnan(value) ? value : rounded;  // a NaN may be the mark of what nothing wrote
  }
  return saturated;
}

PIMCC_CLONED int64_t round_floats(const float* source, int64_t count, FloatFormat format, float* result) {
  return format == FloatFormat::Float16 ? round_as<Eigen::half>(source, count, result)
                                        : round_as<Eigen::bfloat16>(source, count, result);
}

/// A NaN becomes the lowest code.
PIMCC_CLONED int64_t encode(const float* source, int64_t count, const Scale& scale, float* codes) {
  const auto factor = static_cast<float>(1 / scale.step);
  const auto lowest = static_cast<float>(scale.lowest);
  const auto highest = static_cast<float>(scale.highest);
  int64_t saturated = 0;
  for (int64_t i = 0; i < count; ++i) {
    const float code = std::nearbyint(source[i] * factor);
    const float raised = code > lowest ? code : lowest;
    codes[i] = (raised < highest ? raised : highest) + 0.0F;  // a whole number has one zero
    saturated += codes[i] != code ? 1 : 0;
  }
  return saturated;
}

PIMCC_CLONED int64_t add_sums(const VectorWork& work) {
  const auto top = static_cast<float>(Scale::of_sums(1, work.input_bits).highest);
  int64_t saturated = 0;
  for (int64_t i = 0; i < work.count; ++i) {
    const float sum = work.first[i] + work.second[i];
    work.result[i] = std::clamp(sum, -top, top);
    saturated += work.result[i] != sum ? 1 : 0;
  }
  return saturated;
}

/// In float64, so that a result does not depend on the mathematical library. Returns whether the instruction is one.
bool compute_function(const VectorWork& work) {
  const std::span<const float> source(work.first, work.count);
  const auto each = [&](auto function) {
    std::ranges::transform(source, work.result, [&](double value) { return static_cast<float>(function(value)); });
    return true;
  };
  switch (work.code) {
    case Opcode::Vtanh:
      return each([](double value) { return std::tanh(value); });
    case Opcode::Vsigm:
      return each([](double value) { return 1 / (1 + std::exp(-value)); });
    case Opcode::Vexp:
      return each([](double value) { return std::exp(value); });
    case Opcode::Vlog:
      return each([](double value) { return std::log(value); });
    case Opcode::Verf:
      return each([](double value) { return std::erf(value); });
    case Opcode::Vvsll:
    case Opcode::Vvsra:
      for (int64_t i = 0; i < work.count; ++i) {
        const auto power = static_cast<float>(std::exp2(static_cast<double>(work.second[i])));
        work.result[i] = work.code == Opcode::Vvsll ? source[i] * power : source[i] / power;
      }
      return true;
    case Opcode::Vsoftmax:
    case Opcode::Vlse: {
      if (source.empty()) return false;
      const double largest = std::ranges::max(source);
      double sum = 0;
      for (const double value : source) sum += std::exp(value - largest);
      if (work.code == Opcode::Vsoftmax) return each([&](double value) { return std::exp(value - largest) / sum; });
      *work.result = static_cast<float>(std::isinf(largest) ? largest : largest + std::log(sum));
      return true;
    }
    default:
      return false;
  }
}

}  // namespace

int64_t compute_on_chip(const VectorWork& work, FloatFormat format, std::span<const Scale> scales) {
  if (work.code == Opcode::Vvsum) return add_sums(work);
  const auto is_half = [&](int32_t bits) { return bits == kHalfFloatBits && format != FloatFormat::Float32; };
  int64_t saturated = 0;
  VectorWork rounded = work;
  // Constants and inputs are rounded as they are read, which is as if the memory held them so.
  if (is_half(work.input_bits) && work.code != Opcode::Vdecode && work.code != Opcode::Vmv) {
    thread_local std::vector<float> sources;
    sources.resize(std::max<size_t>(sources.size(), work.first_count() + work.second_count()));
    float* const second = sources.data() + work.first_count();
    round_floats(work.first, work.first_count(), format, sources.data());
    round_floats(work.second, work.second_count(), format, second);
    rounded.first = sources.data();
    if (work.second != nullptr) rounded.second = second;
  }
  if (work.code == Opcode::Vencode) return encode(rounded.first, work.count, scales[work.scalar], work.result);
  if (work.code == Opcode::Vdecode) {
    const auto step = static_cast<float>(scales[work.scalar].step);
    std::transform(work.first, work.first + work.count, work.result, [&](float code) { return code * step; });
  } else if (!compute_function(rounded)) {
    values::compute_ideally(rounded);
  }
  if (is_half(work.output_bits) && work.code != Opcode::Vmv)
    saturated += round_floats(work.result, work.result_count(), format, work.result);
  return saturated;
}

uint32_t bits_of(float value, FloatFormat format) {
  if (format == FloatFormat::Float32) return std::bit_cast<uint32_t>(value);
  round_floats(&value, 1, format, &value);
  return format == FloatFormat::Float16 ? Eigen::numext::bit_cast<uint16_t>(Eigen::half(value))
                                        : Eigen::numext::bit_cast<uint16_t>(Eigen::bfloat16(value));
}

}  // namespace pimcc::device
