#include "passes/compilation.h"

namespace pimcc {

TaskGraph& TaskAnalyses::graph(const SpatialModule& module) {
  if (!graph_) graph_ = build_task_graph(module);
  return *graph_;
}

const std::vector<Slot>& TaskAnalyses::slots(const SpatialModule& module) {
  if (!slots_) slots_ = verify_schedule(graph(module), module.schedule);
  return *slots_;
}

}  // namespace pimcc
