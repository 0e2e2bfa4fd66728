// Convolutions and matrix products on crossbars. The output is cut into boxes, which are dealt to the lanes. Each part
// of a box's lane gets one task for it. With one block of filters, two splits and one lane, two boxes become
//
//   part 0:   multiply box 0 ---+            multiply box 1 --> finish box 1
//                               v                                   ^
//   part 1:   multiply box 0 -> finish box 0   multiply box 1 ------+
//
// To multiply is to make the partial sums of the part's tiles (box_multiplier.h). To finish is to add up the splits,
// bring the sums to the output's width, and apply the tail. With a single split, one task does both.
//
// On a chip with chaining, the splits form a chain instead: each adds the sums of the one before to its own as they
// leave its arrays, and the last finishes every box.
//
// If the parts are in several phases, all boxes go through one phase before the next is written.
#include <map>
#include <set>

#include "passes/lower/box_loop.h"
#include "passes/lower/rewriter.h"

namespace pimcc {
namespace {

/// Keeps a part's boxes in order. A task that finishes a box may slip behind the next box, but not behind two.
class PartOrder {
 public:
  /// What the part's next multiplying task has to follow.
  std::vector<TaskId> before_next_box() const {
    std::vector<TaskId> earlier;
    if (multiplied_ != kNoTask) earlier.push_back(multiplied_);
    if (due_finish_ != kNoTask) earlier.push_back(due_finish_);
    return earlier;
  }

  void multiplied(TaskId task) {
    multiplied_ = task;
    due_finish_ = recent_finish_;
    recent_finish_ = kNoTask;
    ++boxes_;
  }

  void finished(TaskId task) { recent_finish_ = task; }
  int64_t boxes() const { return boxes_; }

 private:
  TaskId multiplied_ = kNoTask;
  TaskId recent_finish_ = kNoTask;  // of the box that was multiplied last
  TaskId due_finish_ = kNoTask;     // of the box before that
  int64_t boxes_ = 0;
};

/// One box of one block of filters.
struct BlockBox {
  const Box& box;
  Region region;       // its elements in the output
  int64_t column = 0;  // in the grid of boxes
  int64_t lane = 0;
  int64_t first_split = 0;  // among the parts of a lane
};

class CrossbarLayer {
 public:
  CrossbarLayer(const Tiler& tiler, ValueId value, const PlacedLayer& placed, const Tail& tail, Rewriter& rewriter)
      : tiler_(tiler),
        rewriter_(rewriter),
        placed_(placed),
        shape_(placed.layer.shape),
        bits_(placed.layer.bits),
        lowering_(placed.lowering),
        tail_(tail),
        input_(tiler.at_width(bits_.input).view(tiler.graph()[value].operands[0])),
        weights_per_row_(placed.layer.weights_per_row(tiler.chip())),
        lane_parts_(std::ssize(placed.lane)),
        box_columns_(ceil_div(shape_.out[1], lowering_.box[1])),
        orders_(lowering_.lane_count() * lane_parts_),
        carries_(box_columns_ * lane_parts_) {}

  View run() {
    // By phase: the first splits of the blocks that have a part in it.
    std::map<int32_t, std::set<int64_t>> phases;
    for (int64_t part = 0; part < std::ssize(orders_); ++part)
      phases[placed_.planned->phase_of(part)].insert(part % lane_parts_ / lowering_.splits * lowering_.splits);
    for (const auto& [phase, blocks] : phases) {
      phase_ = phase;
      rewriter_.write_phase(tiler_, placed_, phase);
      compute_boxes(blocks);
    }
    return View(pieces_);
  }

 private:
  /// The splits of one box of one block that have been multiplied, and the tasks that hold their sums.
  struct Progress {
    int64_t splits = 0;
    std::vector<TaskId> partials;
  };

  /// Rows of boxes go to the rows of lanes in turn. Along the width, each lane has a strip.
  void compute_boxes(const std::set<int64_t>& blocks) {
    int64_t box_rows = 0;  // over all images
    for (int64_t image = 0; image < shape_.batch; ++image) {
      Box box{.image = image};
      for (int64_t y = 0; y < shape_.out[0]; y += lowering_.box[0]) {
        move_down(box, y);
        const int64_t lane_row = box_rows % lowering_.lanes[0];
        for (int64_t column = 0; column < box_columns_; ++column) {
          move_along(box, 1, column * lowering_.box[1]);
          const int64_t lane_column = column * lowering_.lanes[1] / box_columns_;
          for (const int64_t first_split : blocks)
            compute_block(box, column, lane_row * lowering_.lanes[1] + lane_column, first_split);
        }
        ++box_rows;
      }
    }
  }

  /// The steps go on past the box until every input that reaches into it has been scattered.
  void move_along(Box& box, int axis, int64_t first) const {
    box.first[axis] = first;
    box.size[axis] = std::min(lowering_.box[axis], shape_.out[axis] - first);
    box.first_step[axis] = first;
    box.end_step[axis] =
        first + round_up(box.size[axis] + lowering_.form.halo(shape_, axis), lowering_.form.pack[axis]);
  }

  /// With carried sums, the steps that the box above has run are not run again.
  void move_down(Box& box, int64_t first) const {
    const Box above = box;
    move_along(box, 0, first);
    if (!lowering_.carries()) return;
    box.first_step[0] = above.end_step[0];
    box.carried_in = above.carried_out;
    box.carried_out = std::min(box.end_step[0], shape_.out[0]) - (first + box.size[0]);
  }

  void compute_block(const Box& box, int64_t column, int64_t lane, int64_t first_split) {
    const Extent corner{box.image * shape_.out[0] + box.first[0], box.first[1]};
    const Block& block = placed_.lane[first_split].block;
    BlockBox work{box, box_region(shape_.out[1], shape_.filters, corner, box.size, block.first_filter, block.filters),
                  column, lane, first_split};
    std::vector<int64_t> splits;
    for (int64_t split = 0; split < lowering_.splits; ++split) {
      if (placed_.planned->phase_of(part_of(work, split)) == phase_) splits.push_back(split);
    }
    if (splits.empty()) return;
    const int64_t key = work.region.front().begin;
    Progress& progress = unfinished_[key];
    std::vector<TaskId>& partials = progress.partials;
    progress.splits += std::ssize(splits);
    const bool is_last = progress.splits == lowering_.splits;
    // A split that is alone in its phase is a chain of one.
    const Chip& chip = tiler_.chip();
    if (lowering_.splits == 1 || (chip.has_stage(StageKind::Add) && (splits.size() == 1 || chip.has_chaining()))) {
      for (const int64_t split : splits)
        partials = {multiply(work, split, partials.empty() ? kNoTask : partials[0], is_last && split == splits.back())};
    } else {
      for (const int64_t split : splits) partials.push_back(multiply(work, split, kNoTask, false));
      if (is_last) partials = {add_up_splits(work, partials, splits)};
      if (partials.size() > 1) partials = {add_up_so_far(work, partials, splits.back())};
    }
    if (!is_last) return;
    pieces_.push_back({partials[0], std::move(work.region)});
    unfinished_.erase(key);
  }

  /// Counted from the layer's first.
  int64_t part_of(const BlockBox& work, int64_t split) const {
    return work.lane * lane_parts_ + work.first_split + split;
  }
  PartId part_id(int64_t part) const { return static_cast<PartId>(placed_.first_part + part); }

  /// The plan's, but no more products wait to be added than a buffer holds.
  Pacing pacing(const PartCut& part) const {
    if (!tiler_.plan().uses(Optimization::Overlap)) return {};
    const int64_t columns = part.block_tiles->front().pixels() * part.block.filters;
    const int64_t product_bytes = columns * bits_.sum_bytes() + weights_per_row_;
    const int64_t affordable = std::max<int64_t>(1, tiler_.plan().buffer_bytes / product_bytes);
    return {std::min(lowering_.pacing.batch, affordable), std::min(lowering_.pacing.lag, affordable)};
  }

  /// The task's result holds the box, finished or as partial sums, and then the sums that it carries down.
  /// It adds the partial sums of the task `earlier`, if there is one.
  TaskId multiply(const BlockBox& work, int64_t split, TaskId earlier, bool finishes) {
    const Box& box = work.box;
    const PartCut& part = placed_.lane[work.first_split + split];
    const int64_t elements = box.pixels() * part.block.filters;
    const int64_t sums_bytes = elements * bits_.sum_bytes();
    const int64_t box_bytes = finishes ? elements * bytes_for_bits(tail_.result_bits()) : sums_bytes;
    const int64_t carried_pixels = box.carried_out * box.size[1];

    TaskBuilder builder = tiler_.at_width(bits_.input).begin_task();
    const ResultWidths widths{
        .rest = bits_.sum, .head = finishes ? tail_.result_bits() : bits_.sum, .head_bytes = box_bytes};
    const Ref result =
        builder.result_bytes(box_bytes + carried_pixels * part.block.filters * bits_.sum_bytes(), widths);
    const Ref home = !finishes || finishes_in_place() ? result : builder.scratch_bytes(sums_bytes);
    const Ref product = earlier == kNoTask ? home : builder.scratch_bytes(sums_bytes);
    Ref& carry = carries_[work.column * lane_parts_ + work.first_split + split];
    const BoxWork sliding{placed_, part, input_, box, pacing(part), weights_per_row_};
    if (!loop_over_box(builder, sliding, product)) {
      Accumulator sums(builder, addition(), part.block.filters, bits_.sum);
      sums.append(product, box.pixels());
      sums.append(result + box_bytes, carried_pixels);
      if (box.carried_in > 0) sums.add(0, box.carried_in * box.size[1], carry);
      multiply_box(builder, sliding, sums);
      sums.settle();
    }
    if (earlier != kNoTask)
      builder.emit(
          vector_op(addition(), home, TaskBuilder::result_of(earlier), product, elements, {bits_.sum, bits_.sum}));
    if (finishes) finish(builder, work.region, home, result);

    const int64_t own = part_of(work, split);
    std::vector<TaskId> after = orders_[own].before_next_box();
    rewriter_.order_use(part_id(own), after);
    const TaskId task = builder.finish({.part = part_id(own), .after = std::move(after)});
    rewriter_.record_use(part_id(own), task);
    orders_[own].multiplied(task);
    carry = TaskBuilder::result_of(task, box_bytes);
    return task;
  }

  /// So that only one box of sums waits for the next phase.
  TaskId add_up_so_far(const BlockBox& work, const std::vector<TaskId>& partials, int64_t split) const {
    const int64_t elements = element_count(work.region);
    TaskBuilder builder = tiler_.at_width(bits_.sum).begin_task();
    Accumulator sums(builder, addition(), elements, bits_.sum);
    sums.append(builder.result(elements), 1);
    for (const TaskId partial : partials) sums.add(0, 1, TaskBuilder::result_of(partial));
    return builder.finish({.part = part_id(part_of(work, split))});
  }

  /// `splits` are those of the present phase.
  TaskId add_up_splits(const BlockBox& work, const std::vector<TaskId>& partials, const std::vector<int64_t>& splits) {
    const int64_t elements = element_count(work.region);
    TaskBuilder builder = tiler_.at_width(tail_.result_bits()).begin_task();
    const Ref result = builder.result(elements);
    const Ref home = finishes_in_place() ? result : builder.scratch_bytes(elements * bits_.sum_bytes());
    Accumulator sums(builder, addition(), elements, bits_.sum);
    sums.append(home, 1);
    for (const TaskId partial : partials) sums.add(0, 1, TaskBuilder::result_of(partial));
    finish(builder, work.region, home, result);

    // The splits take turns, beginning with the middle one.
    const int64_t earlier_boxes = orders_[part_of(work, splits[0])].boxes() - 1;
    const int64_t own = part_of(work, splits[(earlier_boxes + splits.size() / 2) % splits.size()]);
    const TaskId task = builder.finish({.part = part_id(own)});
    orders_[own].finished(task);
    return task;
  }

  const ArraySetup& arrays() const { return placed_.layer.setup.arrays; }
  Opcode addition() const { return arrays().reads_codes() ? Opcode::Vvsum : Opcode::Vvadd; }
  bool finishes_in_place() const { return !arrays().reads_codes() && bits_.output_bytes() == bits_.sum_bytes(); }

  /// `sums` is `result` already if they are finished in place.
  void finish(TaskBuilder& builder, const Region& region, Ref sums, Ref result) const {
    const int64_t elements = element_count(region);
    builder.set_width(bits_.output);
    Ref values = result;
    if (arrays().reads_codes()) {
      if (!tail_.empty()) values = builder.scratch(elements);
      builder.emit(
          vector_op(Opcode::Vdecode, values, sums, {}, elements, {bits_.sum, bits_.output}, arrays().sum_format));
    } else if (sums != result) {
      builder.convert(result, sums, elements, {bits_.sum, bits_.output});
    }
    tail_.apply(builder, region, values, result);
  }

  const Tiler& tiler_;
  Rewriter& rewriter_;
  const PlacedLayer& placed_;
  const ConvShape& shape_;
  const Widths& bits_;
  const Lowering& lowering_;
  const Tail& tail_;
  const View& input_;
  int64_t weights_per_row_;
  int64_t lane_parts_;
  int64_t box_columns_;
  std::vector<PartOrder> orders_;  // by part
  std::vector<Ref> carries_;       // from the box above: by column of boxes, then by part of the lane
  int32_t phase_ = kForGood;
  std::map<int64_t, Progress> unfinished_;  // by the first element in the output
  std::vector<View::Piece> pieces_;
};

}  // namespace

View lower_crossbar_layer(const Tiler& tiler, ValueId value, const PlacedLayer& placed, const Tail& tail,
                          Rewriter& rewriter) {
  return CrossbarLayer(tiler, value, placed, tail, rewriter).run();
}

}  // namespace pimcc
