#include "scheduler/cost/task_graph.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/target/region.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/predict.h"

namespace pimcc {
namespace {

std::vector<Booking> assign_cores(const TaskGraph& graph, const Schedule& schedule) {
  if (std::ssize(schedule) != graph.cores) {
    fail("the schedule is for {} cores, but the chip has {}", schedule.size(), graph.cores);
  }
  std::vector<Booking> bookings(graph.tasks.size());
  for (int32_t core = 0; core < graph.cores; ++core) {
    for (const TaskId task : schedule[core]) {
      if (task < 0 || task >= graph.size()) fail("the schedule names task {}, which does not exist", task);
      if (bookings[task].core != kAnyCore) fail("the schedule has task {} twice", task);
      const int32_t required = graph.tasks[task].core;
      if (required != kAnyCore && required != core) {
        fail("the schedule puts task {} on core {}, but the mapping ties it to core {}", task, core, required);
      }
      bookings[task].core = core;
    }
  }
  for (TaskId task = 0; task < graph.size(); ++task) {
    if (bookings[task].core == kAnyCore) fail("the schedule leaves out task {}", task);
  }
  return bookings;
}

}  // namespace

void TaskGraph::add_edge(TaskId from, TaskId to, int64_t bytes, double mean_ns, bool spans_rounds) {
  tasks[to].predecessors.push_back({from, bytes, mean_ns, spans_rounds});
  tasks[from].successors.push_back({to, bytes, mean_ns, spans_rounds});
}

TaskGraph build_task_graph(const SpatialModule& module) {
  const Chip& chip = module.chip();
  const CoreRegion region(chip, module.region_cores);
  const Costs costs(region.chip());
  TaskGraph graph;
  graph.cores = static_cast<int32_t>(chip.cores);
  graph.mesh_columns = static_cast<int32_t>(region.chip().network.columns);
  graph.cores_per_chip = static_cast<int32_t>(chip.cores_per_chip());
  graph.region = region.cores();
  // With a chip of its own, the graph can outlive the module.
  const auto kept = std::make_shared<const Chip>(chip);
  graph.transfer_ns = [kept, kept_costs = Costs(*kept)](int32_t from, int32_t to, int64_t bytes) {
    return kept_costs.transfer_between(from, to, bytes);
  };
  graph.receiver_share = 1;
  graph.keep_stages = module.staged;
  graph.overlaps_samples = module.image.overlaps_samples();

  const std::vector<Chip> kinds = chip.by_kind();
  for (int32_t core = 0; core < graph.cores && kinds.size() > 1; ++core) graph.kinds.push_back(chip.kind_of(core));
  std::vector<double> body_costs(module.bodies.size() * kinds.size());
  const auto task_ns = [&](const Task& task, int32_t kind) {
    double& cost = body_costs[task.body * kinds.size() + kind];
    if (cost == 0) cost = body_ns(module.bodies[task.body], module.image, kinds[kind]);
    return cost;
  };

  const auto is_resident_input = [&](TaskId id) {
    return module.is_resident(id) &&
           module.bodies[module.tasks[id].body].ops[0].address() >= module.image.constants_end();
  };
  const auto is_loader = [](const Part& part) { return part.groups == 0 && !part.is_fixed; };
  const auto loaders = static_cast<double>(std::ranges::count_if(module.parts, is_loader));
  graph.tasks.resize(module.tasks.size());
  for (TaskId id = 0; id < graph.size(); ++id) {
    const Task& task = module.tasks[id];
    TaskGraph::Vertex& vertex = graph.tasks[id];
    vertex.core = module.required_core(task);
    vertex.cost_ns = task_ns(task, vertex.core == kAnyCore ? 0 : chip.kind_of(vertex.core));
    if (is_resident_input(id)) {
      vertex.cost_ns = chip.period_ns;
    } else if (task.part != kNoPart && is_loader(module.parts[task.part])) {
      // The cores that load the inputs share one port.
      vertex.cost_ns = std::max(vertex.cost_ns, loaders * costs.global_load(module.result_bytes(id)));
    } else if (vertex.core == kAnyCore && kinds.size() > 1) {
      std::vector<double> by_kind(kinds.size());
      for (int32_t kind = 0; kind < chip.kind_count(); ++kind)
        by_kind[kind] = chip.cores_of_kind(kind) > 0 ? task_ns(task, kind) : vertex.cost_ns;
      const auto [least, most] = std::ranges::minmax(by_kind);
      vertex.cost_ns = least;
      if (least < most) vertex.kind_costs_ns = std::move(by_kind);
    }
    for (size_t index = 0; index < task.operands.size(); ++index) {
      const int64_t bytes = module.bodies[task.body].buffers[index].bytes;
      const TaskId producer = task.operands[index].task;
      const bool spans_rounds = module.tasks[producer].lag < task.lag;
      if (is_resident_input(producer) && !spans_rounds) {
        graph.add_edge(producer, id, 0, 0);
      } else {
        graph.add_edge(producer, id, bytes, costs.transfer(bytes, costs.mean_flit()), spans_rounds);
      }
    }
    for (const TaskId earlier : task.after) graph.add_edge(earlier, id, 0, 0);
  }
  return graph;
}

std::vector<Booking> verify_schedule(const TaskGraph& graph, const Schedule& schedule) {
  std::vector<Booking> bookings = assign_cores(graph, schedule);
  std::vector<size_t> missing(graph.tasks.size());
  for (TaskId task = 0; task < graph.size(); ++task)
    missing[task] = std::ranges::count(graph.tasks[task].predecessors, false, &Edge::spans_rounds);
  std::vector<size_t> next(graph.cores);
  std::vector<double> core_free(graph.cores);
  std::vector<int32_t> awake(graph.cores);
  for (int32_t core = 0; core < graph.cores; ++core) awake[core] = core;

  while (!awake.empty()) {
    const int32_t core = awake.back();
    awake.pop_back();
    for (; next[core] < schedule[core].size() && missing[schedule[core][next[core]]] == 0; ++next[core]) {
      const TaskId task = schedule[core][next[core]];
      double start = core_free[core];
      double receiving = 0;
      for (const Edge& edge : graph.tasks[task].predecessors) {
        const double delay = graph.delay(edge, bookings[edge.task].core, core);
        if (!edge.spans_rounds) start = std::max(start, bookings[edge.task].finish_ns + delay);
        receiving += graph.receiver_share * delay;
      }
      bookings[task].start_ns = std::max(start, core_free[core] + receiving);
      core_free[core] = bookings[task].finish_ns = bookings[task].start_ns + graph.cost_on(task, core);
      for (const Edge& edge : graph.tasks[task].successors) {
        if (!edge.spans_rounds && --missing[edge.task] == 0) awake.push_back(bookings[edge.task].core);
      }
    }
  }
  for (int32_t core = 0; core < graph.cores; ++core) {
    if (next[core] < schedule[core].size()) {
      fail("the schedule deadlocks: task {} on core {} needs a task that is ordered after it",
           schedule[core][next[core]], core);
    }
  }
  return bookings;
}

}  // namespace pimcc
