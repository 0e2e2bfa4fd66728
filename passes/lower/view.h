// Where a tensor's elements are. Moving data only rewrites this table; tasks copy when they have to.
#pragma once

#include <functional>
#include <vector>

#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// Consecutive row-major elements of a tensor.
struct Span {
  int64_t begin = 0;
  int64_t count = 0;
};
/// Some of a tensor's elements, in the order in which a buffer holds them.
using Region = std::vector<Span>;
void extend(Region& region, Span span);
int64_t element_count(const Region& region);

/// `count` elements, `stride` apart in the result of a task.
struct Segment {
  TaskId task = kNoTask;  // kNoTask: every element is the integer `offset`
  int32_t offset = 0;     // in elements
  int32_t stride = 1;
  int32_t count = 0;

  static Segment filled(int32_t value, int64_t count) { return {kNoTask, value, 0, static_cast<int32_t>(count)}; }
  bool is_fill() const { return task == kNoTask; }
  bool contiguous() const { return !is_fill() && (stride == 1 || count == 1); }
  /// `length` of its elements, from `first` on, `step` apart.
  Segment part(int64_t first, int64_t length, int64_t step = 1) const;
  bool operator==(const Segment&) const = default;
};
using Segments = std::vector<Segment>;
/// Merges the segment into the last one if it continues it.
void extend(Segments& segments, const Segment& segment);

class View {
 public:
  /// A task's result holds `region`, from its first element on.
  struct Piece {
    TaskId task;
    Region region;
  };

  View() = default;
  explicit View(Segments segments);
  /// The pieces cover the tensor exactly once.
  explicit View(const std::vector<Piece>& pieces);

  int64_t size() const { return starts_.back(); }
  const Segments& segments() const { return segments_; }
  int64_t start(size_t segment) const { return starts_[segment]; }

  /// Appends the elements first, first + step, ... to `out`.
  void walk(int64_t first, int64_t count, int64_t step, Segments& out) const;
  Segments select(const Region& region) const;

  /// The tensor of `shape` whose element [i, j, ...] is this one's first + i * strides[0] + j * strides[1] + ...
  View strided(const Shape& shape, const Shape& strides, int64_t first = 0) const;
  View broadcast(const Shape& from, const Shape& to) const;

 private:
  Segments segments_;
  std::vector<int64_t> starts_{0};
};

}  // namespace pimcc
