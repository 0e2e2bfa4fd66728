// The schedulers, and a researcher's own.
#pragma once

#include "ir/base/json.h"
#include "ir/plan/options.h"
#include "scheduler/cost/task_graph.h"

namespace pimcc {

/// Arabnejad and Barbosa's Predict Earliest Finish Time.
Schedule schedule_peft(const TaskGraph& graph);
/// Kwok and Ahmad's Dynamic Critical Path, on `window` tasks at a time; 0 is all of them.
Schedule schedule_dcp(const TaskGraph& graph, int64_t window);

/// With the scheduler or the schedule file that the options name.
void schedule_tasks(SpatialModule& module, const TaskGraph& graph, const CompileOptions& options);

/// The forms in which researchers take a task graph away and bring a schedule back; see docs/mapping.md.
Json task_graph_to_json(const SpatialModule& module, const TaskGraph& graph);
Schedule schedule_from_json(const Json& json, int64_t cores);
/// Graphviz: a cluster for each core, and a box for each run of one layer's tasks.
std::string schedule_to_dot(const SpatialModule& module);

}  // namespace pimcc
