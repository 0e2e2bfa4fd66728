// Simulated annealing, with a fixed seed and a fixed amount of work. The cost is core time: that lost to messages, and
// that which parts on one core make each other wait when a trial schedule has them busy at the same time.
#include "scheduler/place/refine_placement.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "ir/target/region.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

constexpr size_t kBins = guess::kAnnealingBins;
using Load = std::array<float, kBins>;  // by stretch of time

struct Link {
  PartId other = kNoPart;
  float weight = 0;    // for each ns of the path
  float fixed_ns = 0;  // saved only by sharing a core
};

struct Item {
  int32_t core = 0;
  bool is_fixed = false;
  int64_t crossbars = 0;
  Load load{};
  std::vector<Link> links;
};

/// A task that may run anywhere tends to stay near its largest operand, so its traffic counts for that part.
void add_traffic(std::vector<Item>& items, const SpatialModule& module, const TaskGraph& graph) {
  const CoreRegion region(module.chip(), round_up(module.region_cores, module.chip().cores_per_chip()));
  const Costs costs(region.chip());
  std::vector<PartId> owner(module.tasks.size(), kNoPart);
  for (TaskId id = 0; id < graph.size(); ++id) {
    const std::vector<Edge>& edges = graph.tasks[id].predecessors;
    owner[id] = module.tasks[id].part;
    int64_t largest = 0;
    for (const Edge& edge : edges) {
      if (module.tasks[id].part != kNoPart || owner[edge.task] == kNoPart || edge.bytes <= largest) continue;
      std::tie(owner[id], largest) = std::pair(owner[edge.task], edge.bytes);
    }
    for (const Edge& edge : edges) {
      if (owner[id] == kNoPart || owner[edge.task] == kNoPart || owner[id] == owner[edge.task]) continue;
      const auto weight = static_cast<float>(costs.distance_weight(edge.bytes));
      const auto fixed = static_cast<float>(costs.transfer_at_any_distance(edge.bytes));
      items[owner[id]].links.push_back({owner[edge.task], weight, fixed});
      items[owner[edge.task]].links.push_back({owner[id], weight, fixed});
    }
  }
  for (Item& item : items) {
    std::stable_sort(item.links.begin(), item.links.end(),
                     [](const Link& a, const Link& b) { return a.other < b.other; });
    std::vector<Link> merged;
    for (const Link& link : item.links) {
      if (merged.empty() || merged.back().other != link.other) merged.push_back({link.other});
      merged.back().weight += link.weight;
      merged.back().fixed_ns += link.fixed_ns;
    }
    item.links = std::move(merged);
  }
}

/// Scaled so that the dot product of two loads is the time that they cost each other on one core.
void add_loads(std::vector<Item>& items, const SpatialModule& module, const TaskGraph& graph, const Schedule& trial) {
  const std::vector<Booking> bookings = verify_schedule(graph, trial);
  double horizon = 1;
  for (const Booking& booking : bookings) horizon = std::max(horizon, booking.finish_ns);
  for (TaskId id = 0; id < graph.size(); ++id) {
    if (module.tasks[id].part == kNoPart) continue;
    // Overlapped samples keep every part busy all the time.
    const size_t bin = graph.overlaps_samples ? 0 : static_cast<size_t>(bookings[id].start_ns / horizon * kBins);
    // Times will shift once parts move, so the neighbouring stretches get a share.
    for (const size_t near : {std::max<size_t>(bin, 1) - 1, bin, bin, std::min(bin + 1, kBins - 1)}) {
      items[module.tasks[id].part].load[near] += static_cast<float>(graph.tasks[id].cost_ns / 4);
    }
  }
  for (size_t bin = 0; bin < kBins; ++bin) {
    double sum = 0;
    double squares = 0;
    for (const Item& item : items) {
      sum += item.load[bin];
      squares += item.load[bin] * item.load[bin];
    }
    if (sum == 0) continue;
    const double typical = std::max(sum / graph.region_cores(), squares / sum);
    for (Item& item : items) item.load[bin] /= static_cast<float>(std::sqrt(typical));
  }
}

/// In several sums that do not wait for each other, which is the same on any machine.
float dot(const Load& left, const Load& right) {
  constexpr size_t kSums = 4;
  std::array<float, kSums> sums{};
  for (size_t bin = 0; bin < kBins; bin += kSums) {
    sums[0] += left[bin] * right[bin];
    sums[1] += left[bin + 1] * right[bin + 1];
    sums[2] += left[bin + 2] * right[bin + 2];
    sums[3] += left[bin + 3] * right[bin + 3];
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

class Annealer {
 public:
  Annealer(std::vector<Item>& items, const Chip& chip, int64_t region_cores)
      : items_(items),
        chip_(chip),
        region_(chip, region_cores),
        loads_(chip.cores),
        free_(chip.cores),
        residents_(chip.cores),
        flit_ns_(chip.cores),
        cores_(items.size()) {
    for (int64_t core = 0; core < chip.cores; ++core) {
      free_[core] = chip.parts_of_core(core).crossbar.count;
      zones_.push_back(chip.chip_of(core) * chip.kind_count() + chip.kind_of(core));
    }
    for (const Item& item : items) squares_.push_back(dot(item.load, item.load));
    for (PartId part = 0; part < std::ssize(items); ++part) enter(part, items[part].core);
  }

  void run() {
    int64_t links = 0;
    double traffic = 0;
    for (const Item& item : items_) {
      links += std::ssize(item.links) + guess::kLinksPerMove;
      traffic += messages_on(item, item.core) + dot(item.load, loads_[item.core]);
    }
    const int64_t sweeps = std::clamp<int64_t>(guess::kAnnealingWork / links, guess::kFewestSweeps, guess::kMostSweeps);
    for (int64_t sweep = 1; sweep <= sweeps; ++sweep) {
      const double remaining = 1 - static_cast<double>(sweep) / static_cast<double>(sweeps);
      const double temperature =
          guess::kFirstTemperature * traffic / static_cast<double>(items_.size()) * remaining * remaining;
      for (PartId part = 0; part < std::ssize(items_); ++part) attempt(part, temperature);
    }
  }

 private:
  /// The engine gives 31 bits.
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_()) * bound >> 31; }

  const std::vector<float>& flits_from(int32_t core) {
    std::vector<float>& row = flit_ns_[core];
    for (auto other = std::ssize(row); other < chip_.cores; ++other)
      row.push_back(other == core ? 0 : static_cast<float>(distance_ns(chip_, core, other)));
    return row;
  }

  void enter(PartId part, int32_t core) {
    Item& item = items_[part];
    item.core = cores_[part] = core;
    free_[core] -= item.crossbars;
    residents_[core].push_back(part);
    for (size_t bin = 0; bin < kBins; ++bin) loads_[core][bin] += item.load[bin];
  }

  void leave(PartId part) {
    const Item& item = items_[part];
    free_[item.core] += item.crossbars;
    std::erase(residents_[item.core], part);
    for (size_t bin = 0; bin < kBins; ++bin) loads_[item.core][bin] -= item.load[bin];
  }

  float messages_on(const Item& item, int32_t core) {
    const std::vector<float>& flit_ns = flits_from(core);
    float messages = 0;
    for (const Link& link : item.links) {
      const int32_t other = cores_[link.other];
      messages += other == core ? 0 : link.weight * flit_ns[other] + link.fixed_ns;
    }
    return messages;
  }

  /// If the part went to `to`. Its messages with `partner`, which comes the other way, stay as they are.
  float change_in_messages(PartId part, int32_t to, PartId partner) {
    const int32_t from = cores_[part];
    const float* const before = flits_from(from).data();
    const float* const after = flits_from(to).data();
    float change = 0;
    for (const Link& link : items_[part].links) {
      if (link.other == partner) continue;
      const int32_t other = cores_[link.other];
      const auto parted = static_cast<float>(int{other == from} - int{other == to});
      change += link.weight * (after[other] - before[other]) + parted * link.fixed_ns;
    }
    return change;
  }

  /// If the part went to `to`, and `partner`, if there is one, took its place.
  float change_in_cost(PartId part, int32_t to, PartId partner) {
    const int32_t from = cores_[part];
    const Load& own = items_[part].load;
    const auto rivalry = [&](const Load& load) { return dot(load, loads_[to]) - dot(load, loads_[from]); };
    const float change = change_in_messages(part, to, partner) + rivalry(own) + squares_[part];
    if (partner == kNoPart) return change;
    const Load& others = items_[partner].load;
    return change + change_in_messages(partner, from, part) - rivalry(others) + squares_[partner] -
           2 * dot(own, others);
  }

  bool accepts(double change, double temperature) {
    constexpr int kBits = 20;
    if (change < 0) return true;
    if (change >= kBits * std::numbers::ln2 * temperature) return false;  // no draw is so small
    return change < -temperature * std::log(static_cast<double>(below(1 << kBits) + 1) / (1 << kBits));
  }

  /// Moves the part to a core near one that it talks to, or swaps it with a part there.
  void attempt(PartId part, double temperature) {
    const Item& item = items_[part];
    if (item.links.empty() || item.is_fixed) return;
    const int32_t from = item.core;
    const int32_t near =
        below(guess::kMovesPerLocalMove) == 0 ? from : cores_[item.links[below(std::ssize(item.links))].other];
    const int64_t down = below(3) - 1;
    const int64_t place = region_.place_of(near) + down * region_.chip().network.columns + below(3) - 1;
    if (place < 0 || place >= region_.chip().cores) return;
    const int32_t to = region_.cores()[place];
    if (to == from || zones_[to] != zones_[from]) return;
    PartId other = kNoPart;
    if (free_[to] < item.crossbars || (!residents_[to].empty() && below(2) == 0)) {
      other = residents_[to][below(std::ssize(residents_[to]))];
      const int64_t gained = item.crossbars - items_[other].crossbars;
      if (items_[other].is_fixed || free_[to] < gained || free_[from] < -gained) return;
    }
    if (!accepts(change_in_cost(part, to, other), temperature)) return;
    for (const auto& [moved, core] : {std::pair(part, to), std::pair(other, from)}) {
      if (moved == kNoPart) continue;
      leave(moved);
      enter(moved, core);
    }
  }

  std::vector<Item>& items_;
  const Chip& chip_;
  CoreRegion region_;
  std::vector<Load> loads_;
  std::vector<int64_t> free_;
  std::vector<std::vector<PartId>> residents_;
  std::vector<std::vector<float>> flit_ns_;  // rows are filled when first needed
  std::vector<int32_t> cores_;               // of the items, close together
  std::vector<float> squares_;               // of their loads
  std::vector<int64_t> zones_;               // by core: a part keeps to its chip and its kind of core
  std::minstd_rand random_;
};

}  // namespace

void refine_placement(SpatialModule& module, TaskGraph& graph, Schedule (*schedule_trial)(const TaskGraph&)) {
  module.placed = true;
  module.schedule.clear();
  if (module.chip().cores == 1 || module.parts.empty()) return;
  const std::vector<CoreProgram> before = module.image.cores;
  const auto groups_of = [&](const Part& part) {
    return std::span(before[part.core].groups).subspan(part.first_group, part.groups);
  };
  std::vector<Item> items;
  for (const Part& part : module.parts) {
    items.push_back({part.core, part.is_fixed});
    for (const ArrayGroup& group : groups_of(part)) items.back().crossbars += group.crossbars;
  }
  add_traffic(items, module, graph);
  add_loads(items, module, graph, schedule_trial(graph));
  Annealer(items, module.chip(), module.region_cores).run();

  for (CoreProgram& core : module.image.cores) core.groups.clear();
  for (size_t id = 0; id < items.size(); ++id) {
    const std::span<const ArrayGroup> moved = groups_of(module.parts[id]);
    std::vector<ArrayGroup>& groups = module.image.cores[items[id].core].groups;
    module.parts[id].core = items[id].core;
    module.parts[id].first_group = static_cast<int32_t>(groups.size());
    groups.insert(groups.end(), moved.begin(), moved.end());
  }
  for (TaskId id = 0; id < graph.size(); ++id) graph.tasks[id].core = module.required_core(module.tasks[id]);
}

}  // namespace pimcc
