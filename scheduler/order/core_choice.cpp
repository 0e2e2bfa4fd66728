#include "scheduler/order/core_choice.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "ir/base/arithmetic.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

namespace {

constexpr int32_t kReach = guess::kTaskReach;

}  // namespace

CoreChoice::CoreChoice(const TaskGraph& graph)
    : graph_(graph), region_(graph.region), places_(graph.cores), tried_(graph.cores, -1) {
  if (region_.empty()) {
    region_.resize(graph.cores);
    std::iota(region_.begin(), region_.end(), 0);
  }
  for (int32_t place = 0; place < std::ssize(region_); ++place) places_[region_[place]] = place;
  if (graph.kinds.empty()) return;
  kind_cores_.resize(std::ranges::max(graph.kinds) + 1);
  for (const int32_t core : region_) kind_cores_[graph.kinds[core]].push_back(core);
}

/// A few of its cores, on the chip of the largest operand. They rotate if there are more.
void CoreChoice::offer_quickest_kind(const TaskGraph::Vertex& vertex) {
  if (vertex.kind_costs_ns.empty()) return;
  const auto kind = std::ranges::min_element(vertex.kind_costs_ns) - vertex.kind_costs_ns.begin();
  if (kind == 0) return;  // the other offers are mostly of that kind
  const auto chip_of = [&](int32_t core) { return core / graph_.cores_per_chip; };
  const int32_t chip = home_ == kAnyCore ? 0 : chip_of(home_);
  const std::span cores(std::ranges::lower_bound(kind_cores_[kind], chip, {}, chip_of),
                        std::ranges::upper_bound(kind_cores_[kind], chip, {}, chip_of));
  const int64_t step = std::max<int64_t>(ceil_div(std::ssize(cores), guess::kRotatingCores), 1);
  for (int64_t index = calls_ % step; index < std::ssize(cores); index += step) offer(cores[index]);
}

void CoreChoice::offer_place(int32_t place) {
  if (place < 0 || place >= std::ssize(region_)) return;
  const int32_t core = region_[place];
  if (home_ == kAnyCore || core / graph_.cores_per_chip == home_ / graph_.cores_per_chip) offer(core);
}

void CoreChoice::offer_around(int32_t home_place) {
  const int32_t columns = graph_.mesh_columns;
  const auto corner = [](int32_t centre, int32_t size) {
    return std::max(0, std::min(centre - kReach / 2, size - kReach));
  };
  const int32_t top = corner(home_place / columns, static_cast<int32_t>(ceil_div(graph_.region_cores(), columns)));
  const int32_t left = corner(home_place % columns, columns);
  rotation_ = (rotation_ + 1) % kReach;
  for (int32_t row = 0; row < kReach; ++row) offer_place((top + row) * columns + left + (rotation_ + 5 * row) % kReach);
}

void CoreChoice::offer(int32_t core) {
  if (core == kAnyCore || tried_[core] == calls_) return;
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
  home_ = largest != nullptr ? core_of[largest->task] : kAnyCore;
  if (largest != nullptr) {
    offer(home_);
    for (const int32_t rows : {0, -1, 1}) {
      if (graph_.keep_stages) break;
      for (const int32_t columns : {0, -1, 1}) offer_place(places_[home_] + rows * graph_.mesh_columns + columns);
    }
  }
  for (const auto* edges : {&vertex.predecessors, &vertex.successors}) {
    if (graph_.keep_stages && edges == &vertex.successors && !candidates_.empty()) break;
    for (size_t index = 0; index < edges->size() && index < guess::kNeighboursTried; ++index)
      offer(core_of[(*edges)[index].task]);
  }
  if (graph_.keep_stages && !candidates_.empty()) return candidates_;
  offer_quickest_kind(vertex);
  if (graph_.region_cores() > kReach * kReach && largest != nullptr) {
    offer_around(places_[home_]);
    return candidates_;
  }
  const auto step = static_cast<int32_t>(ceil_div(graph_.region_cores(), guess::kRotatingCores));
  rotation_ = (rotation_ + 1) % step;
  for (int32_t place = rotation_; place < graph_.region_cores(); place += step) offer_place(place);
  return candidates_;
}

}  // namespace pimcc
