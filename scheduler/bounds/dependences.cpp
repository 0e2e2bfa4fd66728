#include "scheduler/bounds/dependences.h"

#include <algorithm>

#include "ir/plan/tile.h"
#include "scheduler/bounds/taps.h"

namespace pimcc {
namespace {

bool is_empty(const Shape& shape) { return std::ranges::count(shape, 0) > 0; }

/// The time by which every element of the node has what it needs, at the soonest.
double operands_ready_ns(const Graph& graph, ValueId value, const std::vector<Dependence>& known) {
  const Node& node = graph[value];
  const auto first_of = [&](ValueId operand) { return known[operand].first_ns; };
  if (node.prim == Prim::Concat) return first_of(std::ranges::min(node.operands, {}, first_of));
  // A query's own key may be the only one that is new, and a row of a table need not wait for the others.
  if (node.prim == Prim::Attention) return first_of(node.operands[0]);
  return first_of(std::ranges::max(node.operands, {}, first_of));
}

/// Whether some element is made of padding, or of nothing.
bool has_element_of_nothing(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (node.operands.empty() || node.prim == Prim::Pad) return true;
  if (std::ranges::any_of(node.operands, [&](ValueId operand) { return is_empty(graph.shape(operand)); })) return true;
  if (!std::holds_alternative<Window>(node.attributes)) return false;
  const ConvShape shape = conv_shape(graph, value);
  return Taps(shape, 0).outputs_by_count.contains(0) || Taps(shape, 1).outputs_by_count.contains(0);
}

/// What one reader needs of a value.
struct Wish {
  NeededBox box;
  double rest_ns = 0;
};

/// Keeps the largest box that the wishes make. Slices that lie side by side make one, which waits for the nearest end.
void grant(std::vector<Wish> wishes, Dependence& value) {
  if (wishes.empty()) return;
  std::ranges::stable_sort(wishes, {}, [](const Wish& wish) { return wish.box.begin; });
  Wish largest = wishes.front();
  Wish growing = largest;
  for (const Wish& wish : wishes) {
    if (growing.box.contains(wish.box)) continue;
    const std::optional<NeededBox> both = growing.box.joined(wish.box);
    growing = both ? Wish{*both, std::min(growing.rest_ns, wish.rest_ns)} : wish;
    if (growing.box.volume() > largest.box.volume()) largest = growing;
  }
  value.rest_ns = largest.rest_ns;
  for (const Wish& wish : wishes) {
    if (wish.box.contains(largest.box)) value.rest_ns = std::max(value.rest_ns, wish.rest_ns);
  }
  value.needed = std::move(largest.box);
}

}  // namespace

std::vector<Dependence> find_dependences(const Graph& graph, const std::vector<ValueId>& results,
                                         const std::vector<double>& step_ns) {
  std::vector<Dependence> values(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (!has_element_of_nothing(graph, value))
      values[value].first_ns = operands_ready_ns(graph, value, values) + step_ns[value];
  }
  std::vector<std::vector<Wish>> wishes(graph.size());
  for (const ValueId result : results) {
    if (!is_empty(graph.shape(result))) wishes[result].push_back({NeededBox::whole(graph.shape(result))});
  }
  for (ValueId value = graph.size(); value-- > 0;) {
    Dependence& own = values[value];
    grant(std::move(wishes[value]), own);
    if (!own.needed) continue;
    const std::vector<ValueId>& operands = graph[value].operands;
    for (size_t index = 0; index < operands.size(); ++index) {
      if (std::optional<NeededBox> box = needed_of_operand(graph, value, index, *own.needed))
        wishes[operands[index]].push_back({std::move(*box), step_ns[value] + own.rest_ns});
    }
  }
  return values;
}

}  // namespace pimcc
