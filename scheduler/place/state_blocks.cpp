#include "scheduler/place/state_blocks.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/tasks/spatial_module.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"
#include "scheduler/place/cache_layout.h"
#include "scheduler/place/timetable.h"

namespace pimcc {
namespace {

constexpr double kProductToBlock = 0.6;

int64_t largest_block(const Chip& chip) { return chip.local_memory.bytes / guess::kBuffersPerMemory; }

int64_t room_for_state(const Chip& chip) {
  return static_cast<int64_t>(guess::kStateMemoryShare * real(std::min<int64_t>(chip.local_memory.bytes, INT32_MAX)));
}

/// What the memories have left for state.
class StateRoom {
 public:
  /// From the nearest to the furthest.
  enum Reach : uint8_t { kLocal, kCluster, kChip, kGlobal, kNowhere };

  StateRoom(const Chip& chip, CachePlace place)
      : chip_(chip),
        may_use_global_(place == CachePlace::Auto || place == CachePlace::Global),
        left_{std::vector<int64_t>(chip.cores), std::vector<int64_t>(chip.chips * chip.clusters_per_chip()),
              std::vector<int64_t>(chip.chips)} {
    if (place == CachePlace::Auto || place == CachePlace::Local) std::ranges::fill(left_[kLocal], room_for_state(chip));
    if (place != CachePlace::Auto && place != CachePlace::Shared) return;
    std::ranges::fill(left_[kCluster], chip.cluster_memory.bytes);
    std::ranges::fill(left_[kChip], chip.shared_memory.bytes);
  }

  /// The nearest memory of that core with room for the block.
  Reach reach(int32_t core, const StateBlock& block) const {
    if (left_[kLocal][core] >= block.local_bytes) return kLocal;
    if (chip_.cluster_memory.bytes > 0 && left_[kCluster][owner(kCluster, core)] >= block.bytes) return kCluster;
    if (left_[kChip][owner(kChip, core)] >= block.bytes) return kChip;
    return may_use_global_ ? kGlobal : kNowhere;
  }

  Reach take(int32_t core, const StateBlock& block) {
    const Reach found = reach(core, block);
    if (found < kGlobal) left_[found][owner(found, core)] -= found == kLocal ? block.local_bytes : block.bytes;
    return found;
  }

  int32_t owner(Reach reach, int32_t core) const {
    if (reach == kLocal) return core;
    return static_cast<int32_t>(reach == kCluster ? chip_.cluster_of(core) : chip_.chip_of(core));
  }

 private:
  const Chip& chip_;
  bool may_use_global_;
  std::array<std::vector<int64_t>, kGlobal> left_;
};

/// `bytes_of` takes a count, and whether it lies in the local memory.
void add_blocks(std::vector<StateBlock>& blocks, const StateBlock& whole, int64_t most, const auto& bytes_of) {
  const int64_t size = ceil_div(whole.count, ceil_div(whole.count, std::max<int64_t>(most, 1)));
  for (int64_t first = 0; first < whole.count; first += size) {
    const int64_t count = std::min(size, whole.count - first);
    blocks.push_back({whole.owner, whole.head, first, count, bytes_of(count, false), bytes_of(count, true)});
  }
  if (std::ssize(blocks) > limits::kNodes)
    does_not_fit("the state falls into more than {} blocks; use a shorter context or larger local memories",
                 limits::kNodes);
}

void add_cache(std::vector<StateBlock>& blocks, const Graph& graph, ValueId value, const Chip& chip) {
  const Node& node = graph[value];
  const auto& how = std::get<Attending>(node.attributes);
  const CacheLayout layout(graph, value, chip);
  const int64_t heads = node.type.shape[0];
  const int64_t row_elements = graph.shape(node.operands[1])[2] + node.type.shape[3];
  // A sequence has the blocks that it has alone, and so the same sums.
  const int64_t cores_per_head = std::max<int64_t>(chip.cores_per_chip() / (heads / how.sequences), 1);
  const int64_t for_speed = std::max(guess::kCacheBlockElements / row_elements, ceil_div(how.context, cores_per_head));
  const int64_t rows = std::min(for_speed, largest_block(chip) / layout.bytes(1, false));
  const auto bytes_of = [&](int64_t count, bool is_local) { return layout.bytes(count, is_local); };
  for (int64_t head = 0; head < heads; ++head) add_blocks(blocks, {value, head, 0, how.context}, rows, bytes_of);
}

int64_t sequence_of(const StateBlock& block, const Graph& graph) {
  const auto* how = std::get_if<Attending>(&graph[block.owner].attributes);
  return how == nullptr ? 0 : block.head * how->sequences / graph.shape(block.owner)[0];
}

/// Every run needs a cache's first rows, and only the last runs need its last. Among equals the layers take turns.
std::vector<size_t> by_urgency(const std::vector<StateBlock>& blocks, const Graph& graph) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](size_t index) { return std::pair(blocks[index].first, sequence_of(blocks[index], graph)); });
  return order;
}

/// A core of the last layer with weights before the value, or else of the first.
int32_t anchor_of(ValueId value, const Plan& plan, const WeightLayers& layers) {
  int32_t anchor = kAnyCore;
  for (size_t index = 0; index < layers.list.size(); ++index) {
    const std::vector<int32_t>& cores = plan.layers[index].cores;
    if (!cores.empty() && (anchor == kAnyCore || layers.list[index].nodes[0] < value)) anchor = cores[0];
  }
  return anchor == kAnyCore ? 0 : anchor;
}

/// Of a batch whose sequences follow each other. A product counts as a share of a block's work.
void book_products(Timetable& timetable, const Plan& plan, const WeightLayers& layers, int64_t sequences,
                   double block_ns) {
  for (size_t index = 0; index < layers.list.size(); ++index) {
    for (const int32_t core : plan.layers[index].cores) {
      for (int64_t sequence = 0; sequence < sequences; ++sequence)
        timetable.book(core, timetable.slot_of(layers.list[index].nodes[0], sequence), kProductToBlock * block_ns);
    }
  }
}

}  // namespace

const Port& state_port(const std::vector<Port>& ports, const std::string& name) {
  std::vector<std::string> names;
  for (const Port& port : ports) {
    if (port.name == name) return port;
    names.push_back(port.name);
  }
  fail("{} takes INPUT=OUTPUT, and '{}' is none of: {}{}", option_ref("state"), name, join(names, ", "),
       did_you_mean(name, names));
}

std::vector<StateBlock> find_state_blocks(const Graph& graph, const StatePorts& states, const Chip& chip) {
  std::vector<StateBlock> blocks;
  for (const auto& [input, output] : states) {
    const ValueId before = state_port(graph.inputs, input).value;
    const Shape& shape = graph.shape(before);
    const Shape& after = graph.shape(state_port(graph.outputs, output).value);
    if (shape != after || element_count(shape) == 0) {
      fail(
          "the output '{}' of {} cannot become the input '{}' of {}; a state keeps its shape, and a cache that grows "
          "needs {}",
          output, format_shape(after), input, format_shape(shape), command_ref("generate"));
    }
    const int64_t element_bytes = bytes_for_bits(graph[before].type.bits);
    add_blocks(blocks, {before, 0, 0, element_count(shape)}, largest_block(chip) / element_bytes,
               [&](int64_t count, bool /*is_local*/) { return count * element_bytes; });
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    const auto* attending = std::get_if<Attending>(&graph[value].attributes);
    if (attending != nullptr && attending->context > 0) add_cache(blocks, graph, value, chip);
  }
  return blocks;
}

void choose_state_cores(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  if (!plan.state_cores.empty()) return;
  const std::vector<StateBlock> blocks = find_state_blocks(graph, plan.states, chip);
  plan.state_cores.resize(blocks.size());
  StateRoom room(chip, plan.cache);
  const Costs closed_forms(chip);
  const auto work_ns = [&](const StateBlock& block) { return closed_forms.vector(block.bytes, 1, 2); };
  const int64_t sequences = blocks.empty() ? 1 : sequence_of(blocks.back(), graph) + 1;
  Timetable timetable(graph.size(), sequences, chip.cores);
  if (sequences > 1 && !plan.rewrites()) book_products(timetable, plan, layers, sequences, work_ns(blocks.back()));
  std::map<ValueId, std::vector<double>> ways;  // by owner and core: from the weights before it
  for (const size_t index : by_urgency(blocks, graph)) {
    const StateBlock& block = blocks[index];
    std::vector<double>& way = ways[block.owner];
    if (way.empty()) {
      const int32_t anchor = anchor_of(block.owner, plan, layers);
      for (int32_t core = 0; core < chip.cores; ++core) way.push_back(closed_forms.transfer_between(anchor, core, 1));
    }
    const int64_t slot = timetable.slot_of(block.owner, sequence_of(block, graph));
    const auto rank = [&](int32_t core) {
      return std::pair(room.reach(core, block), way[core] + timetable.busy_ns(core, slot));
    };
    int32_t best = 0;
    for (int32_t core = 1; core < chip.cores; ++core) {
      if (rank(core) < rank(best)) best = core;
    }
    plan.state_cores[index] = best;
    room.take(best, block);
    timetable.book(best, slot, work_ns(block));
  }
}

StateLayout lay_out_state(const Graph& graph, const Plan& plan, const Chip& chip) {
  std::vector<StateBlock> blocks = find_state_blocks(graph, plan.states, chip);
  if (blocks.size() != plan.state_cores.size()) {
    fail("the plan is refused: 'state_cores' has {} entries, but the state has {} blocks; leave the key out",
         plan.state_cores.size(), blocks.size());
  }
  StateRoom room(chip, plan.cache);
  std::vector<int64_t> used(chip.cores);
  std::map<std::pair<StateRoom::Reach, int32_t>, std::vector<size_t>> by_memory;
  for (const size_t index : by_urgency(blocks, graph)) {
    StateBlock& block = blocks[index];
    block.core = plan.state_cores[index];
    const StateRoom::Reach reach = room.take(block.core, block);
    if (reach == StateRoom::kNowhere) {
      does_not_fit("the {} memories have no room for the cache; use a shorter context, or {}",
                   kCachePlaceNames[static_cast<size_t>(plan.cache)], option_ref("cache", "auto"));
    }
    if (reach == StateRoom::kLocal) {
      block.address = std::exchange(used[block.core], used[block.core] + block.local_bytes);
    } else {
      by_memory[{reach, reach == StateRoom::kGlobal ? 0 : room.owner(reach, block.core)}].push_back(index);
    }
  }
  StateLayout layout;
  for (const auto& [memory, indices] : by_memory) {
    constexpr std::array kLevels = {MemoryLevel::Cluster, MemoryLevel::Shared, MemoryLevel::Global};
    const MemoryLevel level = kLevels.at(memory.first - StateRoom::kCluster);
    const int64_t begin = layout.spilled_bytes;
    for (const size_t index : indices) {
      blocks[index].spilled_to = level;
      blocks[index].address = layout.spilled_bytes;
      layout.spilled_bytes += blocks[index].bytes;
    }
    if (level != MemoryLevel::Global)
      layout.homes.push_back({begin, layout.spilled_bytes - begin, level, memory.second});
  }
  layout.blocks = std::move(blocks);
  return layout;
}

int64_t sequences_that_fit(const Graph& graph, const Chip& chip, CachePlace place, int64_t wanted, int64_t global_bytes,
                           int64_t bytes_for_each) {
  const std::vector<StateBlock> blocks = find_state_blocks(graph, {}, chip);
  // Blocks of several sizes may leave larger gaps in another order, so all count as the largest.
  StateBlock largest;
  for (const StateBlock& block : blocks) largest = block.bytes > largest.bytes ? block : largest;
  const int64_t per_core = place == CachePlace::Auto || place == CachePlace::Local
                               ? room_for_state(chip) / std::max<int64_t>(largest.local_bytes, 1)
                               : 0;
  const auto held_by = [&](int64_t memories, const Memory& memory) {
    return memories * (memory.bytes / largest.bytes);
  };
  const auto fits = [&](int64_t sequences) {
    const int64_t spilled = std::max<int64_t>(sequences * std::ssize(blocks) - per_core * chip.cores, 0);
    if (spilled > 0 && place == CachePlace::Local) return false;
    if (place == CachePlace::Shared && spilled > held_by(chip.chips * chip.clusters_per_chip(), chip.cluster_memory) +
                                                     held_by(chip.chips, chip.shared_memory))
      return false;
    return spilled * largest.bytes + sequences * bytes_for_each <= global_bytes;
  };
  int64_t most = 0;
  for (int64_t step = std::bit_floor(static_cast<uint64_t>(std::min(wanted, limits::kNodes))); step > 0; step /= 2) {
    if (most + step <= wanted && fits(most + step)) most += step;
  }
  return most;
}

}  // namespace pimcc
