// What the passes work on.
#pragma once

#include <optional>

#include "ir/base/json.h"
#include "ir/formats/module.h"
#include "ir/graph/macs.h"
#include "ir/plan/layers.h"
#include "ir/plan/options.h"
#include "scheduler/bounds/graph_bound.h"
#include "scheduler/cost/task_graph.h"
#include "scheduler/map/mapping.h"

namespace pimcc {

/// What follows from the tasks of the spatial level. Each is made once, when it is first asked for.
class TaskAnalyses {
 public:
  TaskGraph& graph(const SpatialModule& module);
  /// Verifies the module's schedule.
  const std::vector<Booking>& bookings(const SpatialModule& module);
  void schedule_changed() { bookings_.reset(); }

 private:
  std::optional<TaskGraph> graph_;
  std::optional<std::vector<Booking>> bookings_;
};

/// None below the graph level, where the IR carries the counts itself.
MacsByLayer graph_macs(const Module& ir);

/// What the mapper makes by its estimates alone, on the fewest of the chips that will do.
struct FirstMapping {
  Mapping mapping;
  int64_t chips = 1;
};

struct Compilation {
  Module ir;
  Chip chip;
  CompileOptions options;
  Json report = Json::object();       // passes add what only they know; docs/mapping.md lists the keys
  std::optional<FirstMapping> first;  // from the pass `map` until `search`, unless the user gives a plan
  std::optional<Plan> plan;           // from the pass `map` on. IR that was read below the graph level has none
  WeightLayers layers;                // that the plan is for
  std::optional<ModelBounds> bounds;  // from the pass `map` on, like the plan
  TaskAnalyses tasks;
  MacsByLayer macs = graph_macs(ir);  // of the graph as it was given, before any pass rewrote it
};

}  // namespace pimcc
