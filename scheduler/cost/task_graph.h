// What the schedulers see: costs, edges and constraints, and the verifier of their schedules.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/tasks/spatial_module.h"

namespace pimcc {

struct Edge {
  TaskId task = kNoTask;      // the other end
  int64_t bytes = 0;          // 0: only an order
  double mean_ns = 0;         // between two different cores
  bool spans_rounds = false;  // what it carries was made in an earlier round, so nothing waits for it
};

/// Tasks are in a topological order.
struct TaskGraph {
  struct Vertex {
    double cost_ns = 0;       // on the quickest core that may run it
    int32_t core = kAnyCore;  // the one that holds its crossbars
    std::vector<Edge> predecessors;
    std::vector<Edge> successors;
    std::vector<double> kind_costs_ns{};  // of a task that may run anywhere, if the kinds of cores differ in it
  };

  std::vector<Vertex> tasks;
  int32_t cores = 1;
  std::vector<int32_t> kinds;   // by core, if there are several
  std::vector<int32_t> region;  // the cores for tasks that may run anywhere, row by row; empty is all
  int32_t cores_per_chip = INT32_MAX;
  int32_t mesh_columns = 1;  // of the region
  /// Of `bytes` between two different cores.
  std::function<double(int32_t from, int32_t to, int64_t bytes)> transfer_ns;
  /// The part of a transfer's time that the receiving core cannot spend on anything else.
  double receiver_share = 0;
  /// Whether a task that may run anywhere stays on the cores of its neighbours, so that pipeline stages stay apart.
  bool keep_stages = false;

  /// Whether the tasks are of several samples. Their order then matters less than an even load.
  bool overlaps_samples = false;

  int32_t region_cores() const { return region.empty() ? cores : static_cast<int32_t>(region.size()); }
  TaskId size() const { return static_cast<TaskId>(tasks.size()); }
  double cost_on(TaskId task, int32_t core) const {
    const Vertex& vertex = tasks[task];
    return core == kAnyCore || vertex.kind_costs_ns.empty() ? vertex.cost_ns : vertex.kind_costs_ns[kinds[core]];
  }
  void add_edge(TaskId from, TaskId to, int64_t bytes, double mean_ns, bool spans_rounds = false);
  double delay(const Edge& edge, int32_t from, int32_t to) const {
    return from == to || edge.bytes == 0 ? 0 : transfer_ns(from, to, edge.bytes);
  }
};

TaskGraph build_task_graph(const SpatialModule& module);

/// Where and when a task runs.
struct Booking {
  int32_t core = kAnyCore;
  double start_ns = 0;
  double finish_ns = 0;
};

/// When each task runs if it starts as early as it can. Throws a UserError unless every task appears once, on a
/// core that may run it, in an order that no dependence contradicts.
std::vector<Booking> verify_schedule(const TaskGraph& graph, const Schedule& schedule);

}  // namespace pimcc
