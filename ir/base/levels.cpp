#include "ir/base/levels.h"

#include <algorithm>
#include <cmath>

namespace pimcc {

std::optional<Lattice> find_lattice(std::span<const float> values, int64_t most_span) {
  constexpr double kSlack = 1e-3;  // of a step
  double least = 0;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::nullopt;
    least = std::min(least, value);
    most = std::max(most, value);
  }
  if (least == most) return Lattice{};
  for (int64_t span = 1; span <= most_span; ++span) {
    const double per_step = static_cast<double>(span) / (most - least);
    const auto is_whole = [&](double value) {
      return std::abs(value * per_step - std::rint(value * per_step)) < kSlack;
    };
    if (is_whole(most) && std::ranges::all_of(values, is_whole))
      return Lattice{1 / per_step, {std::llround(least * per_step), std::llround(most * per_step)}};
  }
  return std::nullopt;
}

LevelRange cell_levels(int64_t weight_bits, bool by_offset) {
  const int64_t half = int64_t{1} << (weight_bits - 1);
  if (by_offset) return {-half, half - 1};
  return {-std::max<int64_t>(half - 1, 1), std::max<int64_t>(half - 1, 1)};
}

}  // namespace pimcc
