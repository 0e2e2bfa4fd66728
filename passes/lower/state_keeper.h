// The state of the module under construction: its parts and its memory, and the tasks of states that are ports.
#pragma once

#include <map>
#include <vector>

#include "passes/lower/tiler.h"
#include "scheduler/place/state_blocks.h"

namespace pimcc {

/// A block with the part whose tasks use it. The address of a spilled one is global.
struct KeptBlock : StateBlock {
  PartId part = kNoPart;
};

class StateKeeper {
 public:
  /// Adds a part for each block, and reserves their memory.
  StateKeeper(const Graph& graph, const Plan& plan, SpatialModule& module);

  const std::vector<KeptBlock>& blocks_of(ValueId owner) const { return blocks_.at(owner); }

  /// What the run before has left of an input.
  View recall(const Tiler& tiler, ValueId input);
  /// Leaves `next` for the run after, once the input has been recalled.
  void remember(const Tiler& tiler, ValueId input, const View& next) const;

  /// The number of the format that rounds a cache's codes, if it has any.
  int32_t code_format() const { return code_format_; }

 private:
  void list_code_format(const Graph& graph, Program& image);

  int32_t code_format_ = ArraySetup::kNoFormat;
  std::map<ValueId, std::vector<KeptBlock>> blocks_;
  std::map<PartId, TaskId> recalls_;
};

}  // namespace pimcc
