#include "ir/support/error.h"
#include "passes/spatial/passes.h"

namespace pimcc {

void schedule_tasks(SpatialModule& module, const TaskGraph& graph, const CompileOptions& options) {
  if (options.schedule_file.empty()) {
    module.schedule =
        options.scheduler == SchedulerKind::Peft ? schedule_peft(graph) : schedule_dcp(graph, options.dcp_window);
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
