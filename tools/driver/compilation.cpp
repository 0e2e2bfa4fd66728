#include "tools/driver/compilation.h"

namespace pimcc {

MacsByLayer graph_macs(const Module& ir) {
  const auto* graph = std::get_if<Graph>(&ir);
  return graph != nullptr ? count_macs(*graph) : MacsByLayer();
}

TaskGraph& TaskAnalyses::graph(const SpatialModule& module) {
  if (!graph_) graph_ = build_task_graph(module);
  return *graph_;
}

const std::vector<Booking>& TaskAnalyses::bookings(const SpatialModule& module) {
  if (!bookings_) bookings_ = verify_schedule(graph(module), module.schedule);
  return *bookings_;
}

}  // namespace pimcc
