// The ways to put one layer on the chip, each with its estimated cost.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "ir/chip/chip.h"
#include "scheduler/mapping/tile.h"
#include "scheduler/options.h"

namespace pimcc {

/// The output is cut into boxes, which are dealt to a grid of lanes. A lane is a copy of the weights, in parts:
/// one for each block of filters and each split of that block's tiles. A part lies within one core.
struct Lowering {
  bool on_vector = false;  // a depthwise layer without crossbars; the other fields do not apply
  TileForm form;
  int64_t block_filters = 1;
  int64_t splits = 1;
  int64_t copies = 1;  // of each tile within its part, so that mvmuls overlap
  Extent lanes{1, 1};
  Extent box{1, 1};

  int64_t replicas() const { return lanes[0] * lanes[1] * copies; }
  /// Whether a box hands the partial sums of its last rows to the box below, so that no input row is multiplied twice.
  bool carries() const { return form.scatter[0] && lanes[0] == 1; }
  /// Such as "kn2row:1x2": what --lowering takes.
  std::string name() const;
};

/// A core issues `batch` mvmuls, then adds up older products until only `lag` are outstanding.
struct Pacing {
  int64_t batch = 1;
  int64_t lag = 0;
  double ns_per_mvmul = 0;
};

struct Candidate {
  Lowering lowering;
  int64_t crossbars = 0;
  int64_t parts = 0;
  int64_t largest_part = 0;  // crossbars
  double span_ns = 0;        // of the whole layer, if it never waits
  double delay_ns = 0;       // what it adds to a pipeline that it keeps up with
  double work_ns = 0;        // summed over cores
  double ops = 0;            // of one node: mvmuls, copies and additions, on the low side
  Pacing pacing;
};

struct CandidateLimits {
  int64_t part_crossbars = 1;
  std::string lowering;  // empty: any
  int64_t replicas = 0;  // 0: any
  int64_t uses = 1;      // nodes that share the weights, and so the crossbars
};

/// The largest buffer that a task should make.
int64_t buffer_budget(const Chip& chip);
/// The same in activations.
int64_t buffer_elements(const Chip& chip);
/// The most rows that a tile may have.
int64_t tile_height(const Chip& chip);
/// The first of `tiles` tiles in a split; split number `splits` gives the end.
inline int64_t split_start(int64_t tiles, int64_t splits, int64_t split) { return tiles * split / splits; }

/// The candidates that no other beats in crossbars, span, and delay plus work together. Empty if the limits allow none.
std::vector<Candidate> layer_candidates(const ConvShape& shape, const Chip& chip, const CompileOptions& options,
                                        const CandidateLimits& limits);

/// With no replication and whatever the time.
int64_t fewest_crossbars(const ConvShape& shape, const Chip& chip);

}  // namespace pimcc
