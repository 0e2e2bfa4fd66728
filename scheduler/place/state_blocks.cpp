#include "scheduler/place/state_blocks.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/tasks/spatial_module.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

int64_t largest_block(const Chip& chip) { return chip.local_memory.bytes / guess::kBuffersPerMemory; }

int64_t room_for_state(const Chip& chip) {
  return static_cast<int64_t>(guess::kStateMemoryShare * real(std::min<int64_t>(chip.local_memory.bytes, INT32_MAX)));
}

void add_blocks(std::vector<StateBlock>& blocks, StateBlock whole, int64_t most, int64_t unit_bytes) {
  const int64_t size = ceil_div(whole.count, ceil_div(whole.count, std::max<int64_t>(most, 1)));
  for (int64_t first = 0; first < whole.count; first += size) {
    const int64_t count = std::min(size, whole.count - first);
    blocks.push_back({whole.owner, whole.head, first, count, count * unit_bytes});
  }
  if (std::ssize(blocks) > limits::kNodes)
    does_not_fit("the state falls into more than {} blocks; use a shorter context or larger local memories",
                 limits::kNodes);
}

void add_cache(std::vector<StateBlock>& blocks, const Graph& graph, ValueId value, const Chip& chip) {
  const Node& node = graph[value];
  const int64_t context = std::get<Attending>(node.attributes).context;
  const int64_t heads = node.type.shape[0];
  const int64_t row_elements = graph.shape(node.operands[1])[2] + node.type.shape[3];
  const int64_t row_bytes = row_elements * bytes_for_bits(node.type.bits);
  const int64_t cores_per_head = std::max<int64_t>(chip.cores_per_chip() / heads, 1);
  const int64_t for_speed = std::max(guess::kCacheBlockElements / row_elements, ceil_div(context, cores_per_head));
  const int64_t rows = std::min(for_speed, largest_block(chip) / row_bytes);
  for (int64_t head = 0; head < heads; ++head) add_blocks(blocks, {value, head, 0, context}, rows, row_bytes);
}

/// Every run needs a cache's first rows, and only the last runs need its last.
std::vector<size_t> by_urgency(const std::vector<StateBlock>& blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return blocks[index].first; });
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
    add_blocks(blocks, {before, 0, 0, element_count(shape)}, largest_block(chip) / element_bytes, element_bytes);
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
  std::vector<int64_t> room(chip.cores, room_for_state(chip));
  std::map<ValueId, std::vector<double>> costs;  // by owner and core: the way there, and the owner's work there
  const Costs closed_forms(chip);
  for (const size_t index : by_urgency(blocks)) {
    const StateBlock& block = blocks[index];
    std::vector<double>& cost = costs[block.owner];
    if (cost.empty()) {
      const int32_t anchor = anchor_of(block.owner, plan, layers);
      for (int32_t core = 0; core < chip.cores; ++core) cost.push_back(closed_forms.transfer_between(anchor, core, 1));
    }
    const auto rank = [&](int32_t core) { return std::pair(room[core] < block.bytes, cost[core]); };
    int32_t best = 0;
    for (int32_t core = 1; core < chip.cores; ++core) {
      if (rank(core) < rank(best)) best = core;
    }
    plan.state_cores[index] = best;
    if (room[best] >= block.bytes) room[best] -= block.bytes;
    cost[best] += closed_forms.vector(block.bytes, 1, 2);
  }
}

std::vector<StateBlock> lay_out_state(const Graph& graph, const Plan& plan, const Chip& chip) {
  std::vector<StateBlock> blocks = find_state_blocks(graph, plan.states, chip);
  if (blocks.size() != plan.state_cores.size()) {
    fail("the plan is refused: 'state_cores' has {} entries, but the state has {} blocks; leave the key out",
         plan.state_cores.size(), blocks.size());
  }
  std::vector<int64_t> used(chip.cores);
  int64_t spilled = 0;
  for (const size_t index : by_urgency(blocks)) {
    StateBlock& block = blocks[index];
    block.core = plan.state_cores[index];
    block.is_spilled = used[block.core] + block.bytes > room_for_state(chip);
    int64_t& end = block.is_spilled ? spilled : used[block.core];
    block.address = end;
    end += block.bytes;
  }
  return blocks;
}

}  // namespace pimcc
