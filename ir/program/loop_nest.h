// The nest of products that one `mloop` runs, and what that costs. docs/program.md defines it.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "ir/target/chip.h"

namespace pimcc {

/// Consecutive elements, from where a step's window begins.
struct InputRun {
  int32_t offset = 0;
  int32_t count = 0;
  auto operator<=>(const InputRun&) const = default;
};

/// The rows of a tile take its runs one after the other, and its columns add into a step's results.
struct NestTile {
  std::vector<InputRun> runs;
  int32_t first_result = 0;
  int32_t results = 0;

  int64_t rows() const;
  auto operator<=>(const NestTile&) const = default;
};

/// Steps go along rows. At each, every tile multiplies, on the next of its copies, which are consecutive groups.
struct LoopNest {
  std::vector<NestTile> tiles;
  int32_t copies = 1;
  std::array<int32_t, 2> steps{1, 1};  // down and along
  std::array<int32_t, 2> strides{};    // of the window, in elements
  int32_t step_results = 1;
  int32_t row_results = 1;  // that are kept of a row of steps; the last step may give more

  int64_t step_count() const { return int64_t{steps[0]} * steps[1]; }
  int64_t groups() const { return std::ssize(tiles) * copies; }
  int64_t results() const { return int64_t{steps[0]} * row_results; }
  /// Up to the last element that it reads.
  int64_t inputs() const;
  /// Refuses one that means nothing, or whose work is beyond all bounds.
  void check() const;
  auto operator<=>(const LoopNest&) const = default;
};

/// The elements that a nest reads, and those of them that an earlier step has not read.
struct NestReads {
  explicit NestReads(const LoopNest& nest);

  int64_t driven = 0;  // at a step, by all tiles
  int64_t window = 0;  // the distinct ones among those
  int64_t line = 0;    // the distinct ones of a row of steps
  int64_t new_in_line = 0;
  int64_t products = 0;  // results of a step, of all tiles
  int64_t tallest = 0;   // tile, in rows
  int64_t widest = 0;    // tile, in results
};

struct LoopWidths {
  int64_t input = 8;
  int64_t weight = 8;
  int64_t sum = 8;
};

/// A loop's time is that of its first product, and then that of its slowest part for each further round of steps.
struct LoopWork {
  LoopWork(const LoopNest& nest, const NestReads& reads, LoopWidths widths, const Chip& chip);

  double first_ns = 0;
  double later_ns = 0;     // all together
  double flow_ns = 0;      // from its first sum to its last
  double array_ns = 0;     // for which each product keeps its crossbars busy
  int64_t first_read = 0;  // elements of the local memory, before the first product
  int64_t later_read = 0;
  int64_t last_written = 0;  // after the last product
  int64_t earlier_written = 0;
};

}  // namespace pimcc
