// The lowerings: each cuts one node into tasks, and returns where its result then is.
#pragma once

#include "ir/plan/cut.h"
#include "passes/lower/tiler.h"
#include "scheduler/cost/costs.h"

namespace pimcc {

class Rewriter;
class StateKeeper;

/// The element-wise nodes that one task computes on each of its elements.
class Tail {
 public:
  /// `head` is the node whose values apply() receives, or kNoValue if all of `nodes` read finished tensors.
  Tail(const Tiler& tiler, ValueId head, std::vector<ValueId> nodes);

  bool empty() const { return nodes_.empty(); }
  /// The width of what apply() leaves, and the largest that it computes at.
  int64_t result_bits() const { return graph_[empty() ? head_ : nodes_.back()].type.bits; }
  int64_t widest_bits() const;
  /// The latest run-time operand of the result's shape, or null.
  const View* leading_operand() const { return leading_; }
  /// Leaves the last node's values for `region` at `dst`; or the head's, if there are no nodes.
  void apply(TaskBuilder& builder, const Region& region, Ref head, Ref dst) const;

 private:
  const Graph& graph_;
  Costs costs_;
  ValueId head_;
  std::vector<ValueId> nodes_;
  /// A value, and the width at which it is read.
  using Reading = std::pair<ValueId, int64_t>;
  Reading reading(ValueId node, ValueId operand) const;

  std::map<Reading, const View*> outside_;  // broadcast to the result's shape
  std::map<Reading, View> broadcasts_;
  const View* leading_ = nullptr;
};

/// A layer whose parts the module has.
struct PlacedLayer {
  const WeightLayer& layer;
  const Lowering& lowering;
  std::vector<PartCut> lane;
  PartId first_part = 0;  // the others follow, in the order of LayerPlan::cores
  const LayerPlan* planned = nullptr;
  std::vector<int64_t>
      addresses;  // by part of a lane: where its tiles lie in the global memory, if any lane writes them
};

/// Gives the module the parts and array groups of the plan's layers. The weights stay unpacked.
std::vector<PlacedLayer> create_parts(const Graph& graph, const WeightLayers& layers, const Plan& plan,
                                      SpatialModule& module);

View lower_crossbar_layer(const Tiler& tiler, ValueId value, const PlacedLayer& placed, const Tail& tail,
                          Rewriter& rewriter);
/// A pool, or a depthwise convolution on the vector unit.
View lower_window(const Tiler& tiler, ValueId value, const Tail& tail);
View lower_elementwise(const Tiler& tiler, ValueId last, const Tail& tail);
View lower_reduction(const Tiler& tiler, ValueId value);
View lower_softmax(const Tiler& tiler, ValueId value);
View lower_dot(const Tiler& tiler, ValueId value);
View lower_attention(const Tiler& tiler, ValueId value);
View lower_cached_attention(const Tiler& tiler, ValueId value, const StateKeeper& state);
View lower_gather(const Tiler& tiler, ValueId value);
View lower_movement(const Tiler& tiler, ValueId value);

}  // namespace pimcc
