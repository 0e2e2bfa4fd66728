// What a program keeps from one run to the next, and where: key-value caches, and the states of a recurrent model.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/layers.h"
#include "ir/plan/plan.h"
#include "ir/program/program.h"
#include "ir/target/chip.h"

namespace pimcc {

/// A piece of state that lies within one core: some rows of one head's cache, or some elements of an input.
struct StateBlock {
  ValueId owner = kNoValue;  // the attention, or the input
  int64_t head = 0;
  int64_t first = 0;  // row or element
  int64_t count = 0;
  int64_t bytes = 0;        // if it is spilled
  int64_t local_bytes = 0;  // if not

  // From lay_out_state().
  int32_t core = 0;
  std::optional<MemoryLevel> spilled_to;  // from where its core loads it
  int64_t address = 0;                    // in the core's state, or among the spilled blocks
};

/// By owner, then by head, then in order. They do not depend on the tokens of a run. Refuses states that the graph
/// lacks.
std::vector<StateBlock> find_state_blocks(const Graph& graph, const StatePorts& states, const Chip& chip);

/// Fills Plan::state_cores, unless the plan has them: each block goes near the weights before it, where there is room.
void choose_state_cores(Plan& plan, const Graph& graph, const WeightLayers& layers, const Chip& chip);

struct StateLayout {
  std::vector<StateBlock> blocks;
  std::vector<Home> homes;  // of those that are spilled to a memory on the chip; their addresses are the blocks'
  int64_t spilled_bytes = 0;
};

/// The blocks of the latest positions are the first to be spilled.
StateLayout lay_out_state(const Graph& graph, const Plan& plan, const Chip& chip);

/// How many copies of the graph's caches fit, up to `wanted`, if the global addresses have room for so many bytes of
/// them, less `bytes_for_each` copy.
int64_t sequences_that_fit(const Graph& graph, const Chip& chip, CachePlace place, int64_t wanted, int64_t global_bytes,
                           int64_t bytes_for_each);

/// The graph's port of that name.
const Port& state_port(const std::vector<Port>& ports, const std::string& name);

}  // namespace pimcc
