// Follows which part each crossbar holds as the tasks are made, and makes the tasks that write parts.
#pragma once

#include <vector>

#include "passes/lower/lowerings.h"

namespace pimcc {

/// A part is written when a lowering needs it and its crossbars hold something else. So any order of phases gives the
/// right values, and a run relies on nothing that the run before has left.
class Rewriter {
 public:
  explicit Rewriter(const SpatialModule& module);

  /// Brings the layer's parts of that phase into their crossbars.
  void write_phase(const Tiler& tiler, const PlacedLayer& placed, int32_t phase);

  /// Adds what a task that multiplies on the part has to follow.
  void order_use(PartId part, std::vector<TaskId>& after) const;
  void record_use(PartId part, TaskId task) { parts_[part].last_use = task; }

 private:
  struct PartState {
    bool is_held = false;
    TaskId last_write = kNoTask;
    TaskId last_use = kNoTask;  // or write
  };

  /// The lanes share each fetch, so a weight leaves the global memory once.
  void write_lanes(const Tiler& tiler, const PlacedLayer& placed, size_t lane_part, const std::vector<PartId>& parts);
  /// Takes the crossbars of some of the part's groups. Returns the tasks that have to be done with them first.
  std::vector<TaskId> claim(PartId part, int64_t first_group, int64_t groups);

  const SpatialModule& module_;
  std::vector<PartState> parts_;
  std::vector<std::vector<PartId>> holders_;  // by core and crossbar
  size_t fetches_ = 0;
};

}  // namespace pimcc
