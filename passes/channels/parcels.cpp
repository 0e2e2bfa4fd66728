#include "passes/channels/parcels.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace pimcc {
namespace {

struct Use {
  int32_t core;
  bool is_for_later;
  int32_t scattered;  // the selection, if it has several ranges; else -1
  ByteRange hull;
  TaskId reader;
  int32_t operand;

  auto key() const { return std::tie(core, is_for_later, scattered, hull, reader, operand); }
};

std::vector<std::vector<Use>> uses_by_producer(const SpatialModule& module, const std::vector<Booking>& bookings) {
  std::vector<std::vector<Use>> uses(module.tasks.size());
  for (TaskId reader = 0; reader < std::ssize(module.tasks); ++reader) {
    const std::vector<Operand>& operands = module.tasks[reader].operands;
    for (int32_t index = 0; index < std::ssize(operands); ++index) {
      const Selection& selection = module.selections[operands[index].selection];
      uses[operands[index].task].push_back({bookings[reader].core,
                                            module.tasks[reader].lag > module.tasks[operands[index].task].lag,
                                            selection.size() > 1 ? operands[index].selection : -1,
                                            {selection.front().begin, selection.back().end},
                                            reader,
                                            index});
    }
  }
  return uses;
}

/// Where the task's result lies in global memory, if all that the task does is load a constant.
std::optional<int64_t> constant_address(const SpatialModule& module, TaskId id) {
  const Task& task = module.tasks[id];
  const std::vector<Op>& ops = module.bodies[task.body].ops;
  const bool is_load =
      task.operands.empty() && ops.size() == 1 && ops[0].code == Opcode::Ld && ops[0].len == module.result_bytes(id);
  if (!is_load) return std::nullopt;
  const int64_t address = ops[0].address();
  if (address + ops[0].len > module.image.constants.size()) return std::nullopt;
  return address;
}

/// What is resident begins in each core that reads it. So does a constant, where each core has a memory for its own.
bool is_loaded_by_readers(const SpatialModule& module, TaskId id) {
  const Chip& chip = module.chip();
  const bool has_own_memory = chip.cluster_cores == 1 && chip.cluster_memory.bytes > 0;
  return module.is_resident(id) || (has_own_memory && module.tasks[id].part == kNoPart && constant_address(module, id));
}

void load_in_place(Parcels& traffic, const SpatialModule& module, const std::vector<std::vector<Use>>& uses) {
  for (int32_t id = 0; id < std::ssize(traffic.parcels); ++id) {
    Parcel& parcel = traffic.parcels[id];
    const auto is_for_later = [&](int32_t delivery) { return traffic.deliveries[delivery].is_for_later; };
    if (!is_loaded_by_readers(module, parcel.task) || std::ranges::any_of(parcel.deliveries, is_for_later)) continue;
    const std::vector<Op>& ops = module.bodies[module.tasks[parcel.task].body].ops;
    parcel.address = ops.front().address();
    if (ops.size() > 1) parcel.encoding = ops.back();
    std::erase(traffic.made_by[parcel.task], id);
  }
  for (TaskId id = 0; id < std::ssize(module.tasks); ++id)
    traffic.is_left_out.push_back(is_loaded_by_readers(module, id) &&
                                  std::ranges::none_of(uses[id], &Use::is_for_later));
}

/// Cores of different stages must not wait for each other. So each loads its own constants, and data for a later layer
/// than its first reader's, as on a skip connection, comes late: sent at once, it would tie that core up for two
/// stages.
void keep_stages_apart(Parcels& traffic, const SpatialModule& module) {
  const auto layer = [&](int32_t delivery) { return module.tasks[traffic.deliveries[delivery].first_reader].layer; };
  // What a later round reads waits in a ring, and ties no core up.
  const auto is_for_later = [&](int32_t delivery) { return traffic.deliveries[delivery].is_for_later; };
  for (int32_t id = 0; id < std::ssize(traffic.parcels); ++id) {
    Parcel& parcel = traffic.parcels[id];
    if (parcel.address || std::ranges::any_of(parcel.deliveries, is_for_later)) continue;
    parcel.address = constant_address(module, parcel.task);
    if (parcel.address) {
      std::erase(traffic.made_by[parcel.task], id);
      continue;
    }
    for (const int32_t delivery : parcel.deliveries)
      traffic.deliveries[delivery].late = layer(delivery) > layer(parcel.deliveries.front());
  }
}

}  // namespace

Parcels find_parcels(const SpatialModule& module, const std::vector<Booking>& bookings, const CompileOptions& options) {
  Parcels traffic;
  traffic.made_by.resize(module.tasks.size());
  for (const Task& task : module.tasks) traffic.sources.emplace_back(task.operands.size());
  const bool share = options.uses(Optimization::HaloSharing);
  const auto sooner = [&](TaskId a, TaskId b) {
    return std::tie(bookings[a].start_ns, a) < std::tie(bookings[b].start_ns, b);
  };

  double round_ns = 0;
  for (const Booking& booking : bookings) round_ns = std::max(round_ns, booking.finish_ns);
  std::vector<std::vector<Use>> all_uses = uses_by_producer(module, bookings);
  for (TaskId producer = 0; producer < std::ssize(module.tasks); ++producer) {
    std::vector<Use>& uses = all_uses[producer];
    std::sort(uses.begin(), uses.end(), [](const Use& a, const Use& b) { return a.key() < b.key(); });
    std::map<std::pair<int32_t, ByteRange>, int32_t> known;
    for (size_t first = 0, end = 0; first < uses.size(); first = end) {
      Use joint = uses[first];
      end = first + 1;
      const bool is_made_anew = !joint.is_for_later && is_loaded_by_readers(module, producer);
      if (joint.core == bookings[producer].core && joint.scattered < 0 && !is_made_anew) {
        traffic.sources[joint.reader][joint.operand].offset = static_cast<int32_t>(joint.hull.begin);
        continue;
      }
      for (; share && end < uses.size(); ++end) {
        const Use& use = uses[end];
        const bool alike =
            use.core == joint.core && use.is_for_later == joint.is_for_later && use.scattered == joint.scattered;
        if (!alike || use.hull.begin > joint.hull.end) break;
        joint.hull.end = std::max(joint.hull.end, use.hull.end);
        if (sooner(use.reader, joint.reader)) joint.reader = use.reader;
      }
      const auto [entry, is_new] = known.try_emplace({joint.scattered, joint.hull}, traffic.parcels.size());
      if (is_new) {
        const Selection selection = joint.scattered < 0 ? Selection{joint.hull} : module.selections[joint.scattered];
        traffic.parcels.push_back(
            {producer, selection, selected_bytes(selection), module.tasks[joint.reader].layer, {}});
        traffic.parcels.back().lag = module.tasks[producer].lag;
        traffic.made_by[producer].push_back(entry->second);
      }
      const auto delivery = static_cast<int32_t>(traffic.deliveries.size());
      const double due_ns = bookings[joint.reader].start_ns + (joint.is_for_later ? round_ns : 0);
      traffic.deliveries.push_back({entry->second, joint.core, joint.reader, due_ns, joint.is_for_later});
      Parcel& parcel = traffic.parcels[entry->second];
      parcel.deliveries.push_back(delivery);
      for (size_t index = first; index < end; ++index) {
        const Use& use = uses[index];
        parcel.bits = std::max(parcel.bits, module.tasks[use.reader].operands[use.operand].bits);
        traffic.sources[use.reader][use.operand] = {delivery, static_cast<int32_t>(use.hull.begin - joint.hull.begin)};
      }
    }
  }
  for (Parcel& parcel : traffic.parcels) {
    std::stable_sort(parcel.deliveries.begin(), parcel.deliveries.end(), [&](int32_t a, int32_t b) {
      const Delivery& one = traffic.deliveries[a];
      const Delivery& other = traffic.deliveries[b];
      return std::tie(one.due_ns, one.first_reader) < std::tie(other.due_ns, other.first_reader);
    });
  }
  load_in_place(traffic, module, all_uses);
  if (module.staged) keep_stages_apart(traffic, module);
  return traffic;
}

}  // namespace pimcc
