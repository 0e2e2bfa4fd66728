#include "sim/values/vector_unit.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "ir/base/error.h"

namespace pimcc::values {
namespace {

using Source = Eigen::Map<const Eigen::ArrayXf>;

/// Eigen treats the elements before an aligned address differently, so functions that it approximates go through
/// an aligned block: a result then depends on the element alone.
template <typename Function>
void in_blocks(const float* source, int64_t count, float* result, Function function) {
  constexpr int64_t kBlock = 16;
  for (int64_t done = 0; done < count; done += kBlock) {
    Eigen::Array<float, kBlock, 1> block = Eigen::Array<float, kBlock, 1>::Zero();
    const int64_t size = std::min(kBlock, count - done);
    std::copy_n(source + done, size, block.data());
    block = function(block);
    std::copy_n(block.data(), size, result + done);
  }
}

/// In double, so that long sums neither drift nor depend on the order of the lanes' alignment.
template <typename Term>
double sum_of(int64_t count, Term term) {
  constexpr int64_t kLanes = 8;
  std::array<double, kLanes> sums{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[i % kLanes] += term(i);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

float dot_product(const float* first, const float* second, int64_t count) {
  return static_cast<float>(sum_of(count, [&](int64_t i) { return static_cast<double>(first[i]) * second[i]; }));
}

void mix_rows(const float* vector, const float* matrix, int64_t rows, int64_t columns, float* result) {
  thread_local std::vector<double> sums;
  sums.assign(columns, 0);
  for (int64_t row = 0; row < rows; ++row, matrix += columns) {
    for (int64_t column = 0; column < columns; ++column)
      sums[column] += static_cast<double>(vector[row]) * matrix[column];
  }
  std::ranges::transform(sums, result, [](double sum) { return static_cast<float>(sum); });
}

/// As numpy's maximum and minimum: a NaN on either side stays.
float larger(float a, float b) { return a > b || a != a ? a : b; }   // NOLINT(misc-redundant-expression)
float smaller(float a, float b) { return a < b || a != a ? a : b; }  // NOLINT(misc-redundant-expression)

}  // namespace

void mark_unwritten(float* floats, int64_t count) { std::fill_n(floats, count, std::bit_cast<float>(kUnwrittenBits)); }

bool any_unwritten(const float* floats, int64_t count) {
  int found = 0;
  for (int64_t i = 0; i < count; ++i) found |= is_unwritten(floats[i]) ? 1 : 0;
  return found != 0;
}

void compute_ideally(const VectorWork& work) {
  const float* const first = work.first;
  const float* const second = work.second;
  float* const result = work.result;
  const int64_t count = work.count;
  const auto scalar = static_cast<float>(work.scalar);
  const Source a(first, count);
  const Source b(second, second != nullptr ? count : 0);
  Eigen::Map<Eigen::ArrayXf> out(result, count);
  const auto each = [&](auto function) {
    for (int64_t i = 0; i < count; ++i) result[i] = function(i);
  };
  switch (work.code) {
    case Opcode::Vdots:
      for (int64_t row = 0; row < work.rows; ++row) result[row] = dot_product(first, second + row * count, count);
      return;
    case Opcode::Vmix:
      return mix_rows(first, second, work.rows, count, result);
    case Opcode::Vvsum:
    case Opcode::Vvadd:
      out = a + b;
      return;
    case Opcode::Vvsub:
      out = a - b;
      return;
    case Opcode::Vvmul:
      out = a * b;
      return;
    case Opcode::Vvdiv:
      out = a / b;
      return;
    case Opcode::Vvmax:
      return each([&](int64_t i) { return larger(first[i], second[i]); });
    case Opcode::Vvlt:
      return each([&](int64_t i) { return first[i] < second[i] ? 1.0F : 0.0F; });
    case Opcode::Vvsel:
      return each([&](int64_t i) { return first[i] != 0 ? second[i] : result[i]; });
    case Opcode::Vvsll:
      return each([&](int64_t i) { return first[i] * std::exp2(second[i]); });
    case Opcode::Vvsra:
      return each([&](int64_t i) { return first[i] / std::exp2(second[i]); });
    case Opcode::Vvdmul:
      *result = dot_product(first, second, count);
      return;
    case Opcode::Vavg:
      *result = static_cast<float>(sum_of(count, [&](int64_t i) { return first[i]; }) / static_cast<double>(count));
      return;
    case Opcode::Vrelu:
      return each([&](int64_t i) { return first[i] < 0 ? 0.0F : first[i]; });
    case Opcode::Vrsl:
      return each([&](int64_t i) { return larger(first[i], scalar); });
    case Opcode::Vrsu:
      return each([&](int64_t i) { return smaller(first[i], scalar); });
    case Opcode::Vencode:
    case Opcode::Vdecode:
    case Opcode::Vmv:
      return each([&](int64_t i) { return first[i]; });
    case Opcode::Vtanh:
      return in_blocks(first, count, result, [](const auto& x) { return x.tanh(); });
    case Opcode::Vsigm:
      return in_blocks(first, count, result, [](const auto& x) { return (1 + (-x).exp()).inverse(); });
    case Opcode::Vsoftmax: {
      const float largest = a.maxCoeff();
      each([&](int64_t i) { return std::exp(first[i] - largest); });
      out /= static_cast<float>(sum_of(count, [&](int64_t i) { return result[i]; }));
      return;
    }
    case Opcode::Vlse: {
      const float largest = a.maxCoeff();
      const double sum = sum_of(count, [&](int64_t i) { return std::exp(first[i] - largest); });
      *result = std::isinf(largest) ? largest : largest + static_cast<float>(std::log(sum));
      return;
    }
    // Eigen's own versions of these lose the exact zeros and infinities that compiled formulas rely on.
    case Opcode::Vexp:
      return each([&](int64_t i) { return std::exp(first[i]); });
    case Opcode::Vlog:
      return each([&](int64_t i) { return std::log(first[i]); });
    case Opcode::Vsqrt:
      return each([&](int64_t i) { return std::sqrt(first[i]); });
    case Opcode::Verf:
      return each([&](int64_t i) { return std::erf(first[i]); });
    case Opcode::Vrecip:
      return each([&](int64_t i) { return 1 / first[i]; });
    case Opcode::Vround:
      return each([&](int64_t i) { return std::nearbyint(first[i]); });
    default:
      bug("{} has no arithmetic", opcode_info(work.code).name);
  }
}

}  // namespace pimcc::values
