#include "scheduler/core_choice.h"

#include <algorithm>

#include "ir/support/arithmetic.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

namespace {

constexpr int32_t kReach = guess::kTaskReach;

}  // namespace

void CoreChoice::offer_around(int32_t home) {
  const int32_t columns = graph_.mesh_columns;
  const auto corner = [](int32_t centre, int32_t size) {
    return std::max(0, std::min(centre - kReach / 2, size - kReach));
  };
  const int32_t top = corner(home / columns, static_cast<int32_t>(ceil_div(graph_.cores, columns)));
  const int32_t left = corner(home % columns, columns);
  rotation_ = (rotation_ + 1) % kReach;
  for (int32_t row = 0; row < kReach; ++row) offer((top + row) * columns + left + (rotation_ + 5 * row) % kReach);
}

void CoreChoice::offer(int32_t core) {
  if (core < 0 || core >= graph_.cores || tried_[core] == calls_) return;
  tried_[core] = calls_;
  candidates_.push_back(core);
}

const std::vector<int32_t>& CoreChoice::candidates(TaskId task, const std::vector<int32_t>& core_of) {
  ++calls_;
  candidates_.clear();
  const TaskGraph::Vertex& vertex = graph_.tasks[task];
  if (vertex.core != kAnyCore) {
    offer(vertex.core);
    return candidates_;
  }
  const Edge* largest = nullptr;
  for (const Edge& edge : vertex.predecessors) {
    if (core_of[edge.task] != kAnyCore && (largest == nullptr || edge.bytes > largest->bytes)) largest = &edge;
  }
  if (largest != nullptr) {
    const int32_t home = core_of[largest->task];
    offer(home);
    for (const int32_t rows : {0, -1, 1}) {
      if (graph_.keep_stages) break;
      for (const int32_t columns : {0, -1, 1}) offer(home + rows * graph_.mesh_columns + columns);
    }
  }
  for (const auto* edges : {&vertex.predecessors, &vertex.successors}) {
    if (graph_.keep_stages && edges == &vertex.successors && !candidates_.empty()) break;
    for (size_t index = 0; index < edges->size() && index < guess::kNeighboursTried; ++index)
      offer(core_of[(*edges)[index].task]);
  }
  if (graph_.keep_stages && !candidates_.empty()) return candidates_;
  if (graph_.cores > kReach * kReach && largest != nullptr) {
    offer_around(core_of[largest->task]);
    return candidates_;
  }
  const auto step = static_cast<int32_t>(ceil_div(graph_.cores, guess::kRotatingCores));
  rotation_ = (rotation_ + 1) % step;
  for (int32_t core = rotation_; core < graph_.cores; core += step) offer(core);
  return candidates_;
}

}  // namespace pimcc
