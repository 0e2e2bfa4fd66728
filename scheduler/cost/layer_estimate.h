// What a layer costs under a lowering, in closed form and before any task exists.
#pragma once

#include "ir/plan/layers.h"
#include "ir/plan/plan.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

/// A lowering with its estimated costs.
struct Candidate {
  Lowering lowering;
  int64_t crossbars = 0;
  int64_t parts = 0;
  int64_t largest_part = 0;  // crossbars
  double span_ns = 0;        // of the whole layer, if it never waits
  double delay_ns = 0;       // what it adds to a pipeline that it keeps up with
  double work_ns = 0;        // summed over cores
  double ops = 0;            // of one node: mvmuls, copies and additions, on the low side
};

/// The work of one step of the patch, summed over the tiles of the first block of filters.
struct StepCost {
  std::vector<int64_t> crossbars_before{0};  // for each tile, and then for the end
  int64_t layer_crossbars = 0;               // of all blocks
  int64_t widest_tile = 0;                   // crossbars
  int64_t channels = 0;
  int64_t products = 0;  // pixels
  int64_t rows = 0;
  double access_ns = 0;  // the mvmuls' own reads and writes
  double other_ops = 0;  // copies and additions
  double copy_ns = 0;
  double add_ns = 0;

  int64_t tiles() const { return std::ssize(crossbars_before) - 1; }
  /// In crossbars.
  int64_t largest_split(int64_t splits) const;
};

class LayerEstimator {
 public:
  LayerEstimator(const WeightLayer& layer, const Chip& chip, const guess::Estimate& guesses = {});

  double array_ns() const { return array_ns_; }
  /// Depends only on the lowering's form, tile_rows and block_filters.
  StepCost step_cost(const Lowering& lowering) const;
  /// The candidate's lowering has the pacing that suits it best.
  Candidate on_crossbars(const Lowering& lowering, const StepCost& step) const;
  Candidate on_vector() const;
  /// The most that the inputs of one box take, if a loop runs it.
  int64_t sheet_bytes(const Lowering& lowering, const StepCost& step) const;
  /// Of a lowering that is already decided.
  Candidate estimate(const Lowering& lowering) const;

 private:
  struct BoxInput;
  struct TaskCost;

  BoxInput box_input(const Lowering& lowering) const;
  double long_tail_ns(int64_t outputs) const;
  TaskCost loop_cost(const Lowering& lowering, const StepCost& step, const BoxInput& input) const;
  TaskCost task_cost(const Lowering& lowering, const StepCost& step, const BoxInput& input) const;

  const WeightLayer& layer_;
  const ConvShape& shape_;
  const Widths& bits_;
  int64_t uses_;
  const Chip& chip_;
  guess::Estimate guesses_;
  Costs costs_;
  int64_t weights_per_row_;
  double array_ns_;
  double interval_ns_;  // of the products of a loop
  double flit_ns_;      // between cores that the placement keeps close
  double message_ns_;   // lost to each message, whatever its size
};

}  // namespace pimcc
