// DCP: place the task with the least slack, on the core where it and its critical child can start soonest, and then
// recompute every earliest and latest start. Starts are not fixed: a core holds only an order.
//
// That is quadratic, so tasks are taken a window at a time, longest remaining path first. No edge is dropped: earlier
// windows count through their fixed finishes, and later ones through the length of the paths that they hold.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "ir/base/error.h"
#include "ir/base/wording.h"
#include "scheduler/cost/guesses.h"
#include "scheduler/order/core_choice.h"
#include "scheduler/order/schedulers.h"

namespace pimcc {
namespace {

class Dcp {
 public:
  explicit Dcp(const TaskGraph& graph)
      : graph_(graph),
        choice_(graph),
        core_of_(graph.tasks.size()),
        local_(graph.tasks.size(), -1),
        finish_(graph.tasks.size()),
        remaining_(graph.tasks.size()),
        core_free_(graph.cores),
        orders_(graph.cores),
        schedule_(graph.cores) {
    for (TaskId task = graph.size() - 1; task >= 0; --task) {
      core_of_[task] = graph.tasks[task].core;
      for (const Edge& edge : graph.tasks[task].successors) {
        remaining_[task] = std::max(remaining_[task], delay(edge, task, edge.task) + remaining_[edge.task]);
      }
      remaining_[task] += graph.tasks[task].cost_ns;
    }
  }

  Schedule run(int64_t window) {
    std::vector<TaskId> order(graph_.tasks.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](TaskId a, TaskId b) { return remaining_[a] > remaining_[b]; });
    const size_t size = window > 0 ? window : order.size();
    for (size_t first = 0; first < order.size(); first += size) {
      open_window(std::span(order).subspan(first, std::min(size, order.size() - first)));
      for (size_t placed = 0; placed < nodes_.size(); ++placed) {
        compute_starts();
        place(least_slack());
      }
      compute_starts();
      close_window();
    }
    return std::move(schedule_);
  }

 private:
  struct Link {
    int32_t node;
    double delay;
  };
  /// A task of the current window.
  struct Node {
    TaskId task = kNoTask;
    double receiving = 0;  // the core's time for its operands
    double cost = 0;
    double release = 0;     // when the operands from earlier windows arrive
    double beyond = 0;      // the longest path after it in later windows
    double earliest = 0;    // the paper's AEST
    double to_end = 0;      // the critical path's length less its ALST
    int32_t previous = -1;  // on its core
    int32_t next = -1;
    bool placed = false;
    std::vector<Link> inputs;

    double finish() const { return earliest + cost; }
  };

  /// An end without a core yet is taken to be at the mean distance.
  double delay(const Edge& edge, TaskId from, TaskId to) const {
    if (core_of_[from] == kAnyCore || core_of_[to] == kAnyCore) return edge.mean_ns;
    return graph_.delay(edge, core_of_[from], core_of_[to]);
  }

  /// Brings a node's edges up to date with the cores that are known.
  void refresh(Node& node) const {
    node.inputs.clear();
    node.cost = graph_.cost_on(node.task, core_of_[node.task]);
    node.release = node.beyond = node.receiving = 0;
    for (const Edge& edge : graph_.tasks[node.task].predecessors) {
      const double time = delay(edge, edge.task, node.task);
      node.receiving += graph_.receiver_share * time;
      if (local_[edge.task] >= 0) {
        node.inputs.push_back({local_[edge.task], time});
      } else {
        node.release = std::max(node.release, finish_[edge.task] + time);
      }
    }
    for (const Edge& edge : graph_.tasks[node.task].successors) {
      if (local_[edge.task] < 0)
        node.beyond = std::max(node.beyond, delay(edge, node.task, edge.task) + remaining_[edge.task]);
    }
  }

  void open_window(std::span<const TaskId> tasks) {
    nodes_.assign(tasks.size(), {});
    sorted_.resize(tasks.size());
    for (int32_t index = 0; index < std::ssize(tasks); ++index) {
      nodes_[index].task = tasks[index];
      local_[tasks[index]] = sorted_[index] = index;
    }
    for (Node& node : nodes_) refresh(node);
  }

  void close_window() {
    for (int32_t core = 0; core < graph_.cores; ++core) {
      for (const int32_t index : std::exchange(orders_[core], {})) {
        const Node& node = nodes_[index];
        schedule_[core].push_back(node.task);
        core_free_[core] = finish_[node.task] = node.finish();
        local_[node.task] = -1;
      }
    }
  }

  /// `sorted_` is a topological order of the graph's edges and the cores' orders together.
  void compute_starts() {
    for (const int32_t index : sorted_) {
      Node& node = nodes_[index];
      node.earliest = node.release;
      for (const Link& input : node.inputs)
        node.earliest = std::max(node.earliest, nodes_[input.node].finish() + input.delay);
      if (node.placed) {
        const double free = node.previous >= 0 ? nodes_[node.previous].finish() : core_free_[core_of_[node.task]];
        node.earliest = std::max(node.earliest, free + node.receiving);
      }
      node.to_end = node.beyond;
    }
    length_ = 0;
    for (auto index = sorted_.rbegin(); index != sorted_.rend(); ++index) {
      Node& node = nodes_[*index];
      if (node.next >= 0) node.to_end = std::max(node.to_end, nodes_[node.next].receiving + nodes_[node.next].to_end);
      node.to_end += node.cost;
      for (const Link& input : node.inputs)
        nodes_[input.node].to_end = std::max(nodes_[input.node].to_end, input.delay + node.to_end);
      length_ = std::max(length_, node.earliest + node.to_end);
    }
  }

  double latest(const Node& node) const { return length_ - node.to_end; }

  /// Ties go to the earlier start.
  bool more_critical(const Node& a, const Node& b) const {
    constexpr double kTie = 1e-6;
    const double difference = (latest(a) - a.earliest) - (latest(b) - b.earliest);
    return std::abs(difference) > kTie ? difference < 0 : a.earliest < b.earliest;
  }

  int32_t least_slack() const {
    int32_t best = -1;
    for (int32_t index = 0; index < std::ssize(nodes_); ++index) {
      if (!nodes_[index].placed && (best < 0 || more_critical(nodes_[index], nodes_[best]))) best = index;
    }
    return best;
  }

  struct Place {
    size_t position = 0;
    double start = 0;
    double receiving = 0;
    double late = 0;  // by how much it lengthens the critical path
  };

  /// The first position on the core where the node delays no task past its latest start; failing that, the one
  /// that delays the least. `trial` is a parent that is being tried on the same core, and finishes at `trial_finish`.
  Place find_place(const Node& node, int32_t core, TaskId trial = kNoTask, double trial_finish = 0) const {
    double ready = trial_finish;
    double receiving = 0;
    for (const Edge& edge : graph_.tasks[node.task].predecessors) {
      if (edge.task == trial) continue;
      const double time =
          core_of_[edge.task] == kAnyCore ? edge.mean_ns : graph_.delay(edge, core_of_[edge.task], core);
      receiving += graph_.receiver_share * time;
      ready =
          std::max(ready, (local_[edge.task] >= 0 ? nodes_[local_[edge.task]].finish() : finish_[edge.task]) + time);
    }
    // Whatever finishes by the node's earliest start may be an ancestor, so the search begins after those.
    const std::vector<int32_t>& order = orders_[core];
    size_t position = std::partition_point(order.begin(), order.end(),
                                           [&](int32_t other) { return may_precede(nodes_[other], node); }) -
                      order.begin();
    const double slower = graph_.cost_on(node.task, core) - node.cost;
    Place best;
    double least_delay = std::numeric_limits<double>::infinity();
    for (;; ++position) {
      const double free = position > 0 ? nodes_[order[position - 1]].finish() : core_free_[core];
      const double start = std::max(ready, free + receiving);
      const Node* next = position < order.size() ? &nodes_[order[position]] : nullptr;
      const double pushed = next == nullptr ? 0 : start + node.cost + slower + next->receiving - latest(*next);
      const double late = std::max({0.0, pushed, start + slower - latest(node)});
      if (late < least_delay) std::tie(best, least_delay) = std::pair(Place{position, start, receiving, late}, late);
      if (pushed <= 0 || may_precede(node, *next)) return best;
    }
  }

  /// False only if no path can lead from `a` to `b`: a path would put all of `a` before `b`, seen from either end.
  static bool may_precede(const Node& a, const Node& b) {
    constexpr double kRounding = 1e-3;
    return a.finish() <= b.earliest + kRounding && a.to_end - a.cost + kRounding >= b.to_end;
  }

  const Node* critical_child(const Node& node) const {
    const Node* child = nullptr;
    for (const Edge& edge : graph_.tasks[node.task].successors) {
      if (local_[edge.task] < 0) continue;
      const Node& other = nodes_[local_[edge.task]];
      if (child == nullptr || more_critical(other, *child)) child = &other;
    }
    return child;
  }

  /// When the child could start if `node` ran on `core` from `start`.
  double child_start(const Node& child, const Node& node, int32_t core, double start) const {
    const int32_t child_core = core_of_[child.task];
    if (child_core == kAnyCore) return find_place(child, core, node.task, start + node.cost).start;
    double arrival = 0;
    for (const Edge& edge : graph_.tasks[child.task].predecessors) {
      if (edge.task == node.task) arrival = std::max(arrival, start + node.cost + graph_.delay(edge, core, child_core));
    }
    return arrival;
  }

  void place(int32_t index) {
    Node& node = nodes_[index];
    const Node* child = critical_child(node);
    int32_t best_core = 0;
    Place best;
    double best_score = std::numeric_limits<double>::infinity();
    for (const int32_t core : choice_.candidates(node.task, core_of_)) {
      const Place place = find_place(node, core);
      // A slower kind of core counts as a later start.
      const double start = place.start + (graph_.cost_on(node.task, core) - node.cost);
      const double score = start + guess::kReceivingWeight * place.receiving + guess::kLateWeight * place.late +
                           (child != nullptr ? child_start(*child, node, core, start) : start);
      if (score < best_score) std::tie(best_core, best, best_score) = std::tuple(core, place, score);
    }
    std::vector<int32_t>& order = orders_[best_core];
    node.placed = true;
    node.previous = best.position > 0 ? order[best.position - 1] : -1;
    node.next = best.position < order.size() ? order[best.position] : -1;
    if (node.previous >= 0) nodes_[node.previous].next = index;
    if (node.next >= 0) nodes_[node.next].previous = index;
    order.insert(order.begin() + static_cast<ptrdiff_t>(best.position), index);

    core_of_[node.task] = best_core;
    refresh(node);
    for (const auto* edges : {&graph_.tasks[node.task].predecessors, &graph_.tasks[node.task].successors}) {
      for (const Edge& edge : *edges) {
        if (local_[edge.task] >= 0 && graph_.tasks[node.task].core == kAnyCore) refresh(nodes_[local_[edge.task]]);
      }
    }
    restore_order(node.previous, index);
    restore_order(index, node.next);
  }

  /// After the edge from -> to was added: moves `to` and what depends on it behind `from`, if they are before it.
  void restore_order(int32_t from, int32_t to) {
    if (from < 0 || to < 0) return;
    const auto first = std::find(sorted_.begin(), sorted_.end(), to);
    const auto last = std::find(first, sorted_.end(), from);
    if (last == sorted_.end()) return;
    std::vector<bool> depends(nodes_.size());
    depends[to] = true;
    for (auto index = first + 1; index <= last; ++index) {
      const Node& node = nodes_[*index];
      depends[*index] =
          (node.previous >= 0 && depends[node.previous]) ||
          std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Link& input) { return depends[input.node]; });
    }
    if (depends[from]) bug("DCP ordered task {} before a task that it depends on", nodes_[from].task);
    std::stable_partition(first, last + 1, [&](int32_t index) { return !depends[index]; });
  }

  const TaskGraph& graph_;
  CoreChoice choice_;
  std::vector<int32_t> core_of_;
  std::vector<int32_t> local_;     // by task: its node, or -1 outside the window
  std::vector<double> finish_;     // of the tasks of earlier windows
  std::vector<double> remaining_;  // the longest path from a task's start
  std::vector<double> core_free_;
  std::vector<Node> nodes_;
  std::vector<int32_t> sorted_;
  std::vector<std::vector<int32_t>> orders_;
  double length_ = 0;
  Schedule schedule_;
};

}  // namespace

Schedule schedule_dcp(const TaskGraph& graph, int64_t window) {
  constexpr int64_t kMostAtOnce = 1 << 16;  // about a minute
  if (graph.size() > kMostAtOnce && (window == 0 || window > kMostAtOnce)) {
    does_not_fit(
        "DCP's time grows with the square of the tasks that it takes at once, and {} are over its limit; give {}",
        graph.size(), option_ref("dcp-window", std::to_string(kMostAtOnce)) + " or less");
  }
  return Dcp(graph).run(window);
}

}  // namespace pimcc
