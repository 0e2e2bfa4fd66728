// Programs have no branches, so control flow is resolved and unrolled here, or else both ways are computed.
#include <algorithm>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;
using Subgraph = std::shared_ptr<const OnnxGraph>;

constexpr int64_t kMostIterations = 100'000;

bool is_true(const Value& condition) {
  if (condition.size() != 1) fail("its condition must be one value");
  return require_constant(condition, "condition").tensor().at(0) != 0;
}

bool is_same(const Value& a, const Value& b) {
  if (a.is_constant() != b.is_constant() || a.type() != b.type()) return false;
  if (!a.is_constant()) return a.id() == b.id();
  return a.is_known() && b.is_known() && a.tensor().floats == b.tensor().floats && a.tensor().ints == b.tensor().ints;
}

/// Nothing if the two do not have the same form.
std::optional<std::vector<Value>> choose(Op& op, const Value& condition, const std::vector<Value>& then,
                                         const std::vector<Value>& otherwise) {
  if (then.size() != otherwise.size()) return std::nullopt;
  std::vector<Value> chosen;
  for (size_t i = 0; i < then.size(); ++i) {
    const std::vector<Value>*first = op.sequences->find(then[i]), *second = op.sequences->find(otherwise[i]);
    if (first != nullptr && second != nullptr) {
      const std::optional<std::vector<Value>> parts = choose(op, condition, *first, *second);
      if (!parts) return std::nullopt;
      chosen.push_back(op.sequences->add(*parts));
    } else if (first != nullptr || second != nullptr || then[i].shape() != otherwise[i].shape()) {
      return std::nullopt;
    } else {
      // What both agree on stays known, such as a shape.
      chosen.push_back(is_same(then[i], otherwise[i]) ? then[i] : select(condition, then[i], otherwise[i]));
    }
  }
  return chosen;
}

Results branch(Op& op) {
  const auto then = op.required<Subgraph>("then_branch"), otherwise = op.required<Subgraph>("else_branch");
  if (op.input(0).is_constant() || op.input(0).size() != 1)
    return op.call(is_true(op.input(0)) ? *then : *otherwise, {});
  const Value condition = reshape(op.input(0), {});
  const auto first = op.call_branch(*then, condition), second = op.call_branch(*otherwise, logical_not(condition));
  if (!first || !second)
    throw NotConstant("a branch cannot be imported, so the compiler must know its condition", op.input(0).id());
  const std::optional<std::vector<Value>> chosen = choose(op, condition, *first, *second);
  if (!chosen)
    throw NotConstant("its branches give different shapes, so the compiler must know its condition", op.input(0).id());
  op.note(
      "the condition of an If is known only at run time, so both branches are computed, and both count in the figures");
  return *chosen;
}

/// The values that pass from one iteration to the next, and those that each iteration adds to a list.
struct Iterations {
  std::vector<Value> carried;
  std::vector<std::vector<Value>> collected;
  int64_t count = 0;

  void record(std::span<const Value> results) {
    if (++count > kMostIterations) fail("it runs more than the limit of {} times", kMostIterations);
    if (results.size() < carried.size()) fail("its body has too few outputs");
    std::copy_n(results.begin(), carried.size(), carried.begin());
    collected.resize(results.size() - carried.size());
    for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(results[carried.size() + i]);
  }

  /// Where there is no iteration, a trial of the body gives the lists their types.
  void record_trial(std::span<const Value> results) {
    const std::vector<Value> untouched = carried;
    record(results);
    carried = untouched;
    count = 0;
  }

  Value stacked(size_t list, int64_t axis) const { return slice(stack(collected[list], axis), axis, 0, count); }
};

Results loop(Op& op) {
  const auto body = op.required<Subgraph>("body");
  const int64_t trips = op.has(0) ? op.known_integer(0, "trip count") : INT64_MAX;
  Value condition = op.input_or(1, scalar(1, DType::Bool));
  Iterations iterations;
  for (size_t i = 2; i < op.inputs.size(); ++i) iterations.carried.push_back(op.any_input(i));
  // Gives the body's results after the condition.
  const auto run_body = [&] {
    std::vector<Value> arguments{whole(iterations.count), condition};
    arguments.insert(arguments.end(), iterations.carried.begin(), iterations.carried.end());
    const std::vector<Value> results = op.call(*body, arguments);
    if (results.empty()) fail("its body gives no condition");
    condition = results[0];
    return std::vector(results.begin() + 1, results.end());
  };
  while (iterations.count < trips && (!op.has(1) || is_true(condition))) iterations.record(run_body());
  if (iterations.count == 0 && op.output_count > iterations.carried.size()) iterations.record_trial(run_body());
  Results results = iterations.carried;
  for (size_t i = 0; i < iterations.collected.size(); ++i) results.push_back(iterations.stacked(i, 0));
  return results;
}

int64_t entry_or_zero(const std::vector<int64_t>& list, size_t index) { return index < list.size() ? list[index] : 0; }

Results scan(Op& op) {
  if (op.opset < 9) fail("the form of opset 8 is not supported");
  const auto body = op.required<Subgraph>("body");
  const auto scanned = op.required<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(op.inputs))
    fail("it cannot scan {} of its {} inputs", scanned, op.inputs.size());
  const Axes in_axes = op.integers("scan_input_axes"), in_backwards = op.integers("scan_input_directions");
  const Axes out_axes = op.integers("scan_output_axes"), out_backwards = op.integers("scan_output_directions");
  const size_t first = op.inputs.size() - scanned;
  Iterations iterations;
  for (size_t i = 0; i < first; ++i) iterations.carried.push_back(op.input(i));
  const int64_t steps = op.input(first).dim(entry_or_zero(in_axes, 0));
  for (int64_t step = 0; step < steps; ++step) {
    std::vector<Value> arguments = iterations.carried;
    for (int64_t i = 0; i < scanned; ++i) {
      const int64_t axis = entry_or_zero(in_axes, i),
                    at = entry_or_zero(in_backwards, i) != 0 ? steps - 1 - step : step;
      arguments.push_back(squeeze(slice(op.input(first + i), axis, at, 1), axis));
    }
    iterations.record(op.call(*body, arguments));
  }
  if (steps == 0 && op.output_count > first) {
    std::vector<Value> arguments = iterations.carried;
    for (int64_t i = 0; i < scanned; ++i) {
      const Value& empty = op.input(first + i);
      Shape shape = empty.shape();
      shape.erase(shape.begin() + empty.axis(entry_or_zero(in_axes, i)));
      arguments.push_back(broadcast(scalar(1, empty.dtype()), shape));
    }
    iterations.record_trial(op.call(*body, arguments));
  }
  Results results = iterations.carried;
  for (size_t i = 0; i < iterations.collected.size(); ++i) {
    std::vector<Value>& list = iterations.collected[i];
    if (entry_or_zero(out_backwards, i) != 0) std::reverse(list.begin(), list.end());
    results.push_back(iterations.stacked(i, entry_or_zero(out_axes, i)));
  }
  return results;
}

constexpr auto kControlOperators = std::to_array<Operator>({
    {"If", 1, branch,
     "on a run-time condition, both branches are computed, and their results must have the same shapes"},
    {"Loop", kAnyNumber, loop, "unrolled; the trip count and the conditions must be known"},
    {"Scan", kAnyNumber, scan, "unrolled; from opset 9"},
});

}  // namespace

OperatorFamily control_operators() { return {"Control flow", kControlOperators}; }

}  // namespace pimcc
