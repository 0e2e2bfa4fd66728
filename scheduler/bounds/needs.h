// Which elements of a value its readers surely need. The compiler may drop the tasks of all others.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/tile.h"

namespace pimcc {

/// The elements from `begin` up to `end` along each axis.
struct NeededBox {
  Shape begin;
  Shape end;

  static NeededBox whole(const Shape& shape) { return {Shape(shape.size()), shape}; }
  int64_t extent(size_t axis) const { return end[axis] - begin[axis]; }
  int64_t volume() const;
  bool contains(const NeededBox& other) const;
  /// Their union, if that is a box.
  std::optional<NeededBox> joined(const NeededBox& other) const;
};

/// Elements of the operand, each of which has a part in some element of `box`. There may be more.
std::optional<NeededBox> needed_of_operand(const Graph& graph, ValueId value, size_t operand, const NeededBox& box);

/// A convolution, product or pool that makes the outputs in the box, or some of them.
ConvShape shape_of_box(const Graph& graph, ValueId value, const NeededBox& box);

}  // namespace pimcc
