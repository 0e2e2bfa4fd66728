#include "ir/base/error.h"
#include "scheduler/order/schedulers.h"

namespace pimcc {

void schedule_tasks(SpatialModule& module, const TaskGraph& graph, const CompileOptions& options) {
  if (options.schedule_file.empty()) {
    const bool by_dcp = options.fixes_scheduler() ? options.scheduler == SchedulerKind::Dcp : module.prefers_dcp;
    module.schedule = by_dcp ? schedule_dcp(graph, options.dcp_window) : schedule_peft(graph);
    return;
  }
  const Json json = Json::read(options.schedule_file);
  try {
    module.schedule = schedule_from_json(json, graph.cores);
    verify_schedule(graph, module.schedule);
  } catch (const UserError& error) {
    fail("{}: {}; a schedule holds only for the model, chip and options that its tasks were exported with",
         options.schedule_file, error.what());
  }
}

}  // namespace pimcc
