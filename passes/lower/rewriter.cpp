#include "passes/lower/rewriter.h"

#include <algorithm>

#include "scheduler/cost/guesses.h"

namespace pimcc {

Rewriter::Rewriter(const SpatialModule& module)
    : module_(module), parts_(module.parts.size()), holders_(module.image.cores.size()) {}

void Rewriter::write_phase(const Tiler& tiler, const PlacedLayer& placed, int32_t phase) {
  if (phase == kForGood) return;
  const size_t lane_parts = placed.lane.size();
  for (size_t lane_part = 0; lane_part < lane_parts; ++lane_part) {
    std::vector<PartId> missing;
    for (size_t part = lane_part; part < placed.planned->cores.size(); part += lane_parts) {
      const auto id = static_cast<PartId>(placed.first_part + part);
      if (placed.planned->phase_of(part) == phase && !parts_[id].is_held) missing.push_back(id);
    }
    if (!missing.empty()) write_lanes(tiler, placed, lane_part, missing);
  }
}

void Rewriter::write_lanes(const Tiler& tiler, const PlacedLayer& placed, size_t lane_part,
                           const std::vector<PartId>& parts) {
  const Tiler weights = tiler.at_width(placed.layer.bits.weight);
  const PartCut& cut = placed.lane[lane_part];
  const int64_t copies = placed.lowering.copies;
  int64_t address = placed.addresses[lane_part];
  for (int64_t index = 0; index < std::ssize(cut.tiles); ++index) {
    const Tile& tile = cut.tiles[index];
    const int64_t columns = tile.pixels() * cut.block.filters;
    const int64_t piece = std::min(weights.capacity(), guess::kFetchedWeights);
    const int64_t most_rows = std::clamp<int64_t>(piece / columns, 1, WriteArgs::kMostRows);
    for (int64_t row = 0; row < tile.rows; row += most_rows) {
      const int64_t rows = std::min(most_rows, tile.rows - row);
      std::vector<std::vector<TaskId>> afters;
      afters.reserve(parts.size());
      for (const PartId part : parts) afters.push_back(claim(part, index * copies, copies));

      // It is scheduled just before its write. Channel insertion moves it forward as far as memory allows.
      const size_t fetcher = fetches_++ % parts.size();
      TaskBuilder fetch = weights.begin_task();
      fetch.emit(load_op(fetch.result(rows * columns), address, fetch.bytes(rows * columns), fetch.bits()));
      const Ref source = TaskBuilder::result_of(fetch.finish({.part = parts[fetcher], .after = afters[fetcher]}));
      address += rows * columns * weights.element_bytes();

      for (size_t lane = 0; lane < parts.size(); ++lane) {
        TaskBuilder write = weights.begin_task();
        for (int64_t group = index * copies; group < (index + 1) * copies; ++group) {
          const WriteArgs place{static_cast<int32_t>(group), static_cast<uint16_t>(row), static_cast<uint16_t>(rows)};
          write.emit(mwrite_op(source, place, columns, write.bits()));
        }
        write.emit(fill_op(write.result_bytes(1), 0, 1));
        PartState& state = parts_[parts[lane]];
        state.last_write = state.last_use = write.finish({.part = parts[lane], .after = std::move(afters[lane])});
      }
    }
  }
  for (const PartId part : parts) parts_[part].is_held = true;
}

std::vector<TaskId> Rewriter::claim(PartId part, int64_t first_group, int64_t groups) {
  const Part& place = module_.parts[part];
  std::vector<PartId>& holders = holders_[place.core];
  std::vector<TaskId> earlier{parts_[part].last_use};
  for (const ArrayGroup& group :
       std::span(module_.image.cores[place.core].groups).subspan(place.first_group + first_group, groups)) {
    holders.resize(std::max<size_t>(holders.size(), group.slot + group.crossbars), kNoPart);
    for (PartId& holder : std::span(holders).subspan(group.slot, group.crossbars)) {
      if (holder != kNoPart) {
        parts_[holder].is_held = false;
        earlier.push_back(parts_[holder].last_use);
      }
      holder = part;
    }
  }
  std::erase(earlier, kNoTask);
  std::ranges::sort(earlier);
  earlier.erase(std::unique(earlier.begin(), earlier.end()), earlier.end());
  return earlier;
}

void Rewriter::order_use(PartId part, std::vector<TaskId>& after) const {
  const PartState& state = parts_[part];
  if (state.last_write == kNoTask) return;
  for (const TaskId earlier : {state.last_write, state.last_use}) {
    if (std::ranges::find(after, earlier) == after.end()) after.push_back(earlier);
  }
}

}  // namespace pimcc
