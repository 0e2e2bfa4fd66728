#include "scheduler/bounds/needs.h"

#include <algorithm>
#include <set>
#include <span>

#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

/// Of so many indices from `first` on, in a tensor of that shape: a box that holds only such, and as many as is simple.
void fit_stretch(std::span<const int64_t> shape, int64_t first, int64_t count, std::span<int64_t> begin,
                 std::span<int64_t> end) {
  if (shape.empty()) return;
  const int64_t inner = element_count(shape.subspan(1));
  begin[0] = (first + inner - 1) / inner;
  end[0] = (first + count) / inner;
  if (end[0] > begin[0]) return;
  begin[0] = first / inner;
  end[0] = begin[0] + 1;
  fit_stretch(shape.subspan(1), first % inner, std::min(count, inner - first % inner), begin.subspan(1),
              end.subspan(1));
}

/// Axes are taken in groups that have as many elements on both sides. In each, the box's first stretch counts.
NeededBox through_reshape(const Shape& from, const Shape& to, const NeededBox& box) {
  NeededBox source = NeededBox::whole(from);
  for (size_t in = 0, out = 0; in < from.size() && out < to.size();) {
    const size_t first_in = in;
    const size_t first_out = out;
    for (int64_t left = from[in++], right = to[out++]; left != right;) {
      if (left < right) {
        left *= from[in++];
      } else {
        right *= to[out++];
      }
    }
    int64_t first = 0;
    int64_t count = 1;
    int64_t stride = 1;
    for (size_t axis = out; axis-- > first_out; stride *= to[axis]) {
      first += box.begin[axis] * stride;
      if (count == stride) count *= box.extent(axis);
    }
    const size_t axes = in - first_in;
    fit_stretch(std::span(from).subspan(first_in, axes), first, count, std::span(source.begin).subspan(first_in, axes),
                std::span(source.end).subspan(first_in, axes));
  }
  return source;
}

NeededBox through_broadcast(const Shape& from, const NeededBox& box) {
  NeededBox source = NeededBox::whole(from);
  for (size_t axis = 0, own = box.begin.size() - from.size(); axis < from.size(); ++axis, ++own) {
    if (from[axis] > 1) std::tie(source.begin[axis], source.end[axis]) = std::pair(box.begin[own], box.end[own]);
  }
  return source;
}

NeededBox through_window(const Graph& graph, ValueId value, const NeededBox& box) {
  const ConvShape shape = conv_shape(graph, value);
  const Window& window = shape.window;
  NeededBox source = box;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t first = shape.origin(axis, box.begin[axis + 1]);
    const bool leaves_gaps = window.dilations[axis] > 1 || window.kernel[axis] < window.strides[axis];
    source.begin[axis + 1] = first;
    source.end[axis + 1] = 1 + (leaves_gaps ? first : shape.origin(axis, box.end[axis + 1] - 1) + shape.reach(axis));
  }
  if (graph[value].prim != Prim::Conv) return source;
  source.begin[3] = box.begin[3] / shape.group_filters() * shape.group_channels();
  source.end[3] = ((box.end[3] - 1) / shape.group_filters() + 1) * shape.group_channels();
  return source;
}

/// The first run of consecutive indices among those that the box takes.
void narrow_to_picks(const Picks& picks, NeededBox& box) {
  const std::set<int64_t> taken(picks.indices.begin() + box.begin[picks.axis],
                                picks.indices.begin() + box.end[picks.axis]);
  box.begin[picks.axis] = box.end[picks.axis] = *taken.begin();
  while (taken.contains(box.end[picks.axis])) ++box.end[picks.axis];
}

void shift(NeededBox& box, size_t axis, int64_t by) {
  box.begin[axis] += by;
  box.end[axis] += by;
}

std::optional<NeededBox> through_movement(const Graph& graph, ValueId value, size_t operand, NeededBox box) {
  const Node& node = graph[value];
  const Shape& from = graph.shape(node.operands[operand]);
  const NeededBox own = box;
  if (node.prim == Prim::Reshape) return through_reshape(from, node.type.shape, box);
  if (node.prim == Prim::Broadcast) return through_broadcast(from, box);
  if (node.prim == Prim::Gather) {
    box.begin.resize(from.size());
    box.end.resize(from.size());
    return operand == 1 ? std::optional(box) : std::nullopt;
  }
  if (const auto* picks = std::get_if<Picks>(&node.attributes)) narrow_to_picks(*picks, box);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (const auto* order = std::get_if<Permutation>(&node.attributes)) {
      box.begin[order->order[axis]] = own.begin[axis];
      box.end[order->order[axis]] = own.end[axis];
    } else if (const auto* padding = std::get_if<Padding>(&node.attributes)) {
      shift(box, axis, -padding->before[axis]);
    } else if (const auto* strided = std::get_if<Strided>(&node.attributes)) {
      box.begin[axis] = strided->starts[axis] + own.begin[axis] * strided->steps[axis];
      box.end[axis] = box.begin[axis] + (strided->steps[axis] == 1 ? own.extent(axis) : 1);
    }
  }
  if (node.prim != Prim::Concat) return box;
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  for (size_t earlier = 0; earlier < operand; ++earlier) shift(box, axis, -graph.shape(node.operands[earlier])[axis]);
  return box;
}

/// It may reach beyond the operand.
std::optional<NeededBox> unclipped_need(const Graph& graph, ValueId value, size_t operand, const NeededBox& box) {
  constexpr size_t kBias = 3;
  const Node& node = graph[value];
  const Shape& from = graph.shape(node.operands[operand]);
  if (is_movement(node.prim)) return through_movement(graph, value, operand, box);
  if (is_elementwise(node.prim)) return through_broadcast(from, box);
  if ((node.has_weights() && operand > 0) || (node.prim == Prim::Attention && operand == kBias)) return std::nullopt;
  if (std::holds_alternative<Window>(node.attributes)) return through_window(graph, value, box);
  NeededBox source = NeededBox::whole(from);
  const auto keep = [&](size_t axis, size_t own) {
    source.begin[axis] = box.begin[own];
    source.end[axis] = box.end[own];
  };
  if (node.prim == Prim::Attention && operand > 0) {
    // With a cache, a query sees no later key.
    keep(0, 0);
    if (std::get<Attending>(node.attributes).context > 0) keep(1, 2);
    if (operand == 2) keep(2, 3);
  } else if (node.prim == Prim::Dot) {
    keep(0, 0);
    keep(1, 1 + operand);
  } else {
    // Products, softmax and attention's queries sum over the last axis, and a reduction over its own.
    const auto* reduced = std::get_if<Axis>(&node.attributes);
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (axis != (reduced != nullptr ? static_cast<size_t>(reduced->axis) : from.size() - 1)) keep(axis, axis);
    }
  }
  return source;
}

}  // namespace

int64_t NeededBox::volume() const {
  int64_t product = 1;
  for (size_t axis = 0; axis < begin.size(); ++axis) product *= std::max<int64_t>(extent(axis), 0);
  return product;
}

bool NeededBox::contains(const NeededBox& other) const {
  return std::ranges::equal(begin, other.begin, std::less_equal()) &&
         std::ranges::equal(end, other.end, std::greater_equal());
}

std::optional<NeededBox> NeededBox::joined(const NeededBox& other) const {
  NeededBox hull = *this;
  int64_t differing = 0;
  for (size_t axis = 0; axis < begin.size(); ++axis) {
    if (begin[axis] > other.end[axis] || other.begin[axis] > end[axis]) return std::nullopt;
    if (begin[axis] != other.begin[axis] || end[axis] != other.end[axis]) ++differing;
    hull.begin[axis] = std::min(begin[axis], other.begin[axis]);
    hull.end[axis] = std::max(end[axis], other.end[axis]);
  }
  return differing <= 1 ? std::optional(hull) : std::nullopt;
}

std::optional<NeededBox> needed_of_operand(const Graph& graph, ValueId value, size_t operand, const NeededBox& box) {
  const Shape& from = graph.shape(graph[value].operands[operand]);
  if (element_count(from) == 0) return std::nullopt;
  std::optional<NeededBox> source = unclipped_need(graph, value, operand, box);
  for (size_t axis = 0; source && axis < from.size(); ++axis) {
    source->begin[axis] = std::max<int64_t>(source->begin[axis], 0);
    source->end[axis] = std::min(source->end[axis], from[axis]);
  }
  return source && source->volume() > 0 ? source : std::nullopt;
}

ConvShape shape_of_box(const Graph& graph, ValueId value, const NeededBox& box) {
  ConvShape shape = conv_shape(graph, value);
  const int64_t filters = box.extent(box.begin.size() - 1);
  if (graph[value].prim == Prim::Dense) {
    shape.batch = 1;
    shape.in = shape.out = {box.volume() / filters, 1};
  } else {
    shape.batch = box.extent(0);
    for (int axis = 0; axis < 2; ++axis) {
      shape.window.pads_before[axis] = -shape.origin(axis, box.begin[axis + 1]);
      shape.out[axis] = box.extent(axis + 1);
    }
  }
  // Of a layer in groups, as many whole groups.
  const int64_t group_channels = shape.group_channels();
  const int64_t group_filters = std::min(shape.group_filters(), filters);
  shape.window.groups = filters / group_filters;
  shape.filters = shape.window.groups * group_filters;
  shape.channels = shape.window.groups * group_channels;
  return shape;
}

}  // namespace pimcc
