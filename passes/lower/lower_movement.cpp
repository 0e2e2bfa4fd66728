// Data movement as views. Only a view that would make its readers fetch elements one by one is copied, at the source.
#include <algorithm>
#include <utility>

#include "ir/base/error.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

int64_t inner_size(const Shape& shape, int64_t axis) { return element_count(std::span(shape).subspan(axis + 1)); }

View transpose(const View& input, const Shape& from, const Node& node) {
  const Shape own = row_major_strides(from);
  Shape strides;
  for (const int64_t axis : std::get<Permutation>(node.attributes).order) strides.push_back(own[axis]);
  return input.strided(node.type.shape, strides);
}

View slice(const View& input, const Shape& from, const Node& node) {
  const auto& range = std::get<Strided>(node.attributes);
  Shape strides = row_major_strides(from);
  int64_t first = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    first += range.starts[axis] * strides[axis];
    strides[axis] *= node.type.shape[axis] > 1 ? range.steps[axis] : 0;
  }
  return input.strided(node.type.shape, strides, first);
}

View take(const View& input, const Shape& from, const Picks& picks) {
  const int64_t inner = inner_size(from, picks.axis);
  Segments out;
  for (int64_t begin = 0; begin < input.size(); begin += from[picks.axis] * inner) {
    for (const int64_t index : picks.indices) input.walk(begin + index * inner, inner, 1, out);
  }
  return View(std::move(out));
}

View concat(const Tiler& tiler, const Node& node) {
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  const int64_t inner = inner_size(node.type.shape, axis);
  const int64_t outer = element_count(std::span(node.type.shape).first(axis));
  Segments out;
  for (int64_t index = 0; index < outer; ++index) {
    for (const ValueId operand : node.operands) {
      const int64_t count = tiler.graph().shape(operand)[axis] * inner;
      tiler.view(operand).walk(index * count, count, 1, out);
    }
  }
  return View(std::move(out));
}

/// One axis at a time, from the last.
View pad(const Tiler& tiler, View view, const Shape& from, const Node& node) {
  const auto& padding = std::get<Padding>(node.attributes);
  const Segment filler = tiler.scalar(padding.value);
  for (auto axis = std::ssize(from) - 1; axis >= 0; --axis) {
    const int64_t inner = inner_size(node.type.shape, axis);
    const int64_t after = node.type.shape[axis] - from[axis] - padding.before[axis];
    if (node.type.shape[axis] == from[axis]) continue;
    Segments out;
    for (int64_t begin = 0; begin < view.size(); begin += from[axis] * inner) {
      extend(out, filler.part(0, padding.before[axis] * inner, 0));
      view.walk(begin, from[axis] * inner, 1, out);
      extend(out, filler.part(0, after * inner, 0));
    }
    view = View(std::move(out));
  }
  return view;
}

bool has_gaps(const Segment& segment) { return segment.count > 1 && segment.stride != 0 && segment.stride != 1; }

/// Gathers the strided segments of each source task into a result of their own, in the view's order.
View close_gaps(const Tiler& tiler, const View& view) {
  Segments out;
  std::map<TaskId, std::vector<size_t>> by_source;
  for (const Segment& segment : view.segments()) {
    if (has_gaps(segment)) by_source[segment.task].push_back(out.size());
    out.push_back(segment);
  }
  for (const auto& [source, members] : by_source) {
    for (size_t first = 0, end = 0; first < members.size(); first = end) {
      Segments segments;
      int64_t count = 0;
      for (end = first; end < members.size() && (end == first || count + out[members[end]].count <= tiler.capacity());
           ++end) {
        segments.push_back(out[members[end]]);
        count += segments.back().count;
      }
      TaskBuilder builder = tiler.begin_task();
      builder.gather(builder.result(count), segments);
      const TaskId task = builder.finish();
      int32_t offset = 0;
      for (size_t index = first; index < end; ++index) {
        Segment& segment = out[members[index]];
        segment = {task, std::exchange(offset, offset + segment.count), 1, segment.count};
      }
    }
  }
  return View(std::move(out));
}

/// `move` reorders the elements. If that leaves them in crumbs, the source is first gathered into large pieces.
View reorder(const Tiler& tiler, const View& input, const std::function<View(const View&)>& move) {
  View moved = move(input);
  const int64_t piece = std::min(tiler.capacity(), guess::kReorderPieceElements);
  if (moved.size() < guess::kShortSegment * std::ssize(moved.segments()) &&
      std::ssize(input.segments()) > 2 * (input.size() / piece + 1)) {
    // If this does not help either, its tasks stay unread and are dropped.
    View better = move(tiler.consolidate(input, piece));
    if (2 * better.segments().size() + input.segments().size() < moved.segments().size()) moved = std::move(better);
  }
  return close_gaps(tiler, moved);
}

}  // namespace

View lower_movement(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const Shape& from = tiler.graph().shape(node.operands[0]);
  const View& input = tiler.view(node.operands[0]);
  switch (node.prim) {
    case Prim::Reshape:
      return input;
    case Prim::Broadcast:
      return input.broadcast(from, node.type.shape);
    case Prim::Concat:
      return concat(tiler, node);
    case Prim::Pad:
      return pad(tiler, input, from, node);
    case Prim::Transpose:
      return reorder(tiler, input, [&](const View& view) { return transpose(view, from, node); });
    case Prim::Slice:
      return reorder(tiler, input, [&](const View& view) { return slice(view, from, node); });
    case Prim::Take:
      return reorder(tiler, input,
                     [&](const View& view) { return take(view, from, std::get<Picks>(node.attributes)); });
    default:
      fail("{} has to be expanded before tiling; run the graph passes first", prim_name(node.prim));
  }
}

}  // namespace pimcc
