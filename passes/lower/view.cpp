#include "passes/lower/view.h"

#include <algorithm>
#include <utility>

#include "ir/base/error.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

void check_piece_count(int64_t pieces) {
  if (pieces > limits::kTensorPieces)
    does_not_fit("a tensor falls into more than the limit of {} pieces; use a smaller input or batch",
                 limits::kTensorPieces);
}

}  // namespace

void extend(Region& region, Span span) {
  if (!region.empty() && region.back().begin + region.back().count == span.begin) {
    region.back().count += span.count;
  } else if (span.count > 0) {
    region.push_back(span);
  }
}

int64_t element_count(const Region& region) {
  int64_t count = 0;
  for (const Span& span : region) count += span.count;
  return count;
}

Segment Segment::part(int64_t first, int64_t length, int64_t step) const {
  if (is_fill()) return filled(offset, length);
  return {task, static_cast<int32_t>(offset + first * stride), length == 1 ? 1 : static_cast<int32_t>(stride * step),
          static_cast<int32_t>(length)};
}

void extend(Segments& segments, const Segment& segment) {
  if (segment.count == 0) return;
  if (!segments.empty() && segments.back().task == segment.task) {
    Segment& last = segments.back();
    // A single element continues at any stride.
    const int64_t stride = last.is_fill() ? 0 : last.count > 1 ? last.stride : segment.offset - last.offset;
    if (last.offset + stride * last.count == segment.offset && (segment.count == 1 || segment.stride == stride)) {
      last.stride = static_cast<int32_t>(stride);
      last.count += segment.count;
      return;
    }
  }
  check_piece_count(std::ssize(segments) + 1);
  segments.push_back(segment);
}

View::View(Segments segments) : segments_(std::move(segments)) {
  starts_.reserve(segments_.size() + 1);
  for (const Segment& segment : segments_) starts_.push_back(starts_.back() + segment.count);
}

View::View(const std::vector<Piece>& pieces) {
  std::vector<std::pair<int64_t, Segment>> placed;
  for (const Piece& piece : pieces) {
    int32_t offset = 0;
    for (const Span& span : piece.region) {
      placed.emplace_back(span.begin, Segment{piece.task, offset, 1, static_cast<int32_t>(span.count)});
      offset += static_cast<int32_t>(span.count);
    }
  }
  std::sort(placed.begin(), placed.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& [begin, segment] : placed) {
    if (begin != size()) bug("the tasks of a tensor leave a gap or overlap at element {}", size());
    segments_.push_back(segment);
    starts_.push_back(begin + segment.count);
  }
}

void View::walk(int64_t first, int64_t count, int64_t step, Segments& out) const {
  size_t index = segments_.size();
  while (count > 0) {
    if (first < 0 || first >= size()) bug("element {} is outside a tensor of {}", first, size());
    if (index + 1 < segments_.size() && starts_[index + 1] == first) {
      ++index;
    } else {
      index = std::upper_bound(starts_.begin(), starts_.end(), first) - starts_.begin() - 1;
    }
    const int64_t inside = first - starts_[index];
    const int64_t room = step > 0 ? (segments_[index].count - 1 - inside) / step : step < 0 ? inside / -step : count;
    const int64_t taken = std::min(count, room + 1);
    extend(out, segments_[index].part(inside, taken, step));
    first += taken * step;
    count -= taken;
  }
}

Segments View::select(const Region& region) const {
  Segments out;
  for (const Span& span : region) walk(span.begin, span.count, 1, out);
  return out;
}

View View::strided(const Shape& shape, const Shape& strides, int64_t first) const {
  struct Loop {
    int64_t count, step, index;
  };
  std::vector<Loop> loops{{1, 1, 0}};  // the innermost first
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    Loop& inner = loops.back();
    if (shape[axis] == 1) continue;
    if (inner.count == 1) {
      inner = {shape[axis], strides[axis], 0};
    } else if (strides[axis] == inner.count * inner.step) {
      inner.count *= shape[axis];
    } else {
      loops.push_back({shape[axis], strides[axis], 0});
    }
  }
  check_piece_count(element_count(shape) / std::max<int64_t>(loops[0].count, 1));
  Segments out;
  for (size_t carry = 0; carry < loops.size();) {
    walk(first, loops[0].count, loops[0].step, out);
    for (carry = 1; carry < loops.size(); ++carry) {
      Loop& loop = loops[carry];
      first += loop.step;
      if (++loop.index < loop.count) break;
      first -= loop.step * std::exchange(loop.index, 0);
    }
  }
  return View(std::move(out));
}

View View::broadcast(const Shape& from, const Shape& to) const {
  const Shape own = row_major_strides(from);
  Shape strides(to.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) strides[to.size() - from.size() + axis] = own[axis];
  }
  return strided(to, strides);
}

}  // namespace pimcc
