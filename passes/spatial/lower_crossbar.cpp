// Convolutions and matrix products on crossbars. One task slides one part's tiles over one box of the output.
#include <deque>

#include "ir/support/arithmetic.h"
#include "passes/spatial/accumulator.h"
#include "passes/spatial/tiler.h"

namespace pimcc {
namespace {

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

/// One tile at one step.
struct Job {
  Extent step;
  const Tile* tile;
  int32_t group;
  Ref product;
};

/// Emits the mvmuls of one task, and the additions of their products.
class BoxMultiplier {
 public:
  BoxMultiplier(Tiler& tiler, TaskBuilder& builder, const ConvShape& shape, const View& input, const Block& block,
                const Box& box, Accumulator& sums)
      : chip_(tiler.chip()),
        builder_(builder),
        shape_(shape),
        input_(input),
        block_(block),
        box_(box),
        sums_(sums),
        sum_bytes_(bytes_for_bits(chip_.precision.partial_sum)) {
    for (int axis = 0; axis < 2; ++axis) {
      needed_first_[axis] = std::max<int64_t>(0, shape.origin(axis, box.first[axis]));
      needed_end_[axis] = std::min(shape.in[axis], shape.origin(axis, box.end(axis) - 1) + shape.reach(axis) + 1);
    }
  }

  void run(std::span<const Tile> tiles, const Lowering& lowering, const Pacing& pacing) {
    std::vector<int64_t> uses(tiles.size());
    int64_t issued = 0;
    for (int64_t y = box_.first_step[0]; y < box_.end_step[0]; y += lowering.form.pack[0]) {
      for (int64_t x = box_.first_step[1]; x < box_.end_step[1]; x += lowering.form.pack[1]) {
        for (size_t index = 0; index < tiles.size(); ++index) {
          const auto group = static_cast<int32_t>(index * lowering.copies + uses[index] % lowering.copies);
          if (!stage({{y, x}, &tiles[index], group})) continue;
          ++uses[index];
          if (++issued % pacing.batch == 0) issue_and_retire(pacing.lag);
        }
      }
    }
    issue_and_retire(0);
  }

 private:
  /// The outputs of the job's tile that fall in the box, along one axis, relative to the tile's first.
  Span clipped(const Job& job, int axis) const {
    const int64_t first = job.step[axis] + job.tile->first[axis];
    const int64_t begin = std::max(first, box_.first[axis]);
    return {begin - first, std::min(first + job.tile->size[axis], box_.end(axis)) - begin};
  }

  /// Inputs in the padding, or that no output of the box needs, are zeros. Empty if all are.
  Segments input_of(const Job& job) const {
    Segments segments;
    bool any = false;
    for (const PatchRun& run : job.tile->runs) {
      const int64_t y = shape_.origin(0, job.step[0]) + run.pixel[0];
      const int64_t x = shape_.origin(1, job.step[1]) + run.pixel[1];
      if (y < needed_first_[0] || y >= needed_end_[0] || x < needed_first_[1] || x >= needed_end_[1]) {
        extend(segments, Segment::filled(0, run.count));
        continue;
      }
      const int64_t pixel = (box_.image * shape_.in[0] + y) * shape_.in[1] + x;
      input_.walk(pixel * shape_.channels + block_.first_channel + run.channel, run.count, 1, segments);
      any = true;
    }
    return any ? segments : Segments{};
  }

  /// Gathers the job's input. Its mvmul waits for the rest of the batch, so that no copy comes between them.
  bool stage(Job job) {
    if (clipped(job, 0).count <= 0 || clipped(job, 1).count <= 0) return false;
    const Segments segments = input_of(job);
    if (segments.empty()) return false;
    const int64_t columns = job.tile->pixels() * block_.filters;
    const int64_t written = round_up(columns, chip_.weights_per_row());
    const Ref source = builder_.contiguous(segments);

    // A product that is exactly some fresh pixels is written to their home.
    const std::vector<Run> runs = output_runs(job);
    const bool direct = written == columns && runs.size() == 1 && runs[0].count == job.tile->pixels() &&
                        sums_.untouched(runs[0].pixel, runs[0].count);
    job.product = direct ? sums_.home(runs[0].pixel) : builder_.scratch_bytes(written * sum_bytes_);
    const MatrixArgs matrix{.group = job.group, .results = static_cast<int32_t>(written)};
    const OpWidths widths{chip_.precision.activation, chip_.precision.partial_sum};
    staged_.push_back(mvmul_op(job.product, source, job.tile->rows, matrix, widths));
    // Retiring a direct product emits nothing; it claims the pixels. Additions follow the batch's mvmuls.
    if (direct) {
      retire(job);
    } else {
      outstanding_.push_back(job);
    }
    return true;
  }

  void issue_and_retire(int64_t lag) {
    for (const Op& op : staged_) builder_.emit(op);
    staged_.clear();
    for (; std::ssize(outstanding_) > lag; outstanding_.pop_front()) retire(outstanding_.front());
  }

  /// Pixels of a product that are consecutive in the box too.
  struct Run {
    int64_t product_pixel, pixel, count;
  };

  std::vector<Run> output_runs(const Job& job) const {
    const Span rows = clipped(job, 0);
    const Span columns = clipped(job, 1);
    std::vector<Run> runs;
    for (int64_t row = rows.begin; row < rows.begin + rows.count; ++row) {
      const int64_t y = job.step[0] + job.tile->first[0] + row - box_.first[0];
      const int64_t x = job.step[1] + job.tile->first[1] + columns.begin - box_.first[1];
      const Run run{row * job.tile->size[1] + columns.begin, y * box_.size[1] + x, columns.count};
      if (!runs.empty() && runs.back().product_pixel + runs.back().count == run.product_pixel &&
          runs.back().pixel + runs.back().count == run.pixel) {
        runs.back().count += run.count;
      } else {
        runs.push_back(run);
      }
    }
    return runs;
  }

  void retire(const Job& job) {
    for (const Run& run : output_runs(job)) {
      sums_.add(run.pixel, run.count, job.product + run.product_pixel * block_.filters * sum_bytes_);
    }
  }

  const Chip& chip_;
  TaskBuilder& builder_;
  const ConvShape& shape_;
  const View& input_;
  const Block& block_;
  const Box& box_;
  Accumulator& sums_;
  int64_t sum_bytes_;
  Extent needed_first_{};
  Extent needed_end_{};
  std::vector<Op> staged_;
  std::deque<Job> outstanding_;
};

class CrossbarLayer {
 public:
  CrossbarLayer(Tiler& tiler, ValueId value, const MappedLayer& layer, PartId first_part, const Tail& tail)
      : tiler_(tiler),
        layer_(layer),
        shape_(layer.shape),
        lowering_(layer.choice.lowering),
        first_part_(first_part),
        tail_(tail),
        input_(tiler.view(tiler.graph[value].operands[0])),
        source_layer_(tiler.graph[value].layer),
        sum_bits_(tiler.chip().precision.partial_sum),
        sum_bytes_(bytes_for_bits(sum_bits_)),
        parts_(layer.cores.size()) {}

  View run() {
    const int64_t blocks = std::ssize(*layer_.blocks);
    const int64_t across = ceil_div(shape_.out[1], lowering_.box[1]);
    std::vector<Ref> carries(across * blocks * lowering_.splits);
    int64_t band = 0;
    for (int64_t image = 0; image < shape_.batch; ++image) {
      Box box{.image = image};
      for (int64_t y = 0; y < shape_.out[0]; y += lowering_.box[0], ++band) {
        move_box(box, 0, y);
        for (int64_t column = 0; column < across; ++column) {
          move_box(box, 1, column * lowering_.box[1]);
          const int64_t lane = band % lowering_.lanes[0] * lowering_.lanes[1] + column * lowering_.lanes[1] / across;
          for (int64_t block = 0; block < blocks; ++block) {
            compute_box(box, (*layer_.blocks)[block], (lane * blocks + block) * lowering_.splits,
                        &carries[(column * blocks + block) * lowering_.splits]);
          }
        }
      }
    }
    return View(pieces_);
  }

 private:
  /// What keeps a part's tasks in order.
  struct PartState {
    TaskId last = kNoTask;
    TaskId unfinished = kNoTask;  // a finishing task on its core, which may slip by one box but no more
    TaskId overdue = kNoTask;
    int64_t boxes = 0;
  };

  /// No more products wait to be added than a buffer holds.
  Pacing pacing_for(const TiledBlock& plan) const {
    if (!tiler_.store.options().uses(Optimization::Overlap)) return {};
    const Chip& chip = tiler_.chip();
    const int64_t product_bytes = plan.tiles[0].pixels() * plan.block.filters * sum_bytes_ + chip.weights_per_row();
    const int64_t affordable = std::max<int64_t>(1, buffer_budget(chip) / product_bytes);
    const Pacing& wanted = layer_.choice.pacing;
    return {std::min(wanted.batch, affordable), std::min(wanted.lag, affordable)};
  }

  /// Along the height, `box` still describes the box above.
  void move_box(Box& box, int axis, int64_t first) const {
    const int64_t pack = lowering_.form.pack[axis];
    const bool carries = axis == 0 && lowering_.carries();
    box.first[axis] = first;
    box.size[axis] = std::min(lowering_.box[axis], shape_.out[axis] - first);
    const int64_t end = first + box.size[axis];
    box.first_step[axis] = carries && first > 0 ? box.end_step[axis] : first;
    box.end_step[axis] = first + round_up(box.size[axis] + lowering_.form.halo(shape_, axis), pack);
    if (!carries) return;
    box.carried_in = box.carried_out;
    box.carried_out = std::min(box.end_step[axis], shape_.out[axis]) - end;
  }

  Task placed(int64_t part) {
    PartState& state = parts_[part];
    Task task{.part = static_cast<PartId>(first_part_ + part)};
    for (const TaskId earlier : {state.last, std::exchange(state.overdue, std::exchange(state.unfinished, kNoTask))}) {
      if (earlier != kNoTask) task.after.push_back(earlier);
    }
    return task;
  }

  void compute_box(const Box& box, const TiledBlock& plan, int64_t first_split, Ref* carries) {
    const Block& block = plan.block;
    const Region region =
        box_region(shape_.out[1], shape_.filters, {box.image * shape_.out[0] + box.first[0], box.first[1]}, box.size,
                   block.first_filter, block.filters);
    const int64_t elements = box.pixels() * block.filters;
    const int64_t carried_pixels = box.carried_out * box.size[1];
    const bool whole = lowering_.splits == 1;
    const Pacing pacing = pacing_for(plan);
    std::vector<TaskId> partials;
    for (int64_t split = 0; split < lowering_.splits; ++split) {
      TaskBuilder builder(tiler_.store, source_layer_);
      // The result holds the box, finished or as partial sums, and then the sums that it carries down.
      const int64_t box_bytes = whole ? builder.bytes(elements) : elements * sum_bytes_;
      const Ref result = builder.result_bytes(box_bytes + carried_pixels * block.filters * sum_bytes_);
      const bool in_result = !whole || box_bytes == elements * sum_bytes_;
      const Ref home = in_result ? result : builder.scratch_bytes(elements * sum_bytes_);
      Accumulator sums(builder, Opcode::Vvadd, block.filters, sum_bits_);
      sums.append(home, box.pixels());
      sums.append(result + box_bytes, carried_pixels);
      if (box.carried_in > 0) sums.add(0, box.carried_in * box.size[1], carries[split]);

      const int64_t first_tile = split_start(std::ssize(plan.tiles), lowering_.splits, split);
      const int64_t end_tile = split_start(std::ssize(plan.tiles), lowering_.splits, split + 1);
      BoxMultiplier(tiler_, builder, shape_, input_, block, box, sums)
          .run(std::span(plan.tiles).subspan(first_tile, end_tile - first_tile), lowering_, pacing);
      sums.settle();
      if (whole) finish(builder, region, home, result);
      partials.push_back(builder.finish(placed(first_split + split)));
      parts_[first_split + split].last = partials.back();
      carries[split] = TaskBuilder::result_of(partials.back(), box_bytes);
    }
    pieces_.push_back({whole ? partials[0] : reduce(partials, region, first_split), region});
  }

  /// Adds up the splits' partial sums. Their cores take turns at it.
  TaskId reduce(const std::vector<TaskId>& partials, const Region& region, int64_t first_split) {
    const int64_t elements = element_count(region);
    TaskBuilder builder(tiler_.store, source_layer_);
    const Ref result = builder.result(elements);
    Accumulator sums(builder, Opcode::Vvadd, elements, sum_bits_);
    sums.append(builder.bytes(1) == sum_bytes_ ? result : builder.scratch_bytes(elements * sum_bytes_), 1);
    for (const TaskId partial : partials) sums.add(0, 1, TaskBuilder::result_of(partial));
    finish(builder, region, sums.home(0), result);
    const int64_t part = first_split + (parts_[first_split].boxes++ + lowering_.splits / 2) % lowering_.splits;
    return parts_[part].unfinished = builder.finish({.part = static_cast<PartId>(first_part_ + part)});
  }

  /// Brings the sums to the activations' width, and applies the tail.
  void finish(TaskBuilder& builder, const Region& region, Ref sums, Ref result) const {
    const int64_t elements = element_count(region);
    const int64_t activation_bits = tiler_.chip().precision.activation;
    if (builder.bytes(1) != sum_bytes_) {
      // Of the base instructions, only a product both keeps every value and changes the width.
      const Ref ones = builder.scratch_bytes(elements * sum_bytes_);
      builder.fill_bytes(ones, 1, elements * sum_bytes_);
      builder.emit(vector_op(Opcode::Vvmul, result, sums, ones, elements, {sum_bits_, activation_bits}));
    }
    tail_.apply(builder, region, result, result);
  }

  Tiler& tiler_;
  const MappedLayer& layer_;
  const ConvShape& shape_;
  const Lowering& lowering_;
  PartId first_part_;
  const Tail& tail_;
  const View& input_;
  int32_t source_layer_;
  int64_t sum_bits_;
  int64_t sum_bytes_;
  std::vector<PartState> parts_;
  std::vector<View::Piece> pieces_;
};

}  // namespace

View lower_crossbar_layer(Tiler& tiler, ValueId value, const MappedLayer& layer, PartId first_part, const Tail& tail) {
  return CrossbarLayer(tiler, value, layer, first_part, tail).run();
}

}  // namespace pimcc
