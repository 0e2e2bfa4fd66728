// The cores that a scheduler tries for a task that may run anywhere.
#pragma once

#include <vector>

#include "scheduler/cost/task_graph.h"

namespace pimcc {

/// On a small chip, all cores. On a large one, trying all would dominate the compile time, so: the cores of the
/// task's placed neighbours in the graph, those around its largest operand, and a few that rotate further out.
class CoreChoice {
 public:
  explicit CoreChoice(const TaskGraph& graph);

  /// `core_of` holds kAnyCore for tasks that have no core yet. The list lasts until the next call.
  const std::vector<int32_t>& candidates(TaskId task, const std::vector<int32_t>& core_of);

 private:
  void offer(int32_t core);
  /// Places count the cores of the region.
  void offer_place(int32_t place);
  void offer_around(int32_t home_place);
  void offer_quickest_kind(const TaskGraph::Vertex& vertex);

  const TaskGraph& graph_;
  std::vector<int32_t> region_;                   // by place
  std::vector<int32_t> places_;                   // by core; one outside the region counts as the first
  std::vector<std::vector<int32_t>> kind_cores_;  // by kind
  std::vector<int32_t> candidates_;
  std::vector<int64_t> tried_;  // the call that last offered each core
  int64_t calls_ = 0;
  int32_t rotation_ = 0;
  int32_t home_ = kAnyCore;  // of the present task's largest operand. Places on other chips are not offered
};

}  // namespace pimcc
