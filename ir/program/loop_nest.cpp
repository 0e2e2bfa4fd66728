#include "ir/program/loop_nest.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"

namespace pimcc {
namespace {

/// Sorted, and apart from each other.
using Stretches = std::vector<std::array<int64_t, 2>>;

Stretches united(Stretches stretches) {
  std::ranges::sort(stretches);
  Stretches joined;
  for (const auto& [begin, end] : stretches) {
    if (joined.empty() || joined.back()[1] < begin) joined.push_back({begin, end});
    joined.back()[1] = std::max(joined.back()[1], end);
  }
  return joined;
}

/// With so many copies in all, each `stride` after the one before.
Stretches slid(Stretches stretches, int64_t count, int64_t stride) {
  for (int64_t made = 1; made < count;) {
    const int64_t added = std::min(made, count - made);
    for (const auto& [begin, end] : Stretches(stretches))
      stretches.push_back({begin + added * stride, end + added * stride});
    stretches = united(std::move(stretches));
    made += added;
  }
  return stretches;
}

int64_t covered(const Stretches& stretches) {
  int64_t count = 0;
  for (const auto& [begin, end] : stretches) count += end - begin;
  return count;
}

}  // namespace

int64_t NestTile::rows() const {
  int64_t count = 0;
  for (const InputRun& run : runs) count += run.count;
  return count;
}

int64_t LoopNest::inputs() const {
  int64_t window = 0;
  for (const NestTile& tile : tiles) {
    for (const InputRun& run : tile.runs) window = std::max(window, int64_t{run.offset} + run.count);
  }
  return window + int64_t{steps[0] - 1} * strides[0] + int64_t{steps[1] - 1} * strides[1];
}

void LoopNest::check() const {
  constexpr int64_t kMostElements = 1 << 24;
  if (tiles.empty() || copies < 1 || steps[0] < 1 || steps[1] < 1 || step_results < 1 || strides[0] < 0 ||
      strides[1] < 0)
    fail("it needs a tile, and copies, steps and results from 1 up; no stride may be negative");
  if (step_count() > kMostElements / step_results || inputs() > kMostElements)
    fail("it has over {} inputs or results", kMostElements);
  if (ceil_div(row_results, step_results) != steps[1]) fail("its 'row_results' must end within the last step of a row");
  for (const NestTile& tile : tiles) {
    const auto is_odd = [](const InputRun& run) { return run.offset < 0 || run.count < 1; };
    if (tile.runs.empty() || std::ranges::any_of(tile.runs, is_odd)) fail("a tile needs runs of at least one input");
    if (tile.first_result < 0 || tile.results < 1 || tile.results > step_results - tile.first_result)
      fail("a tile's results must lie among those of a step");
  }
}

NestReads::NestReads(const LoopNest& nest) {
  Stretches stretches;
  for (const NestTile& tile : nest.tiles) {
    for (const InputRun& run : tile.runs) stretches.push_back({run.offset, int64_t{run.offset} + run.count});
    driven += tile.rows();
    products += tile.results;
    tallest = std::max(tallest, tile.rows());
    widest = std::max<int64_t>(widest, tile.results);
  }
  stretches = united(std::move(stretches));
  window = covered(stretches);
  stretches = slid(std::move(stretches), nest.steps[1], nest.strides[1]);
  line = covered(stretches);
  new_in_line = covered(slid(std::move(stretches), 2, nest.strides[0])) - line;
}

LoopWork::LoopWork(const LoopNest& nest, const NestReads& reads, LoopWidths widths, const Chip& chip) {
  const int64_t steps = nest.step_count();
  const int64_t at_once = std::min<int64_t>(nest.copies, steps);
  const int64_t per_row = std::max<int64_t>(chip.weights_per_row(widths.weight, chip.device.differential), 1);
  const int64_t sharers =
      std::min(chip.adc.shared_by, ceil_div(reads.widest, per_row) * std::ssize(nest.tiles) * at_once);
  const Chip::ArrayUse use =
      chip.array_use(reads.tallest, std::min(reads.widest, per_row), 1, widths.weight, chip.device.differential);
  array_ns = chip.array_interval_ns(widths.input, 1, use);
  const double feed_ns = real(at_once) * chip.feed_ns(reads.driven);
  const double drain_ns = real(at_once) * chip.stage_ns(reads.products);
  first_ns = feed_ns + chip.array_ns(widths.input, sharers, use) + chip.scaler.time_ns + drain_ns;
  const double round_ns = std::max({chip.array_interval_ns(widths.input, sharers, use), feed_ns, drain_ns});
  later_ns = real(ceil_div(steps, at_once) - 1) * round_ns;
  flow_ns = drain_ns + later_ns;

  const int64_t buffered = chip.line_buffer.bytes / bytes_for_bits(widths.input);
  int64_t read = steps * reads.driven;
  if (buffered >= reads.window) read = nest.steps[0] * reads.line;
  if (buffered >= reads.line) read = reads.line + (nest.steps[0] - 1) * reads.new_in_line;
  first_read = buffered >= reads.window ? reads.window : reads.driven;
  later_read = read - first_read;
  last_written = std::min<int64_t>(nest.step_results, nest.results());
  earlier_written = nest.results() - last_written;
}

}  // namespace pimcc
