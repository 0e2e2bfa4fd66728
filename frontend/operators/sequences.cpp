// A sequence is a list of values that exists only while the model is imported.
#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

/// `limit` is one past the last position that may be named.
int64_t read_position(const Op& op, size_t index, int64_t length, int64_t limit) {
  if (!op.has(index)) return limit - 1;
  const int64_t position = op.known_integer(index, "position");
  if (position < -length || position >= limit) fail("the position {} is outside a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Results empty(Op& op) {
  op.ignore("dtype");
  return op.sequences->add({});
}

Results construct(Op& op) { return op.sequences->add(op.all_inputs()); }

Results at(Op& op) {
  const std::vector<Value>& parts = op.sequence(0);
  if (!op.has(1)) fail("its position is missing");
  return parts[read_position(op, 1, std::ssize(parts), std::ssize(parts))];
}

Results insert(Op& op) {
  std::vector<Value> parts = op.sequence(0);
  parts.insert(parts.begin() + read_position(op, 2, std::ssize(parts), std::ssize(parts) + 1), op.input(1));
  return op.sequences->add(std::move(parts));
}

Results erase(Op& op) {
  std::vector<Value> parts = op.sequence(0);
  if (parts.empty()) fail("the sequence is empty");
  parts.erase(parts.begin() + read_position(op, 1, std::ssize(parts), std::ssize(parts)));
  return op.sequences->add(std::move(parts));
}

Results split(Op& op) {
  const Value& x = op.input(0);
  const int64_t axis = op.integer("axis", 0), extent = x.dim(axis);
  const bool drops_axis = !op.flag("keepdims", true) && !op.has(1);
  Shape sizes = op.has(1) ? op.known_integers(1, "sizes") : Shape{1};
  if (!op.has(1) || op.input(1).rank() == 0) {
    const int64_t size = sizes[0];
    if (size < 1) fail("it cannot split into parts of {}", size);
    sizes.assign(extent / size, size);
    if (extent % size != 0) sizes.push_back(extent % size);
  }
  std::vector<Value> parts = split_by_sizes(x, axis, sizes);
  for (Value& part : parts) part = drops_axis ? squeeze(part, axis) : part;
  return op.sequences->add(std::move(parts));
}

Results join(Op& op) {
  const auto axis = op.required<int64_t>("axis");
  return op.flag("new_axis") ? stack(op.sequence(0), axis) : concat(op.sequence(0), axis);
}

constexpr std::string_view kInside = "inside the model only; positions and sizes must be known";

constexpr auto kSequenceOperators = std::to_array<Operator>({
    {"SequenceEmpty", 0, empty, kInside},
    {"SequenceConstruct", kAnyNumber, construct, kInside},
    {"SequenceAt", 2, at, kInside},
    {"SequenceInsert", 3, insert, kInside},
    {"SequenceErase", 2, erase, kInside},
    {"SequenceLength", 1, [](Op& op) -> Results { return whole(std::ssize(op.sequence(0))); }, kInside},
    {"SplitToSequence", 2, split, kInside},
    {"ConcatFromSequence", 1, join, kInside},
});

}  // namespace

OperatorFamily sequence_operators() { return {"Sequences", kSequenceOperators}; }

}  // namespace pimcc
