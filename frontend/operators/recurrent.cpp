// Recurrent layers, unrolled. Every step multiplies by the same constant, so the steps share their crossbars.
#include <algorithm>
#include <cctype>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

struct CellInput {
  enum : size_t { kData, kWeights, kRecurrence, kBias, kLengths, kFirstState, kPeepholes = 7 };
};

struct Activation {
  std::string name;
  float alpha = 0, beta = 0;
};

std::vector<Activation> read_activations(Op& op, const std::vector<std::string>& defaults, int64_t directions) {
  std::vector<std::string> names = op.find<std::vector<std::string>>("activations").value_or(defaults);
  if (names.size() == defaults.size() && directions == 2) {
    for (size_t i = 0; i < defaults.size(); ++i) names.push_back(names[i]);
  }
  if (names.size() < defaults.size() * directions)
    fail("it has {} activations, but needs {}", names.size(), defaults.size() * directions);
  auto alphas = op.find<std::vector<float>>("activation_alpha").value_or(std::vector<float>{});
  auto betas = op.find<std::vector<float>>("activation_beta").value_or(std::vector<float>{});
  const auto next = [](std::vector<float>& values, float otherwise) {
    if (values.empty()) return otherwise;
    const float value = values.front();
    values.erase(values.begin());
    return value;
  };
  std::vector<Activation> activations;
  for (std::string& name : names) {
    std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
    Activation& activation = activations.emplace_back(Activation{name});
    if (name == "leakyrelu") activation.alpha = next(alphas, 0.01F);
    if (name == "elu" || name == "thresholdedrelu") activation.alpha = next(alphas, 1);
    if (name == "hardsigmoid") activation = {name, next(alphas, 0.2F), next(betas, 0.5F)};
    if (name == "affine" || name == "scaledtanh")
      activation = {name, next(alphas, 1), next(betas, name == "affine" ? 0 : 1)};
  }
  return activations;
}

/// The hidden state [batch, hidden], and for an LSTM the cell.
using State = std::vector<Value>;
/// From the step's input, already multiplied by the weights, and the state, to the next state.
using Step = std::function<State(const Value&, const State&)>;

/// One direction of a layer.
struct Cell {
  Op& op;
  int64_t direction, hidden;
  std::span<const Activation> activations;
  std::optional<float> bound;
  Value (*before_product)(const Value&);

  Value multiply(const Value& x, const Value& weights) const { return matmul(before_product(x), weights); }
  Value parameter(size_t index) const { return squeeze(slice(op.input(index), 0, direction, 1), 0); }
  Value gates(const Value& x, int64_t first, int64_t count = 1) const {
    return slice(x, -1, first * hidden, count * hidden);
  }
  Value recurrence() const { return transpose(parameter(CellInput::kRecurrence), {1, 0}); }
  /// The biases of the input come first, then those of the recurrence.
  Value bias(int64_t first, int64_t count) const {
    return op.has(CellInput::kBias) ? gates(parameter(CellInput::kBias), first, count) : Value(0.0);
  }
  Value apply(size_t index, const Value& x, bool clips = true) const {
    const Activation& activation = activations[index];
    return activate(activation.name, bound && clips ? clip(x, -*bound, *bound) : x, activation.alpha, activation.beta);
  }
};

struct Recurrence {
  Value input_bias;
  Step step;
};

Recurrence simple_cell(const Cell& cell) {
  return {cell.bias(0, 1) + cell.bias(1, 1), [cell, weights = cell.recurrence()](const Value& x, const State& state) {
            return State{cell.apply(0, cell.multiply(state[0], weights) + x)};
          }};
}

Recurrence gru_cell(const Cell& cell) {
  const bool resets_after = cell.op.flag("linear_before_reset");
  const Value all = cell.recurrence();
  const Value first = resets_after ? all : cell.gates(all, 0, 2);
  const Value last = resets_after ? Value() : cell.gates(all, 2);
  const Value bias = resets_after ? cell.bias(3, 3) : Value(0.0);
  return {resets_after ? cell.bias(0, 3) : cell.bias(0, 3) + cell.bias(3, 3), [=](const Value& x, const State& state) {
            const Value& h = state[0];
            const Value product = cell.multiply(h, first) + bias;
            const Value both = cell.apply(0, cell.gates(product, 0, 2) + cell.gates(x, 0, 2));
            const Value update = cell.gates(both, 0), reset = cell.gates(both, 1);
            const Value candidate = cell.apply(
                1, (resets_after ? reset * cell.gates(product, 2) : cell.multiply(reset * h, last)) + cell.gates(x, 2));
            return State{candidate + update * (h - candidate)};
          }};
}

Recurrence lstm_cell(const Cell& cell) {
  const bool is_coupled = cell.op.flag("input_forget");
  const Value weights = cell.recurrence();
  const Value peepholes = cell.op.has(CellInput::kPeepholes) ? cell.parameter(CellInput::kPeepholes) : Value();
  return {cell.bias(0, 4) + cell.bias(4, 4), [=](const Value& x, const State& state) {
            // The order is input, output, forget, cell.
            const Value sums = cell.multiply(state[0], weights) + x;
            const auto gate = [&](int64_t index, const Value& seen) {
              return cell.apply(
                  0, cell.gates(sums, index) + (peepholes ? seen * cell.gates(peepholes, index) : Value(0.0)));
            };
            const Value input = gate(0, state[1]);
            const Value forget = is_coupled ? 1.0 - input : gate(2, state[1]);
            const Value memory = forget * state[1] + input * cell.apply(1, cell.gates(sums, 3));
            return State{gate(1, memory) * cell.apply(2, memory, false), memory};
          }};
}

/// Returns the hidden state of every step, and leaves the last state in `state`.
Value unroll(const Cell& cell, const Recurrence& recurrence, const Value& x, bool backwards, State& state) {
  const Value inputs = cell.multiply(x, transpose(cell.parameter(CellInput::kWeights), {1, 0})) + recurrence.input_bias;
  const int64_t steps = x.dim(0);
  std::vector<Value> outputs;
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t time = backwards ? steps - 1 - i : i;
    State next = recurrence.step(squeeze(slice(inputs, 0, time, 1), 0), state);
    outputs.push_back(next[0]);
    const Value is_running = cell.op.has(CellInput::kLengths)
                                 ? less(static_cast<double>(time), unsqueeze(cell.op.input(CellInput::kLengths), 1))
                                 : Value(1.0);
    if (!is_running.is_known() ||
        reduce_over(Prim::ReduceProd, is_running, integer_range(0, is_running.rank())).tensor().at(0) == 0) {
      outputs.back() = select(is_running, next[0], 0.0);
      for (size_t part = 0; part < next.size(); ++part) next[part] = select(is_running, next[part], state[part]);
    }
    state = std::move(next);
  }
  if (backwards) std::reverse(outputs.begin(), outputs.end());
  return stack(outputs, 0);
}

Value as_it_is(const Value& x) { return x; }

Results recurrent_layer(Op& op, Recurrence (*make_cell)(const Cell&),
                        const std::vector<std::string>& default_activations, size_t state_count,
                        Value (*before_product)(const Value&) = as_it_is) {
  const bool batch_first = op.flag("layout");
  const auto swap_if_batch_first = [&](const Value& value) { return batch_first ? move_axis(value, 0, 1) : value; };
  if (op.input(CellInput::kData).rank() != 3)
    fail("its input is {}, but needs three axes", format_shape(op.input(CellInput::kData).shape()));
  const Value x = swap_if_batch_first(op.input(CellInput::kData));
  const std::string direction = op.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const int64_t hidden = op.input(CellInput::kRecurrence).dim(2);
  if (op.integer("hidden_size", hidden) != hidden) fail("'hidden_size' differs from the weights' {}", hidden);
  op.ignore("output_sequence");
  const std::vector<Activation> activations = read_activations(op, default_activations, directions);

  std::vector<std::vector<Value>> parts(1 + state_count);
  for (int64_t side = 0; side < directions; ++side) {
    const Cell cell{op,
                    side,
                    hidden,
                    std::span(activations).subspan(side * default_activations.size()),
                    op.find<float>("clip"),
                    before_product};
    State state;
    for (size_t index = CellInput::kFirstState; index < CellInput::kFirstState + state_count; ++index) {
      state.push_back(op.has(index) ? squeeze(slice(swap_if_batch_first(op.input(index)), 0, side, 1), 0)
                                    : broadcast(scalar(0, x.dtype()), {x.dim(1), hidden}));
    }
    parts[0].push_back(unroll(cell, make_cell(cell), x, side == 1 || direction == "reverse", state));
    for (size_t i = 0; i < state_count; ++i) parts[1 + i].push_back(state[i]);
  }
  Results results = batch_first ? move_axis(stack(parts[0], 1), 2, 0) : stack(parts[0], 1);
  for (size_t i = 0; i < state_count; ++i) results.push_back(swap_if_batch_first(stack(parts[1 + i], 0)));
  return results;
}

constexpr std::string_view kUnrolled = "unrolled; the steps share their crossbars";

constexpr auto kRecurrentOperators = std::to_array<Operator>({
    {"RNN", 6, [](Op& op) { return recurrent_layer(op, simple_cell, {"Tanh"}, 1); }, kUnrolled},
    {"GRU", 6,
     [](Op& op) {
       return recurrent_layer(op, gru_cell, {"Sigmoid", "Tanh"}, 1);
     },
     kUnrolled},
    {"LSTM", 8, [](Op& op) { return lstm(op, as_it_is); }, kUnrolled},
});

}  // namespace

Results ops::lstm(Op& op, Value (*before_product)(const Value&)) {
  return recurrent_layer(op, lstm_cell, {"Sigmoid", "Tanh", "Tanh"}, 2, before_product);
}

OperatorFamily recurrent_operators() { return {"Recurrent layers", kRecurrentOperators}; }

}  // namespace pimcc
