// Knots are the strongly connected components of the tasks, once each set of tied tasks is joined in a circle.
#include "passes/pipeline/knots.h"

#include <numeric>
#include <utility>

namespace pimcc {
namespace {

/// For each task, the next in its circle. One that is not tied has itself.
std::vector<TaskId> tie_in_circles(const TiledGraph& tiled) {
  const SpatialModule& module = tiled.module;
  const auto holds_a_sample = [&](PartId id) {
    const Part& part = module.parts[id];
    const bool is_written = part.groups > 0 && module.image.cores[part.core].groups[part.first_group].is_slot();
    return is_written || tiled.state_parts.contains(id);
  };
  std::vector<TaskId> next(module.tasks.size());
  std::iota(next.begin(), next.end(), 0);
  const auto tie = [&](TaskId id, TaskId& first) {
    if (first == kNoTask) first = id;
    std::swap(next[id], next[first]);
  };
  std::vector<TaskId> first_of_part(module.parts.size(), kNoTask);
  std::vector<TaskId> first_of_layer(module.image.layers.size(), kNoTask);
  for (TaskId id = 0; id < std::ssize(module.tasks); ++id) {
    const Task& task = module.tasks[id];
    // One node of the model may have both, but no task does.
    if (task.part != kNoPart && holds_a_sample(task.part)) {
      tie(id, first_of_part[task.part]);
    } else if (tiled.table_layers.contains(task.layer)) {
      tie(id, first_of_layer[task.layer]);
    }
  }
  return next;
}

/// Gabow's path-based search, without recursion.
class KnotFinder {
 public:
  explicit KnotFinder(const TiledGraph& tiled)
      : tasks_(tiled.module.tasks), next_tied_(tie_in_circles(tiled)), places_(tasks_.size(), kUnseen) {}

  std::vector<Knot> find() {
    for (TaskId id = 0; id < std::ssize(tasks_); ++id) {
      if (places_[id] == kUnseen) enter(id);
      while (!path_.empty()) step();
    }
    return std::move(knots_);
  }

 private:
  static constexpr int64_t kUnseen = -1;
  static constexpr int64_t kInAKnot = INT64_MAX;

  struct Visit {
    TaskId task;
    size_t edges_followed = 0;
  };

  void enter(TaskId id) {
    places_[id] = std::ssize(open_);
    starts_.push_back(places_[id]);
    open_.push_back(id);
    path_.push_back({id});
  }

  void step() {
    const TaskId id = path_.back().task;
    const size_t edge = path_.back().edges_followed++;
    const std::vector<Operand>& operands = tasks_[id].operands;
    if (edge > operands.size()) return leave(id);
    const TaskId other = edge < operands.size() ? operands[edge].task : next_tied_[id];
    if (places_[other] == kUnseen) return enter(other);
    while (starts_.back() > places_[other]) starts_.pop_back();
  }

  void leave(TaskId id) {
    path_.pop_back();
    const int64_t place = places_[id];
    if (starts_.back() != place) return;
    starts_.pop_back();
    for (const TaskId member : knots_.emplace_back(open_.begin() + place, open_.end())) places_[member] = kInAKnot;
    open_.resize(place);
  }

  const std::vector<Task>& tasks_;
  std::vector<TaskId> next_tied_;
  std::vector<int64_t> places_;  // by task, in open_
  std::vector<TaskId> open_;     // seen, and in no knot yet
  std::vector<int64_t> starts_;  // of the stretches of open_ that are known to belong together
  std::vector<Visit> path_;
  std::vector<Knot> knots_;
};

}  // namespace

std::vector<Knot> find_knots(const TiledGraph& tiled) { return KnotFinder(tiled).find(); }

}  // namespace pimcc
