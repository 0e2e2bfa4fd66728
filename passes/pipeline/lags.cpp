// With three samples in flight, a chain of three layers runs as
//
//            round 0    round 1    round 2    round 3
//   lag 0    A(0)       A(1)       A(2)       A(3)
//   lag 1               B(0)       B(1)       B(2)
//   lag 2                          C(0)       C(1)
//
// Within a round no layer waits for another, so any core may hold parts of all three and stay busy.
#include "passes/pipeline/lags.h"

#include <algorithm>

namespace pimcc {
namespace {

/// It loads a constant, or makes one.
bool is_source(const Task& task) { return task.operands.empty() && task.part == kNoPart; }

/// How often the layer changes on the longest way to each task.
std::vector<int64_t> depths_of(const SpatialModule& module) {
  std::vector<int64_t> depths(module.tasks.size());
  for (size_t id = 0; id < depths.size(); ++id) {
    const Task& task = module.tasks[id];
    for (const Operand& operand : task.operands) {
      const Task& producer = module.tasks[operand.task];
      if (is_source(producer)) continue;
      depths[id] = std::max(depths[id], depths[operand.task] + (producer.layer != task.layer ? 1 : 0));
    }
  }
  return depths;
}

/// A constant arrives a round before its first reader needs it.
void fetch_sources_ahead(SpatialModule& module) {
  std::vector<int32_t> first_read(module.tasks.size(), INT32_MAX);
  for (const Task& task : module.tasks) {
    for (const Operand& operand : task.operands)
      first_read[operand.task] = std::min(first_read[operand.task], task.lag);
  }
  for (size_t id = 0; id < first_read.size(); ++id) {
    Task& task = module.tasks[id];
    if (is_source(task) && first_read[id] != INT32_MAX) task.lag = std::max(first_read[id] - 1, 0);
  }
}

}  // namespace

void assign_lags(SpatialModule& module, int64_t samples_in_flight) {
  if (samples_in_flight == 1 || module.tasks.empty()) return;
  const std::vector<int64_t> depths = depths_of(module);
  const int64_t levels = std::ranges::max(depths) + 1;
  const int64_t lags = std::min(levels, samples_in_flight);
  for (size_t id = 0; id < depths.size(); ++id) module.tasks[id].lag = static_cast<int32_t>(depths[id] * lags / levels);
  fetch_sources_ahead(module);
  module.image.samples_in_flight = lags;
}

}  // namespace pimcc
