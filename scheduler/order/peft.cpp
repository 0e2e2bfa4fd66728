// PEFT: rank tasks by an optimistic cost table, then insert each where its finish plus that table's entry is least.
#include <algorithm>
#include <limits>
#include <queue>

#include "scheduler/cost/guesses.h"
#include "scheduler/order/core_choice.h"
#include "scheduler/order/schedulers.h"

namespace pimcc {
namespace {

/// A task's row of the optimistic cost table. It takes each task at its least cost, so a row can dip on one core only:
/// the one that its critical successor prefers. Three numbers hold it exactly, whatever the core count.
struct OptimisticCost {
  int32_t best_core = kAnyCore;
  double best = 0;
  double elsewhere = 0;

  double on(int32_t core) const { return core == best_core ? best : elsewhere; }
};

std::vector<OptimisticCost> optimistic_cost_table(const TaskGraph& graph) {
  std::vector<OptimisticCost> table(graph.tasks.size());
  const auto through = [&](const Edge& edge, int32_t core) {
    if (edge.spans_rounds) return 0.0;
    const OptimisticCost& next = table[edge.task];
    return graph.tasks[edge.task].cost_ns + std::min(next.on(core), next.best + edge.mean_ns);
  };
  constexpr int32_t kOtherCore = -2;
  for (TaskId task = graph.size() - 1; task >= 0; --task) {
    const TaskGraph::Vertex& vertex = graph.tasks[task];
    OptimisticCost& row = table[task];
    for (const Edge& edge : vertex.successors) {
      if (through(edge, kOtherCore) <= row.elsewhere) continue;
      row.elsewhere = through(edge, kOtherCore);
      row.best_core = table[edge.task].best_core;
    }
    if (vertex.core != kAnyCore) {
      row.best_core = vertex.core;
      row.elsewhere = std::numeric_limits<double>::infinity();
    }
    for (const Edge& edge : vertex.successors) row.best = std::max(row.best, through(edge, row.best_core));
  }
  return table;
}

/// Of a task that is tied to a core, with the receiving of its operands.
double work_of(const TaskGraph& graph, const TaskGraph::Vertex& task) {
  double work = task.cost_ns;
  for (const Edge& edge : task.predecessors) {
    const int32_t from = graph.tasks[edge.task].core;
    work += graph.receiver_share * (from == kAnyCore ? edge.mean_ns : graph.delay(edge, from, task.core));
  }
  return work;
}

/// By core: the work that is tied to it. Where samples overlap, a task that may run anywhere delays all of that.
std::vector<double> tied_work(const TaskGraph& graph) {
  std::vector<double> work(graph.cores);
  for (const TaskGraph::Vertex& task : graph.tasks) {
    if (graph.overlaps_samples && task.core != kAnyCore) work[task.core] += work_of(graph, task);
  }
  return work;
}

/// The tasks of one core, and the gaps between them.
class Timeline {
 public:
  /// The earliest start from `ready` on, after `lead` ns of receiving that may precede `ready`.
  double earliest_start(double ready, double lead, double cost) const {
    auto gap = std::partition_point(gaps_.begin(), gaps_.end(), [&](const Gap& g) { return g.end < ready + cost; });
    // A bounded search keeps scheduling linear; the last gap is open-ended.
    for (int tries = 0; tries < guess::kGapsTried; ++tries, ++gap) {
      const double start = std::max(ready, gap->begin + lead);
      if (start + cost <= gap->end) return start;
    }
    return std::max(ready, gaps_.back().begin + lead);
  }

  void book(TaskId task, double start, double lead, double cost) {
    auto gap = std::partition_point(gaps_.begin(), gaps_.end(), [&](const Gap& g) { return g.end < start + cost; });
    const Gap before{gap->begin, start - lead};
    gap->begin = start + cost;
    if (before.end > before.begin) gaps_.insert(gap, before);
    starts_.emplace_back(start, task);
  }

  std::vector<TaskId> order() {
    std::sort(starts_.begin(), starts_.end());
    std::vector<TaskId> tasks;
    tasks.reserve(starts_.size());
    for (const auto& start : starts_) tasks.push_back(start.second);
    return tasks;
  }

 private:
  struct Gap {
    double begin, end;
  };
  std::vector<Gap> gaps_{{0, std::numeric_limits<double>::infinity()}};
  std::vector<std::pair<double, TaskId>> starts_;
};

}  // namespace

Schedule schedule_peft(const TaskGraph& graph) {
  const std::vector<OptimisticCost> table = optimistic_cost_table(graph);
  std::priority_queue<std::pair<double, TaskId>> ready;  // by rank, then by negated id
  const auto release = [&](TaskId task) {
    const OptimisticCost& row = table[task];
    const bool tied = graph.tasks[task].core != kAnyCore;
    ready.emplace(tied ? row.best : (row.best + row.elsewhere * (graph.region_cores() - 1)) / graph.region_cores(),
                  -task);
  };
  std::vector<size_t> missing(graph.tasks.size());
  std::vector<int32_t> core_of(graph.tasks.size());
  for (TaskId task = 0; task < graph.size(); ++task) {
    core_of[task] = graph.tasks[task].core;
    missing[task] = graph.tasks[task].predecessors.size();
    if (missing[task] == 0) release(task);
  }

  std::vector<Timeline> timelines(graph.cores);
  std::vector<double> finish(graph.tasks.size());
  std::vector<double> tied_ns = tied_work(graph);
  CoreChoice choice(graph);
  while (!ready.empty()) {
    const TaskId task = -ready.top().second;
    ready.pop();
    const TaskGraph::Vertex& vertex = graph.tasks[task];
    struct {
      double score = std::numeric_limits<double>::infinity();
      double start = 0;
      double lead = 0;
      int32_t core = 0;
    } best;
    const auto consider = [&](int32_t core) {
      double arrival = 0;
      double lead = 0;
      for (const Edge& edge : vertex.predecessors) {
        const double delay = graph.delay(edge, core_of[edge.task], core);
        if (!edge.spans_rounds) arrival = std::max(arrival, finish[edge.task] + delay);
        lead += graph.receiver_share * delay;
      }
      const double cost = graph.cost_on(task, core);
      const double start = timelines[core].earliest_start(arrival, lead, cost);
      // Transfers also take the senders' time, which no timeline shows.
      const double score = start + cost + table[task].on(core) + lead + tied_ns[core];
      if (score < best.score) best = {score, start, lead, core};
    };
    const bool led = graph.keep_stages && vertex.predecessors.empty() && table[task].best_core != kAnyCore;
    if (!led) {
      for (const int32_t core : choice.candidates(task, core_of)) consider(core);
    }
    if (led || (vertex.core == kAnyCore && !graph.keep_stages && table[task].best_core != kAnyCore))
      consider(table[task].best_core);

    timelines[best.core].book(task, best.start, best.lead, graph.cost_on(task, best.core));
    if (graph.overlaps_samples && vertex.core != kAnyCore) tied_ns[best.core] -= work_of(graph, vertex);
    core_of[task] = best.core;
    finish[task] = best.start + graph.cost_on(task, best.core);
    for (const Edge& edge : vertex.successors) {
      if (--missing[edge.task] == 0) release(edge.task);
    }
  }

  Schedule schedule;
  for (Timeline& timeline : timelines) schedule.push_back(timeline.order());
  return schedule;
}

}  // namespace pimcc
