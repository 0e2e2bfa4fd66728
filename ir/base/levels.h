// Finds the integers that a quantised model's weights were made from, after its scales have been multiplied in.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace pimcc {

/// Finer steps than these cannot be told from float32's rounding.
constexpr int32_t kMostLevelBits = 8;

/// The integers from `lowest` to `highest`, which include 0.
struct LevelRange {
  int64_t lowest = 0;
  int64_t highest = 0;

  int64_t span() const { return highest - lowest; }
};

struct Lattice {
  double step = 0;  // 0 if all values are
  LevelRange range;
};

/// The coarsest step of which all values are multiples, if their range then spans at most `most_span`.
std::optional<Lattice> find_lattice(std::span<const float> values, int64_t most_span);

/// What cells hold of a weight of that width: by an offset, or with a sign.
LevelRange cell_levels(int64_t weight_bits, bool by_offset);

}  // namespace pimcc
