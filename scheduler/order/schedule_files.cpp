// Task graphs and schedules as JSON and as Graphviz.
#include <algorithm>
#include <set>

#include "ir/base/error.h"
#include "ir/formats/syntax.h"
#include "ir/formats/versions.h"
#include "scheduler/order/schedulers.h"

namespace pimcc {

Json task_graph_to_json(const SpatialModule& module, const TaskGraph& graph) {
  Json tasks = Json::array();
  for (TaskId id = 0; id < graph.size(); ++id) {
    const TaskGraph::Vertex& vertex = graph.tasks[id];
    Json needs = Json::array();
    for (const Edge& edge : vertex.predecessors) {
      needs.push(Json::object().set("task", edge.task).set("bytes", edge.bytes).set("mean_ns", edge.mean_ns));
    }
    tasks.push(Json::object()
                   .set("layer", module.image.layer_name(module.tasks[id].layer))
                   .set("cost_ns", vertex.cost_ns)
                   .set("core", vertex.core == kAnyCore ? Json() : Json(vertex.core))
                   .set("needs", std::move(needs)));
  }
  return begin_file(Format::Tasks)
      .set("cores", graph.cores)
      .set("tasks", std::move(tasks))
      .set("schedule", module.schedule);
}

Schedule schedule_from_json(const Json& stored, int64_t cores) {
  const Json json = upgraded(stored, Format::Tasks);
  Schedule schedule;
  for (const Json& order : json.at("schedule").items()) {
    schedule.emplace_back();
    for (const int64_t task : order.as_ints()) {
      if (task < 0 || task > INT32_MAX) fail("the schedule names task {}, which does not exist", task);
      schedule.back().push_back(static_cast<TaskId>(task));
    }
  }
  if (std::ssize(schedule) < cores) schedule.resize(cores);
  return schedule;
}

std::string schedule_to_dot(const SpatialModule& module) {
  std::string out = "digraph schedule {\n  node [shape=box];\n";
  std::vector<TaskId> box_of(module.tasks.size());
  std::vector<size_t> core_of(module.tasks.size());
  for (size_t core = 0; core < module.schedule.size(); ++core) {
    const std::vector<TaskId>& order = module.schedule[core];
    if (order.empty()) continue;
    out += fmt::format("  subgraph cluster_{0} {{\n    label=\"core {0}\";\n", core);
    for (size_t first = 0, end = 0; first < order.size(); first = end) {
      const int32_t layer = module.tasks[order[first]].layer;
      for (end = first; end < order.size() && module.tasks[order[end]].layer == layer; ++end) {
        box_of[order[end]] = order[first];
        core_of[order[end]] = core;
      }
      out += fmt::format("    t{} [label=\"{}\\n{} x\"];\n", order[first], dot_escape(module.image.layer_name(layer)),
                         end - first);
      if (first > 0) out += fmt::format("    t{} -> t{} [style=dotted];\n", box_of[order[first - 1]], order[first]);
    }
    out += "  }\n";
  }
  std::set<std::pair<TaskId, TaskId>> messages;
  for (size_t id = 0; id < module.tasks.size() && !module.schedule.empty(); ++id) {
    for (const Operand& operand : module.tasks[id].operands) {
      if (core_of[operand.task] != core_of[id]) messages.emplace(box_of[operand.task], box_of[id]);
    }
  }
  for (const auto& [from, to] : messages) out += fmt::format("  t{} -> t{};\n", from, to);
  return out + "}\n";
}

}  // namespace pimcc
