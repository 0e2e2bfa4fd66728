// The box's inputs are gathered into one *sheet* of pixels, padding included, which the windows of all steps read.
#include "passes/lower/box_loop.h"

#include <numeric>
#include <set>

#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// The input positions along one axis that the sheet holds. Where windows do not overlap, it leaves out what lies
/// between them.
struct SheetAxis {
  SheetAxis(const std::set<int64_t>& window, int64_t steps, int64_t stride) : offsets(window.begin(), window.end()) {
    const int64_t span = offsets.back() - offsets.front() + 1;
    if (steps > 1 && span > stride) {
      positions.resize((steps - 1) * stride + span);
      std::iota(positions.begin(), positions.end(), offsets.front());
      offsets.assign(positions.begin(), positions.begin() + span);
      pitch = stride;
      return;
    }
    for (int64_t step = 0; step < steps; ++step) {
      for (const int64_t offset : offsets) positions.push_back(step * stride + offset);
    }
    pitch = std::ssize(offsets);
  }

  /// Of a position in the first window.
  int64_t place_of(int64_t offset) const { return std::ranges::lower_bound(offsets, offset) - offsets.begin(); }

  std::vector<int64_t> offsets;    // that the first window spans
  std::vector<int64_t> positions;  // from the first step's origin
  int64_t pitch = 1;               // from one step to the next, in the sheet
};

struct Sheet {
  std::array<SheetAxis, 2> axes;
  Span channels;  // of the block's

  int64_t size() const { return std::ssize(axes[0].positions) * std::ssize(axes[1].positions) * channels.count; }
};

Sheet sheet_for(const BoxWork& work, Extent steps) {
  std::array<std::set<int64_t>, 2> window;
  int64_t first = INT64_MAX;
  int64_t end = 0;
  for (const Tile& tile : work.part.tiles) {
    for (const PatchRun& run : tile.runs) {
      for (int axis = 0; axis < 2; ++axis) window[axis].insert(run.pixel[axis]);
      first = std::min(first, run.channel);
      end = std::max(end, run.channel + run.count);
    }
  }
  const auto along = [&](int axis) {
    const int64_t stride = work.placed.layer.shape.window.strides[axis] * work.placed.lowering.form.pack[axis];
    return SheetAxis(window[axis], steps[axis], stride);
  };
  return {{along(0), along(1)}, {first, end - first}};
}

LoopNest nest_for(const BoxWork& work, const Sheet& sheet, Extent steps) {
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  const Lowering& lowering = work.placed.lowering;
  const int64_t filters = work.part.block.filters;
  const int64_t line = std::ssize(sheet.axes[1].positions) * sheet.channels.count;
  LoopNest nest{.copies = narrow(lowering.copies),
                .steps = {narrow(steps[0]), narrow(steps[1])},
                .strides = {narrow(sheet.axes[0].pitch * line), narrow(sheet.axes[1].pitch * sheet.channels.count)},
                .step_results = narrow(lowering.form.pack[1] * filters),
                .row_results = narrow(work.box.size[1] * filters)};
  for (const Tile& tile : work.part.tiles) {
    NestTile& own =
        nest.tiles.emplace_back(NestTile{{}, narrow(tile.first[1] * filters), narrow(tile.pixels() * filters)});
    for (const PatchRun& run : tile.runs) {
      const int64_t offset = sheet.axes[0].place_of(run.pixel[0]) * line +
                             sheet.axes[1].place_of(run.pixel[1]) * sheet.channels.count + run.channel -
                             sheet.channels.begin;
      if (own.runs.empty() || own.runs.back().offset + own.runs.back().count != offset)
        own.runs.push_back({narrow(offset), 0});
      own.runs.back().count += narrow(run.count);
    }
  }
  return nest;
}

/// Inputs in the padding, or that no output of the box needs, are zeros.
Segments contents_of(const Sheet& sheet, const BoxWork& work) {
  const ConvShape& shape = work.placed.layer.shape;
  const Box& box = work.box;
  const auto is_needed = [&](int axis, int64_t position) {
    return position >= 0 && position < shape.in[axis] &&
           position <= shape.origin(axis, box.end(axis) - 1) + shape.reach(axis);
  };
  Segments segments;
  for (const int64_t down : sheet.axes[0].positions) {
    const int64_t y = shape.origin(0, box.first[0]) + down;
    for (const int64_t along : sheet.axes[1].positions) {
      const int64_t x = shape.origin(1, box.first[1]) + along;
      if (!is_needed(0, y) || !is_needed(1, x)) {
        extend(segments, Segment::filled(0, sheet.channels.count));
        continue;
      }
      const int64_t pixel = (box.image * shape.in[0] + y) * shape.in[1] + x;
      work.input.walk(pixel * shape.channels + work.part.block.first_channel + sheet.channels.begin,
                      sheet.channels.count, 1, segments);
    }
  }
  return segments;
}

}  // namespace

bool loop_over_box(TaskBuilder& builder, const BoxWork& work, Ref home) {
  const WeightLayer& layer = work.placed.layer;
  const Lowering& lowering = work.placed.lowering;
  // The last block of a grouped convolution may leave a part without tiles.
  if (work.part.tiles.empty() || !layer.loops_under(lowering, builder.chip())) return false;
  const Extent steps{work.box.size[0], ceil_div(work.box.size[1], lowering.form.pack[1])};
  const Sheet sheet = sheet_for(work, steps);
  const int64_t most_bytes =
      std::min(builder.chip().local_memory.bytes / guess::kSheetsPerMemory, guess::kLargestSheet);
  if (builder.bytes(sheet.size()) > most_bytes) return false;
  builder.loop(home, builder.contiguous(contents_of(sheet, work)), nest_for(work, sheet, steps),
               {layer.bits.driven, layer.bits.sum, layer.bits.weight});
  return true;
}

}  // namespace pimcc
