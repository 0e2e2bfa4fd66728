// A job is one tile at one step of the patch. It passes through three states:
//
//   staged    its input has been copied together, if it did not already lie in one piece
//   issued    its mvmul has been emitted
//   retired   its product has been added to the outputs that it belongs to
//
// The pacing interleaves them, so that additions run while later mvmuls are still in the crossbars. With a batch of 2
// and a lag of 2, four jobs come out as
//
//   copy 1, copy 2, mvmul 1, mvmul 2,   copy 3, copy 4, mvmul 3, mvmul 4, add 1, add 2,   add 3, add 4
#include "passes/lower/box_multiplier.h"

#include <deque>

namespace pimcc {
namespace {

struct Job {
  Extent step;  // as an output position
  const Tile* tile = nullptr;
  int32_t group = 0;
};

/// Pixels of a product that are consecutive in the box too.
struct Run {
  int64_t product_pixel = 0;
  int64_t box_pixel = 0;
  int64_t count = 0;
};

struct Product {
  Ref place;
  std::vector<Run> runs;
};

class BoxMultiplier {
 public:
  BoxMultiplier(TaskBuilder& builder, const BoxWork& work, Accumulator& sums)
      : builder_(builder),
        work_(work),
        shape_(work.placed.layer.shape),
        bits_(work.placed.layer.bits),
        block_(work.part.block),
        box_(work.box),
        sums_(sums) {
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t last_input = shape_.origin(axis, box_.end(axis) - 1) + shape_.reach(axis);
      needed_first_[axis] = std::max<int64_t>(0, shape_.origin(axis, box_.first[axis]));
      needed_end_[axis] = std::min(shape_.in[axis], last_input + 1);
    }
  }

  void run() {
    const Lowering& lowering = work_.placed.lowering;
    const std::span<const Tile> tiles = work_.part.tiles;
    std::vector<int64_t> uses(tiles.size());
    for (int64_t y = box_.first_step[0]; y < box_.end_step[0]; y += lowering.form.pack[0]) {
      for (int64_t x = box_.first_step[1]; x < box_.end_step[1]; x += lowering.form.pack[1]) {
        for (int64_t index = 0; index < std::ssize(tiles); ++index) {
          // A tile's copies are consecutive groups, and take turns.
          const auto group = static_cast<int32_t>(index * lowering.copies + uses[index] % lowering.copies);
          if (stage({{y, x}, &tiles[index], group})) ++uses[index];
          if (std::ssize(staged_) < work_.pacing.batch) continue;
          issue_staged();
          retire_all_but(work_.pacing.lag);
        }
      }
    }
    issue_staged();
    retire_all_but(0);
  }

 private:
  /// The outputs of the job's tile that fall in the box, along one axis, relative to the tile's first.
  Span clipped(const Job& job, int axis) const {
    const int64_t first = job.step[axis] + job.tile->first[axis];
    const int64_t begin = std::max(first, box_.first[axis]);
    const int64_t end = std::min(first + job.tile->size[axis], box_.end(axis));
    return {begin - first, end - begin};
  }

  /// Empty if the product misses the box.
  std::vector<Run> output_runs(const Job& job) const {
    const Span rows = clipped(job, 0);
    const Span columns = clipped(job, 1);
    if (columns.count <= 0) return {};
    const int64_t x = job.step[1] + job.tile->first[1] + columns.begin - box_.first[1];
    std::vector<Run> runs;
    for (int64_t row = rows.begin; row < rows.begin + rows.count; ++row) {
      const int64_t y = job.step[0] + job.tile->first[0] + row - box_.first[0];
      const Run run{row * job.tile->size[1] + columns.begin, y * box_.size[1] + x, columns.count};
      const bool continues = !runs.empty() && runs.back().product_pixel + runs.back().count == run.product_pixel &&
                             runs.back().box_pixel + runs.back().count == run.box_pixel;
      if (continues) {
        runs.back().count += run.count;
      } else {
        runs.push_back(run);
      }
    }
    return runs;
  }

  bool is_needed(int axis, int64_t position) const {
    return position >= needed_first_[axis] && position < needed_end_[axis];
  }

  /// Inputs in the padding, or that no output of the box needs, are zeros. Empty if all are.
  Segments input_of(const Job& job) const {
    Segments segments;
    bool all_zeros = true;
    for (const PatchRun& run : job.tile->runs) {
      const int64_t y = shape_.origin(0, job.step[0]) + run.pixel[0];
      const int64_t x = shape_.origin(1, job.step[1]) + run.pixel[1];
      if (!is_needed(0, y) || !is_needed(1, x)) {
        extend(segments, Segment::filled(0, run.count));
        continue;
      }
      const int64_t pixel = (box_.image * shape_.in[0] + y) * shape_.in[1] + x;
      work_.input.walk(pixel * shape_.channels + block_.first_channel + run.channel, run.count, 1, segments);
      all_zeros = false;
    }
    if (all_zeros) segments.clear();
    return segments;
  }

  /// Returns false if the job adds nothing to the box, and so is left out.
  bool stage(const Job& job) {
    Product product{.runs = output_runs(job)};
    if (product.runs.empty()) return false;
    const Segments segments = input_of(job);
    if (segments.empty()) return false;
    const Ref source = builder_.contiguous(segments);

    // An mvmul writes whole crossbar rows. If that is exactly some pixels that have no sum yet, it goes to their home.
    const int64_t columns = job.tile->pixels() * block_.filters;
    const int64_t written = round_up(columns, work_.weights_per_row);
    const Run first = product.runs[0];
    const bool goes_home =
        written == columns && first.count == job.tile->pixels() && sums_.untouched(first.box_pixel, first.count);
    product.place = goes_home ? sums_.home(first.box_pixel) : builder_.scratch_bytes(written * bits_.sum_bytes());

    const MatrixArgs matrix{.group = job.group, .results = static_cast<int32_t>(written)};
    staged_.push_back(mvmul_op(product.place, source, job.tile->rows, matrix, {bits_.driven, bits_.sum, bits_.weight}));
    if (goes_home) {
      retire(product);  // emits nothing, but claims the pixels before a later job can
    } else {
      unretired_.push_back(std::move(product));
    }
    return true;
  }

  /// A batch's mvmuls follow each other with no copy between them.
  void issue_staged() {
    for (const Op& op : staged_) builder_.emit(op);
    staged_.clear();
  }

  void retire_all_but(int64_t newest) {
    while (std::ssize(unretired_) > newest) {
      retire(unretired_.front());
      unretired_.pop_front();
    }
  }

  void retire(const Product& product) {
    const int64_t pixel_bytes = block_.filters * bits_.sum_bytes();
    for (const Run& run : product.runs)
      sums_.add(run.box_pixel, run.count, product.place + run.product_pixel * pixel_bytes);
  }

  TaskBuilder& builder_;
  const BoxWork& work_;
  const ConvShape& shape_;
  const Widths& bits_;
  const Block& block_;
  const Box& box_;
  Accumulator& sums_;
  Extent needed_first_{};  // the input pixels that some output of the box reads
  Extent needed_end_{};
  std::vector<Op> staged_;
  std::deque<Product> unretired_;
};

}  // namespace

void multiply_box(TaskBuilder& builder, const BoxWork& work, Accumulator& sums) {
  BoxMultiplier(builder, work, sums).run();
}

}  // namespace pimcc
