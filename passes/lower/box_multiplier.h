// The inside of a crossbar task: slides one part's tiles over one box, and adds their products into the box.
#pragma once

#include "passes/lower/accumulator.h"
#include "passes/lower/lowerings.h"

namespace pimcc {

/// Outputs of one image that a task finishes, and the steps of the patch that it runs.
struct Box {
  int64_t image = 0;
  Extent first{};
  Extent size{};
  Extent first_step{};  // as an output position
  Extent end_step{};
  int64_t carried_in = 0;   // rows whose partial sums the box above hands down
  int64_t carried_out = 0;  // rows below the box, for the next one

  int64_t pixels() const { return size[0] * size[1]; }
  /// Of all the outputs that the task adds into.
  int64_t end(int axis) const { return first[axis] + size[axis] + (axis == 0 ? carried_out : 0); }
};

struct BoxWork {
  const PlacedLayer& placed;
  const PartCut& part;
  const View& input;
  const Box& box;
  Pacing pacing;
  int64_t weights_per_row = 1;
};

/// The builder has the width of the input. `sums` has the box's pixels, row by row, and then those that it carries
/// down.
void multiply_box(TaskBuilder& builder, const BoxWork& work, Accumulator& sums);

}  // namespace pimcc
