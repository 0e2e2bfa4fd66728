// What a lowering makes its node's tasks with.
#pragma once

#include <functional>

#include "ir/plan/tile.h"
#include "passes/lower/tiling.h"

namespace pimcc {

/// Its tasks belong to one layer, and their elements have one width.
class Tiler {
 public:
  /// For the node's layer, at the node's stored width.
  Tiler(Tiling& tiling, ValueId value);
  /// For the same layer.
  Tiler at_width(int64_t bits) const;
  /// For moving the layer's weights, which keep their width as long as they take as many bytes as its other values.
  Tiler for_weights(int64_t bits) const;

  const Graph& graph() const { return tiling_->graph; }
  const Plan& plan() const { return tiling_->plan; }
  /// With only the cores of the plan's region, on one chip.
  const Chip& chip() const { return tiling_->region; }
  bool spans_chips() const { return plan().chips_used(tiling_->store.chip()) > 1; }
  /// Also if the plan only names a core on another chip, since a task that may run anywhere can follow its operands.
  bool may_leave_first_chip() const;
  int64_t bits() const { return bits_; }
  int64_t element_bytes() const { return bytes_for_bits(bits_); }
  /// The most elements that a task's buffer should hold.
  int64_t capacity() const { return plan().buffer_bytes / element_bytes(); }
  /// How many of `total` elements one task takes so that all cores share the work: whole `unit`s, if one fits.
  int64_t grain(int64_t total, int64_t unit) const;

  TaskBuilder begin_task() const { return {tiling_->store, layer_, bits_}; }

  /// The value, with elements of this width. The tasks that load a constant, or that change a value's width, are made
  /// when it is first asked for.
  const View& view(ValueId value) const;
  /// One element. Only for numbers that the node implies, such as a pad's.
  Segment scalar(float value) const;
  /// Where a gather's constant table lies, if its elements are of this width.
  std::optional<int64_t> table_address(ValueId table) const;
  int64_t reserve_global(int64_t elements) const;
  /// For the indices of a gather.
  int64_t reserve_indices(ValueId gather) const;
  /// Whether the program may compute values, and has global addresses from `address` on.
  bool has_values_beyond(int64_t address) const;
  /// For a table that some tasks store and others load. There is room for one sample's.
  int64_t reserve_table(int64_t elements) const;
  /// A part for tasks that need no crossbars, but have to share a core.
  PartId first_loader() const { return tiling_->loaders.front(); }

  /// For task `index` of `count` equal ones, which are spread evenly over the cores, neighbours beside each other.
  /// A scheduler, which looks at a few cores for each, would give some cores two. kNoPart if they are too few for that.
  PartId even_part(int64_t index, int64_t count) const;
  /// Tasks that load consecutive elements, `piece` at a time. `parts` take turns; with none, any core will do.
  View load(int64_t address, int64_t elements, int64_t piece, const std::vector<PartId>& parts = {}) const;
  /// The same for the codes that `encode` makes of them.
  View load_codes(int64_t address, int64_t piece, ValueId encode) const;
  /// Returns the tasks, whose results are tokens to await.
  std::vector<TaskId> store_at(int64_t address, const View& view, PartId part = kNoPart) const;
  /// Each piece is stored by the core that made it, unless the pieces are finely interleaved.
  void store_in_place(int64_t address, const View& view) const;
  /// A tensor of `total` elements, made `piece` at a time by write(builder, span, result), in `part` if any.
  View produce(int64_t total, int64_t piece, const std::function<void(TaskBuilder&, Span, Ref)>& write,
               PartId part = kNoPart) const;
  /// The same elements in consecutive pieces.
  View consolidate(const View& view, int64_t piece) const;

 private:
  View load_constant(ValueId value) const;
  /// The elements of `view`, which have this width, at another.
  View convert(const View& view, const Tiler& to) const;

  Tiling* tiling_;
  int32_t layer_;
  int64_t bits_;
};

/// The elements of channels [first_channel, first_channel + count) of a box of pixels, in a tensor whose rows,
/// counted over all images, have `width` pixels of `channels`.
Region box_region(int64_t width, int64_t channels, Extent first, Extent size, int64_t first_channel, int64_t count);

}  // namespace pimcc
