#include <algorithm>
#include <cctype>

#include "frontend/operators/composites.h"
#include "frontend/operators/picked_experts.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

using namespace ops;

Value swap_last_axes(const Value& x) { return move_axis(x, -1, -2); }

Shape batch_of(const Value& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// Both have the same rank, of at least 2. Each of b's matrices meets all the rows of a that it broadcasts to.
Value multiply_stacks(const Value& a, const Value& b, const Shape& batch) {
  constexpr int64_t kMostCrossbarMatrices = 256;
  const int64_t depth = a.dim(-1), columns = b.dim(-1);
  Axes order;
  for (const bool of_b : {true, false}) {
    for (int64_t axis = 0; axis < std::ssize(batch); ++axis) {
      if ((b.dim(axis) != 1) == of_b) order.push_back(axis);
    }
  }
  order.insert(order.end(), {a.rank() - 2, a.rank() - 1});
  const int64_t count = element_count(batch_of(b));
  const Value sorted = transpose(broadcast(a, with_matrix(batch, a.dim(-2), depth)), order);
  const Value rows = reshape(sorted, {count, sorted.size() / (count * depth), depth});
  Value product;
  if (b.is_constant() && count <= kMostCrossbarMatrices) {
    const Value matrices = reshape(b, {count, depth, columns});
    std::vector<Value> parts;
    for (int64_t i = 0; i < count; ++i)
      parts.push_back(dense(slice(rows, 0, i, 1), squeeze(slice(matrices, 0, i, 1), 0)));
    product = concat(parts, 0);
  } else {
    product = dot_or_experts(rows, reshape(swap_last_axes(b), {count, columns, depth}));
  }
  return transpose(reshape(product, with_matrix(batch_of(sorted), a.dim(-2), columns)), inverse_order(order));
}

Results gemm(Op& op) {
  const Value &a = op.input(0), &b = op.input(1);
  if (a.rank() != 2 || b.rank() != 2)
    fail("it multiplies {} by {}, but takes matrices", format_shape(a.shape()), format_shape(b.shape()));
  op.ignore("broadcast");
  const Value product = matmul(op.flag("transA") ? swap_last_axes(a) : a, op.flag("transB") ? swap_last_axes(b) : b);
  const float beta = op.real("beta", 1);
  return as_result(product * op.real("alpha", 1) + (beta == 0 ? Value(0.0) : op.input_or(2, 0.0) * beta), a.dtype());
}

/// An operand of Einsum, with a letter for each axis.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Value arranged(const std::string& wanted) const {
    Axes order;
    for (const char label : wanted) order.push_back(axis(label));
    return transpose(value, order);
  }
  void drop(int64_t axis) {
    value = squeeze(value, axis);
    labels.erase(axis, 1);
  }
};

/// The axes under an ellipsis are labelled by digits, counting from the last.
std::string ellipsis_labels(int64_t count) {
  std::string labels;
  for (int64_t i = count - 1; i >= 0; --i) labels += static_cast<char>('0' + i);
  return labels;
}

std::string expand_ellipsis(std::string labels, int64_t count) {
  const size_t at = labels.find("...");
  if (at != std::string::npos) labels.erase(at, 3);
  if (!std::all_of(labels.begin(), labels.end(), [](unsigned char c) { return std::isalpha(c) != 0; })) {
    fail("'{}' is not a list of axes", labels);
  }
  return at == std::string::npos ? labels : labels.insert(at, ellipsis_labels(count));
}

void take_diagonals(Term& term) {
  for (int64_t axis = term.value.rank() - 1; axis > 0; --axis) {
    const int64_t first = term.axis(term.labels[axis]);
    if (first == axis) continue;
    const int64_t extent = term.value.dim(axis);
    if (term.value.dim(first) != extent) fail("the axes labelled '{}' differ in size", term.labels[axis]);
    const Value side_by_side = move_axis(term.value, axis, first + 1);
    Shape shape = side_by_side.shape();
    shape.erase(shape.begin() + first);
    shape[first] = extent * extent;
    term.value = slice(reshape(side_by_side, shape), first, 0, extent, extent + 1);
    term.labels.erase(axis, 1);
  }
}

void sum_unwanted(Term& term, const std::string& wanted) {
  for (int64_t axis = term.value.rank() - 1; axis >= 0; --axis) {
    if (wanted.find(term.labels[axis]) != std::string::npos) continue;
    term.value = reduce(Prim::ReduceSum, term.value, axis);
    term.drop(axis);
  }
}

Term contract(Term a, Term b, const std::string& wanted) {
  // An axis of size 1 broadcasts, just as if it were not there.
  for (const char label : std::string(a.labels)) {
    if (!b.has(label) || a.value.dim(a.axis(label)) == b.value.dim(b.axis(label))) continue;
    Term& narrow = a.value.dim(a.axis(label)) == 1 ? a : b;
    narrow.drop(narrow.axis(label));
  }
  sum_unwanted(a, wanted + b.labels);
  sum_unwanted(b, wanted + a.labels);
  std::string batch, left, summed, right;
  for (const char label : a.labels)
    (!b.has(label) ? left : wanted.find(label) != std::string::npos ? batch : summed) += label;
  std::copy_if(b.labels.begin(), b.labels.end(), std::back_inserter(right), [&](char label) { return !a.has(label); });

  const auto as_matrices = [&](const Term& term, const std::string& rows, const std::string& columns) {
    const Value x = term.arranged(batch + rows + columns);
    const int64_t edge = std::ssize(batch) + std::ssize(rows);
    return reshape(x, with_matrix({x.shape().begin(), x.shape().begin() + std::ssize(batch)},
                                  extent_of(x.shape(), std::ssize(batch), edge), extent_of(x.shape(), edge, x.rank())));
  };
  const Value rows = as_matrices(a, left, summed), columns = as_matrices(b, summed, right);
  Term result{summed.empty() ? rows * columns : matmul(rows, columns), batch + left + right};
  Shape shape;
  for (const char label : result.labels)
    shape.push_back(a.has(label) ? a.value.dim(a.axis(label)) : b.value.dim(b.axis(label)));
  result.value = reshape(result.value, shape);
  return result;
}

/// Without an arrow: the ellipsis, then the letters that occur once, in alphabetical order.
std::string implicit_result(std::string left) {
  std::string result = "...";
  std::sort(left.begin(), left.end());
  for (const char label : left) {
    if (label >= 'A' && left.find(label) == left.rfind(label)) result += label;
  }
  return result;
}

Results einsum(Op& op) {
  auto equation = op.required<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::vector<std::string> parts = split(left, ',');
  if (parts.size() != op.inputs.size() || parts.empty())
    fail("the equation '{}' does not suit {} inputs", equation, op.inputs.size());
  std::vector<Term> terms;
  int64_t widest_ellipsis = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t hidden = op.input(i).rank() - (std::ssize(parts[i]) - 3);
    if (parts[i].find("...") != std::string::npos) widest_ellipsis = std::max(widest_ellipsis, hidden);
    Term& term = terms.emplace_back(Term{op.input(i), expand_ellipsis(parts[i], hidden)});
    if (std::ssize(term.labels) != term.value.rank())
      fail("'{}' does not suit the shape {}", parts[i], format_shape(term.value.shape()));
    take_diagonals(term);
  }
  const std::string wanted =
      expand_ellipsis(arrow == std::string::npos ? implicit_result(left) : equation.substr(arrow + 2), widest_ellipsis);
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string still_wanted = wanted;
    for (size_t later = i + 1; later < terms.size(); ++later) still_wanted += terms[later].labels;
    result = contract(result, terms[i], still_wanted);
  }
  sum_unwanted(result, wanted);
  return relabel(result.arranged(wanted), op.input(0).dtype());
}

constexpr std::string_view kPlacement = "on crossbars where one side is a constant, else on the vector unit";

constexpr auto kProductOperators = std::to_array<Operator>({
    {"MatMul", 2, [](Op& op) -> Results { return relabel(matmul(op.input(0), op.input(1)), op.input(0).dtype()); },
     kPlacement},
    {"Gemm", 3, gemm, kPlacement},
    {"Einsum", kAnyNumber, einsum, kPlacement},
});

}  // namespace

Value ops::matmul(const Value& a, const Value& b) {
  if (a.rank() > 0 && b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1 && b.rank() > 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  const bool fits = a.rank() > 1 && b.rank() > 1 && a.dim(-1) == b.dim(-2);
  const std::optional<Shape> batch = fits ? broadcast_shapes(batch_of(a), batch_of(b)) : std::nullopt;
  if (!batch) fail("{} cannot be multiplied by {}", format_shape(a.shape()), format_shape(b.shape()));
  if (a.size() == 0 || b.size() == 0) return broadcast(0.0, with_matrix(*batch, a.dim(-2), b.dim(-1)));
  if (a.is_constant() && !b.is_constant()) return swap_last_axes(matmul(swap_last_axes(b), swap_last_axes(a)));
  const Value rows = reshape(a, with_rank(a.shape(), b.rank()));
  if (b.is_constant() && element_count(batch_of(b)) == 1) return dense(rows, reshape(b, {b.dim(-2), b.dim(-1)}));
  return multiply_stacks(rows, reshape(b, with_rank(b.shape(), a.rank())), *batch);
}

OperatorFamily product_operators() { return {"Matrix products", kProductOperators}; }

}  // namespace pimcc
