#include "passes/pipeline/node_cores.h"

namespace pimcc {

void assign_node_cores(SpatialModule& module, const Plan& plan) {
  std::vector<std::vector<PartId>> parts(module.image.layers.size());
  for (const NodePlan& node : plan.nodes) {
    for (const int32_t core : node.cores) {
      parts[node.layer].push_back(static_cast<PartId>(module.parts.size()));
      module.parts.push_back({core, static_cast<int32_t>(module.image.cores[core].groups.size()), 0, true});
    }
  }
  std::vector<size_t> dealt(parts.size());
  for (Task& task : module.tasks) {
    const std::vector<PartId>& own = parts[task.layer];
    if (task.part == kNoPart && !own.empty()) task.part = own[dealt[task.layer]++ % own.size()];
  }
}

}  // namespace pimcc
