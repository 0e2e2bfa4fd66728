#include "tools/studies/check/rounding.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "ir/base/limits.h"
#include "ir/graph/evaluate.h"

namespace pimcc {
namespace {

/// The most that a trial moves a result, as a share of its terms' sizes: two of float32's steps.
constexpr double kRoundingError = 0x1p-22;
constexpr int kTrials = 12;
/// How far beyond the trials' largest change a difference may lie, since a few trials miss the extremes.
constexpr double kElementMargin = 4;
constexpr double kOutputMargin = 2;
/// Without steps, no later trial will be this much further out than the first.
constexpr double kHopeless = 1000;

bool is_whole(float value) { return value == std::floor(value); }

bool is_sum(Prim prim) {
  return is_product(prim) || prim == Prim::SumPool || prim == Prim::ReduceSum || prim == Prim::ReduceMean;
}

/// Whether it only moves or picks values.
bool is_exact(Prim prim) {
  using enum Prim;
  constexpr std::array kPicking = {MaxPool, ReduceMax, Relu, Round, Max, Min, Less, Select};
  return is_movement(prim) || std::ranges::count(kPicking, prim) > 0;
}

/// Whether the least change can make a value jump, as when a quantised code falls the other way.
bool has_steps(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.prim == Prim::Round || node.prim == Prim::Quantize; });
}

/// Evaluates a graph, with a seeded error in each result that another order of operations could round differently.
class Trial {
 public:
  explicit Trial(uint64_t seed) : random_(seed) {}

  Tensor operator()(const Node& node, std::span<const Tensor* const> operands) {
    if (node.prim == Prim::Quantize) {  // its division rounds
      Tensor moved = *operands[0];
      disturb(moved, *operands[0], true);
      return evaluate_node(node, std::array<const Tensor*, 3>{&moved, operands[1], operands[2]});
    }
    Tensor result = evaluate_node(node, operands);
    if (!is_float(result.dtype) || is_exact(node.prim)) return result;
    if (is_sum(node.prim)) {
      const auto all_whole = [](const Tensor* terms) { return std::ranges::all_of(terms->floats, is_whole); };
      disturb(result, sum_of_sizes(node, operands), std::ranges::all_of(operands, all_whole));
    } else {
      disturb(result, result, true);
    }
    return result;
  }

 private:
  /// A sum's error follows the sizes of its terms, however much of them cancels.
  static Tensor sum_of_sizes(const Node& node, std::span<const Tensor* const> operands) {
    std::vector<Tensor> sizes;
    std::vector<const Tensor*> pointers;
    sizes.reserve(operands.size());
    for (const Tensor* operand : operands) {
      pointers.push_back(&sizes.emplace_back(convert(*operand, DType::F32)));
      for (float& element : sizes.back().floats) element = std::abs(element);
    }
    return evaluate_node(node, pointers);
  }

  /// Whole numbers are mostly counts, indices or codes, which every computation gets exactly.
  void disturb(Tensor& tensor, const Tensor& sizes, bool spares_whole) {
    for (size_t i = 0; i < tensor.floats.size(); ++i) {
      float& value = tensor.floats[i];
      const double size = std::abs(sizes.floats[i]);
      const double share = static_cast<double>(random_()) * 0x1p-63 - 1;
      const bool is_spared = spares_whole && is_whole(value) && size <= limits::kExactInteger;
      if (!is_spared && std::isfinite(size)) value = static_cast<float>(value + share * kRoundingError * size);
    }
  }

  std::mt19937_64 random_;
};

/// Of the differences between two tensors that are beyond the tolerance.
struct Scatter {
  double count = 0;
  double largest = 0;
  double total = 0;
};

/// The share by which `a` is larger or smaller than `b` throughout. Rounding errs both ways, and a fault seldom does.
double gain_error(const Tensor& a, const Tensor& b) {
  double along = 0;
  double squares = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double difference = a.at(i) - b.at(i);
    if (!std::isfinite(difference)) continue;
    along += difference * b.at(i);
    squares += b.at(i) * b.at(i);
  }
  return squares > 0 ? std::abs(along) / squares : 0;
}

/// What the trials have shown of one output that differs.
class Evidence {
 public:
  Evidence(const Tensor& got, const Tensor& expected, Tolerance tolerance)
      : got_(got), expected_(expected), tolerance_(tolerance), seen_(scatter(got, expected)), moved_(got.size()) {}

  const Tensor& expected() const { return expected_; }

  void add_trial(const Tensor& trial, const Tensor& plain) {
    for (int64_t i = 0; i < plain.size(); ++i) {
      const double change = std::abs(trial.at(i) - plain.at(i));
      if (std::isfinite(change)) moved_[i] = std::max(moved_[i], change);
    }
    const Scatter found = scatter(trial, plain);
    if (!std::isfinite(found.largest)) return;
    tried_gain_ = std::max(tried_gain_, gain_error(trial, plain));
    tried_ = {std::max(tried_.count, found.count), std::max(tried_.largest, found.largest),
              std::max(tried_.total, found.total)};
  }

  bool covers_each_element() const {
    for (int64_t i = 0; i < got_.size(); ++i) {
      if (excess(got_.at(i), expected_.at(i)) > kElementMargin * moved_[i]) return false;
    }
    return true;
  }

  /// Codes fall the other way at other places in each trial, so only the differences' number and sizes compare.
  bool covers_the_whole() const {
    return seen_.count <= kOutputMargin * tried_.count && seen_.largest <= kOutputMargin * tried_.largest &&
           seen_.total <= kOutputMargin * tried_.total;
  }

  bool covers_the_gain() const { return gain_error(got_, expected_) <= tolerance_.rtol + kElementMargin * tried_gain_; }

  bool is_hopeless() const { return seen_.largest > kHopeless * std::ranges::max(moved_); }

 private:
  double excess(double a, double b) const {
    if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
    if (!std::isfinite(a) || !std::isfinite(b)) return INFINITY;
    return std::abs(a - b) - tolerance_.atol - tolerance_.rtol * std::abs(b);
  }

  Scatter scatter(const Tensor& a, const Tensor& b) const {
    Scatter found;
    for (int64_t i = 0; i < a.size(); ++i) {
      const double beyond = excess(a.at(i), b.at(i));
      if (beyond > 0) found = {found.count + 1, std::max(found.largest, beyond), found.total + beyond};
    }
    return found;
  }

  const Tensor& got_;
  const Tensor& expected_;
  Tolerance tolerance_;
  Scatter seen_;
  Scatter tried_;
  double tried_gain_ = 0;
  std::vector<double> moved_;
};

/// An inexact formula on integers, such as an interpolation, ends by cutting off the fraction. The importer takes a
/// result that is all but whole for that whole number; other tools cut it to the one nearer to zero if it falls short.
bool cuts_approximation(const Graph& graph, const Node& node) {
  if (node.prim != Prim::Reshape || is_float(node.type.dtype)) return false;
  const Node& choice = graph[node.operands[0]];
  return choice.prim == Prim::Select && is_float(choice.type.dtype) && graph[choice.operands[0]].prim == Prim::Less &&
         graph[choice.operands[1]].prim == Prim::Round;
}

/// The outputs if such whole results fall short: all of them with the seed 0, and else half of them.
std::vector<Tensor> evaluate_falling_short(const Graph& graph, const std::vector<Tensor>& inputs, uint64_t seed) {
  std::set<const Node*> choices;
  for (const Node& node : graph.nodes) {
    if (cuts_approximation(graph, node)) choices.insert(&graph[node.operands[0]]);
  }
  std::mt19937_64 random(seed);
  return evaluate_with(graph, inputs, [&](const Node& node, std::span<const Tensor* const> operands) {
    Tensor result = evaluate_node(node, operands);
    if (!choices.contains(&node) || operands[0]->size() != result.size()) return result;
    for (int64_t i = 0; i < result.size(); ++i) {
      const bool falls_short = operands[0]->at(i) != 0 && (seed == 0 || random() % 2 == 0);
      if (falls_short) result.floats[i] -= std::copysign(1.0F, result.floats[i]);
    }
    return result;
  });
}

/// Whether each element of `expected` is within the values that it has in the outcomes.
bool lies_among(const Tensor& expected, const std::vector<const Tensor*>& outcomes, Tolerance tolerance) {
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double value = expected.at(i);
    const double slack = tolerance.atol + tolerance.rtol * std::abs(value);
    const auto is_below = [&](const Tensor* outcome) { return outcome->at(i) <= value + slack; };
    const auto is_above = [&](const Tensor* outcome) { return outcome->at(i) >= value - slack; };
    if (std::ranges::none_of(outcomes, is_below) || std::ranges::none_of(outcomes, is_above)) return false;
  }
  return true;
}

}  // namespace

std::vector<bool> explained_by_rounding(const Graph& graph, const std::vector<Tensor>& inputs,
                                        const std::vector<Tensor>& got,
                                        const std::vector<std::optional<Tensor>>& expected, Tolerance tolerance) {
  std::vector<bool> explained(got.size());
  std::map<size_t, Evidence> open;
  for (size_t i = 0; i < std::min(got.size(), expected.size()); ++i) {
    const std::optional<Tensor>& wanted = expected[i];
    if (!wanted) continue;
    const Comparison comparison = compare_tensors("", got[i], *wanted, tolerance);
    if (!comparison.match && std::isfinite(comparison.max_abs_error)) open.try_emplace(i, got[i], *wanted, tolerance);
  }
  if (open.empty()) return explained;

  const bool steps = has_steps(graph);
  const std::vector<Tensor> plain = evaluate(graph, inputs);
  for (int seed = 0; seed < kTrials && !open.empty(); ++seed) {
    const std::vector<Tensor> trial = evaluate_with(graph, inputs, Trial(seed));
    for (auto& [i, evidence] : open) {
      evidence.add_trial(trial[i], plain[i]);
      const bool covers_size = evidence.covers_each_element() || (steps && evidence.covers_the_whole());
      explained[i] = covers_size && (!steps || evidence.covers_the_gain());
    }
    std::erase_if(open,
                  [&](const auto& entry) { return explained[entry.first] || (!steps && entry.second.is_hopeless()); });
  }
  const auto cuts = [&](const Node& node) { return cuts_approximation(graph, node); };
  if (open.empty() || std::ranges::none_of(graph.nodes, cuts)) return explained;

  std::vector<std::vector<Tensor>> trials;
  trials.reserve(kTrials);
  for (int seed = 0; seed < kTrials; ++seed) trials.push_back(evaluate_falling_short(graph, inputs, seed));
  for (const auto& [i, evidence] : open) {
    std::vector<const Tensor*> outcomes{&plain[i]};
    for (const std::vector<Tensor>& trial : trials) outcomes.push_back(&trial[i]);
    // The program never falls short, so this excuses only the expected side.
    explained[i] =
        compare_tensors("", got[i], plain[i], tolerance).match && lies_among(evidence.expected(), outcomes, tolerance);
  }
  return explained;
}

}  // namespace pimcc
