#include "tests/random/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/ops.h"
#include "tests/random/dice.h"
#include "tools/studies/check/checking.h"

namespace pimcc::testing {
namespace {

constexpr int64_t kMostElements = 6000;
constexpr double kLargestMagnitude = 4;

bool keeps_exactness(Prim prim) {
  return prim == Prim::MaxPool || prim == Prim::ReduceMax || is_quantization(prim) || is_movement(prim) ||
         (is_elementwise(prim) && !prim_info(prim).real_result);
}

/// Evaluates the graph as it grows, to keep its values in range.
class Generator {
 public:
  explicit Generator(uint64_t seed) : dice_(seed) {}

  SampledGraph generate() {
    builder_.begin_layer("input");
    const int64_t side = dice_.one_in(10) ? 33 : 13, height = dice_.between(1, side);
    const Shape image{dice_.pick({1, 1, 1, 1, 1, 1, 2, 3}), height, dice_.between(1, std::min(side, 200 / height)),
                      channels()};
    pool_.push_back(input(dice_.one_in(3) ? random_shape() : image));
    for (int64_t steps = dice_.between(1, 10); steps > 0; --steps) {
      builder_.begin_layer("step");
      const Value result = step(dice_.one_in(4) ? any() : pool_.back());
      if (!result.is_constant() && result.size() <= kMostElements) pool_.push_back(in_range(result));
    }
    builder_.output("result", pool_.back());
    for (int64_t i = 0; dice_.one_in(3); ++i)
      builder_.output(fmt::format("extra{}", i), dice_.one_in(10) ? constant({3}) : any());
    return {builder_.finish(), std::move(inputs_)};
  }

 private:
  Value step(const Value& x) {
    using Recipe = Value (Generator::*)(const Value&);
    const Recipe recipe = dice_.pick<Recipe>(
        {&Generator::conv,     &Generator::conv,    &Generator::conv,      &Generator::conv,      &Generator::dense,
         &Generator::dense,    &Generator::dot,     &Generator::pool,      &Generator::pool,      &Generator::reduce,
         &Generator::unary,    &Generator::unary,   &Generator::binary,    &Generator::binary,    &Generator::binary,
         &Generator::stepwise, &Generator::reshape, &Generator::transpose, &Generator::transpose, &Generator::slice,
         &Generator::concat,   &Generator::pad,     &Generator::broadcast, &Generator::take,      &Generator::gather,
         &Generator::attend,   &Generator::experts});
    return (this->*recipe)(x.rank() == 0 ? ops::reshape(x, {1}) : x);
  }

  int64_t channels() { return dice_.one_in(6) ? dice_.between(13, 35) : dice_.between(1, 12); }
  int64_t axis_of(const Value& x) { return dice_.index(x.rank()); }
  Value any() { return pool_[dice_.index(pool_.size())]; }

  Shape random_shape() {
    Shape shape(dice_.between(0, 5));
    for (int64_t& extent : shape) extent = dice_.between(1, shape.size() > 3 ? 4 : shape.size() > 1 ? 11 : 300);
    return shape;
  }

  Value constant(const Shape& shape, double scale = 1) {
    return Value(random_tensor({DType::F32, shape}, dice_.seed())) * scale;
  }

  Value input(const Shape& shape) { return input(random_tensor({DType::F32, shape}, dice_.seed())); }

  Value input(Tensor sample) {
    inputs_.push_back(std::move(sample));
    return builder_.input(fmt::format("x{}", inputs_.size() - 1), {inputs_.back().dtype, inputs_.back().shape});
  }

  void catch_up() {
    const Graph& graph = builder_.graph();
    while (std::ssize(samples_) < graph.size()) {
      const Node& node = graph.nodes[samples_.size()];
      bool is_exact = node.operands.empty() || keeps_exactness(node.prim);
      std::vector<const Tensor*> operands;
      for (const ValueId operand : node.operands) {
        operands.push_back(&samples_[operand]);
        is_exact = is_exact && exact_[operand];
      }
      samples_.push_back(node.prim == Prim::Input ? inputs_[inputs_seen_++]
                         : node.data              ? *node.data
                                                  : evaluate_node(node, operands));
      exact_.push_back(is_exact);
    }
  }

  Value in_range(const Value& x) {
    catch_up();
    const Tensor& sample = samples_[x.id()];
    double largest = 0;
    for (int64_t i = 0; i < sample.size(); ++i) largest = std::max(largest, std::abs(sample.at(i)));
    return largest > kLargestMagnitude ? x * (1 / largest) : x;
  }

  /// Whether every correct program computes the same bits, so that a rounding cannot fall either way.
  bool is_exact(const Value& x) {
    catch_up();
    return x.is_constant() || exact_[x.id()];
  }

  /// The same elements under that many axes.
  Value with_axes(const Value& x, int64_t rank) {
    if (x.rank() == rank) return x;
    Shape shape(rank, 1);
    for (int64_t rest = x.size(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[dice_.index(rank)] *= factor;
    }
    return ops::reshape(x, shape);
  }

  /// An operand that broadcasts with x: an earlier value where one fits, so that branches rejoin.
  Value partner(const Value& x) {
    for (const Value& other : dice_.shuffled(pool_)) {
      const bool is_new = other.id() != x.id() || dice_.one_in(5);
      if (is_new && broadcast_shapes(x.shape(), other.shape()) == x.shape() && !dice_.one_in(3)) return other;
    }
    Shape shape(x.shape().begin() + dice_.between(0, x.rank()), x.shape().end());
    for (int64_t& extent : shape) extent = dice_.one_in(3) ? 1 : extent;
    return dice_.one_in(3) ? input(shape) : constant(shape);
  }

  /// Earlier weights, if some have all but the last extent, or new ones.
  Value weights(Shape shape, int64_t multiple) {
    for (const Value& earlier : weights_) {
      const bool fits =
          earlier.rank() == std::ssize(shape) && std::equal(shape.begin(), shape.end() - 1, earlier.shape().begin());
      if (fits && earlier.dim(-1) % multiple == 0 && !dice_.one_in(4)) return earlier;
    }
    const int64_t depth = element_count(shape) / shape.back();
    return weights_.emplace_back(constant(shape, 1.5 / std::sqrt(static_cast<double>(depth))));
  }

  Value with_tail(Value y) {
    if (dice_.one_in(2)) y = y + constant({y.dim(-1)});
    if (dice_.one_in(5)) y = y * constant({y.dim(-1)}) - constant({});
    return dice_.one_in(2) ? ops::relu(y) : y;
  }

  /// A pool's windows all touch the image.
  std::array<int64_t, 2> choose_window(const Value& x, Window& window, bool is_pool) {
    std::array<int64_t, 2> size{};
    const bool keeps_size = dice_.one_in(2);
    for (const int axis : {0, 1}) {
      const int64_t in = x.dim(axis + 1), kernel = dice_.pick({1, 1, 2, 3, 3, 3, 4, 5});
      const int64_t dilation = std::min<int64_t>(dice_.pick({1, 1, 1, 1, 2, 3}), is_pool ? in : 3);
      const int64_t reach = (kernel - 1) * dilation + 1, most_padding = is_pool ? reach - 1 : reach;
      const int64_t stride = keeps_size ? 1 : dice_.pick({1, 1, 2, 2, 3});
      const int64_t before = keeps_size ? reach / 2 : dice_.between(0, most_padding);
      size[axis] = keeps_size ? in
                              : std::max<int64_t>(
                                    floor_div(in + before + dice_.between(0, most_padding) - reach, stride) + 1, 1);
      window.kernel[axis] = kernel;
      window.strides[axis] = stride;
      window.dilations[axis] = dilation;
      window.pads_before[axis] = before;
    }
    return size;
  }

  Value conv(const Value& any_shape) {
    const Value x = with_axes(any_shape, 4);
    Window window;
    const std::array<int64_t, 2> size = choose_window(x, window, false);
    if (dice_.one_in(3)) window.groups = std::gcd(x.dim(3), dice_.pick<int64_t>({2, 3, x.dim(3)}));
    const int64_t depth = x.dim(3) / window.groups;
    const int64_t filters = dice_.one_in(2)      ? x.dim(3)
                            : window.groups == 1 ? channels()
                                                 : window.groups * dice_.between(1, 3);
    if (window.kernel[0] * window.kernel[1] * depth * filters > kMostElements) return any_shape;
    const Value matrix = weights({window.kernel[0], window.kernel[1], depth, filters}, window.groups);
    const Value y = with_tail(ops::windowed(Prim::Conv, x, matrix, window, size));
    return y.shape() == x.shape() && dice_.one_in(6) ? ops::windowed(Prim::Conv, y, matrix, window, size) : y;
  }

  Value dense(const Value& any_shape) {
    const Value x =
        dice_.one_in(4) ? ops::reshape(any_shape, {any_shape.dim(0), any_shape.size() / any_shape.dim(0)}) : any_shape;
    const int64_t columns = dice_.one_in(3) ? x.dim(-1) : channels();
    if (x.dim(-1) * columns > kMostElements) return any_shape;
    return with_tail(ops::dense(x, weights({x.dim(-1), columns}, 1)));
  }

  /// The router's scores are an input, so that no rounding changes its choice.
  Value experts(const Value& any_shape) {
    const Value x = ops::reshape(any_shape, {any_shape.size() / any_shape.dim(-1), any_shape.dim(-1)});
    const int64_t count = dice_.between(2, 4);
    const int64_t columns = channels();
    if (count * columns * std::max(x.dim(0), x.dim(1)) > kMostElements) return any_shape;
    const Value scores = input({x.dim(0), count});
    const Value gates = ops::select(ops::less(scores, ops::reduce(Prim::ReduceMax, scores, 1)), 0.0, scores);
    Value sum = 0.0;
    for (int64_t expert = 0; expert < count; ++expert)
      sum = sum + ops::relu(ops::dense(x, constant({x.dim(1), columns}, 0.3)) + 0.1) * ops::slice(gates, 1, expert, 1);
    return sum;
  }

  Value dot(const Value& any_shape) {
    const Value x = with_axes(any_shape, 3);
    const Shape shape{x.dim(0), dice_.between(1, 6), x.dim(2)};
    const Value other = dice_.one_in(3) && x.dim(1) < 40 ? x : dice_.one_in(4) ? constant(shape) : input(shape);
    return (dice_.one_in(2) ? ops::dot(x, other) : ops::dot(other, x)) * (1 / std::sqrt(static_cast<double>(x.dim(2))));
  }

  /// In the steps that exporters write, which the compiler joins unless the scores are few.
  Value attend(const Value& any_shape) {
    const Value queries = with_axes(any_shape, 3);
    const int64_t heads = queries.dim(0), count = dice_.between(1, 70), size = dice_.between(1, 9);
    if (std::max(queries.dim(1), queries.dim(2)) * heads * count > kMostElements) return any_shape;
    if (dice_.one_in(4)) {
      const Value joined = ops::reshape(queries * 0.25, {heads, 1, queries.dim(1), queries.dim(2)});
      const Value keys = input({heads, count, queries.dim(2)});
      return ops::attention(joined, keys, input({heads, count, size}), constant({1, 1, 1, count}), {});
    }
    Value scores =
        ops::dot(queries, input({heads, count, queries.dim(2)})) * (1 / std::sqrt(static_cast<double>(queries.dim(2))));
    if (dice_.one_in(3)) scores = ops::tanh(scores * 0.4) * 2.5;
    if (dice_.one_in(2)) scores = scores + partner(scores);
    if (dice_.one_in(3)) {
      const Value is_late = ops::less(ops::integers({dice_.index(count)}), ops::integers(integer_range(0, count)));
      scores = ops::select(is_late, -INFINITY, scores);
    }
    const Value values = dice_.one_in(4) ? constant({heads, size, count}) : input({heads, size, count});
    return ops::dot(ops::softmax(scores), values);
  }

  Value pool(const Value& any_shape) {
    const Value x = with_axes(any_shape, 4);
    Window window;
    const std::array<int64_t, 2> size = choose_window(x, window, true);
    return ops::windowed(dice_.pick({Prim::MaxPool, Prim::SumPool}), x, {}, window, size);
  }

  Value reduce(const Value& x) {
    const Prim prim = dice_.pick(
        {Prim::ReduceSum, Prim::ReduceMean, Prim::ReduceMax, Prim::ReduceProd, Prim::Softmax, Prim::Softmax});
    if (prim == Prim::Softmax) return ops::softmax(x);
    return ops::reduce(prim, prim == Prim::ReduceProd ? ops::tanh(x) : x, axis_of(x));
  }

  static Value positive(const Value& x) { return ops::max(x, x * -1.0) + 0.5; }

  Value unary(const Value& x) {
    if (dice_.one_in(2))
      return ops::elementwise(dice_.pick({Prim::Relu, Prim::Tanh, Prim::Sigmoid, Prim::Exp, Prim::Erf}), {x});
    return dice_.one_in(3) ? x * ops::sigmoid(x)
                           : ops::elementwise(dice_.pick({Prim::Log, Prim::Recip, Prim::Sqrt}), {positive(x)});
  }

  Value binary(const Value& x) {
    const Prim prim = dice_.pick({Prim::Add, Prim::Add, Prim::Sub, Prim::Mul, Prim::Div, Prim::Max, Prim::Min});
    const std::vector<Value> operands = dice_.shuffled<Value>({x, partner(x)});
    return ops::elementwise(prim, {operands[0], prim == Prim::Div ? positive(operands[1]) : operands[1]});
  }

  Value stepwise(const Value& x) {
    Value other = partner(x);
    if (!is_exact(other)) other = constant(other.shape());
    if (!is_exact(x) || dice_.one_in(4)) {
      const Value condition = ops::less(other, 0.1);
      const std::vector<Value> sides = dice_.shuffled<Value>({x, partner(x)});
      return ops::select(condition, sides[0], sides[1]);
    }
    // As an integer, since later steps may add it up.
    if (dice_.one_in(2)) return dice_.one_in(2) ? ops::round(x * 2.5) : ops::relabel(ops::less(x, other), DType::I32);
    const Value scale = positive(constant({dice_.one_in(2) ? 1 : x.dim(-1)})) * 0.01;
    const Value zero = ops::scalar(static_cast<double>(dice_.between(0, 100)), dice_.pick({DType::I8, DType::U8}));
    return ops::elementwise(Prim::Dequantize, {ops::elementwise(Prim::Quantize, {x, scale, zero}), scale, zero});
  }

  Value reshape(const Value& x) {
    if (x.rank() == 1 || dice_.one_in(2)) return with_axes(ops::reshape(x, {x.size()}), dice_.between(1, 5));
    Shape shape = x.shape();
    const int64_t axis = dice_.index(x.rank() - 1);
    shape[axis + 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    return ops::reshape(x, shape);
  }

  Value transpose(const Value& x) { return ops::transpose(x, dice_.shuffled(integer_range(0, x.rank()))); }

  Value slice(const Value& x) {
    Strided strided{Shape(x.rank(), 0), Shape(x.rank(), 1)};
    Shape shape = x.shape();
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (dice_.one_in(2)) continue;
      const int64_t stride = dice_.pick({1, 1, 1, 2, 3, -1, -2}), skipped = dice_.between(0, x.dim(axis) / 2);
      strided.starts[axis] = stride > 0 ? skipped : x.dim(axis) - 1 - skipped;
      strided.steps[axis] = stride;
      const int64_t most = ceil_div(x.dim(axis) - skipped, std::abs(stride));
      shape[axis] = dice_.between((most + 1) / 2, most);
    }
    return ops::slice(x, strided, shape);
  }

  Value concat(const Value& x) {
    const int64_t axis = dice_.one_in(2) ? x.rank() - 1 : axis_of(x);
    std::vector<Value> parts{x};
    for (int64_t more = dice_.between(1, 3); more > 0; --more) {
      const Value other = any();
      Shape shape = x.shape();
      shape[axis] = other.rank() == x.rank() ? other.dim(axis) : dice_.between(1, 4);
      if (element_count(shape) > kMostElements) continue;
      parts.push_back(other.shape() == shape ? other : dice_.one_in(2) ? constant(shape) : input(shape));
    }
    return ops::concat(dice_.shuffled(parts), axis);
  }

  Value pad(const Value& x) {
    Shape before(x.rank(), 0), after(x.rank(), 0);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (dice_.one_in(x.rank() == 4 && axis % 3 == 0 ? 5 : 2)) before[axis] = dice_.between(0, 2);
      if (dice_.one_in(x.rank() == 4 && axis % 3 == 0 ? 5 : 2)) after[axis] = dice_.between(0, 2);
    }
    return ops::pad(x, before, after, dice_.pick({0.0F, 0.0F, 1.0F, is_float(x.dtype()) ? -0.75F : 1.0F}));
  }

  Value broadcast(const Value& x) {
    Shape shape = with_rank(x.shape(), std::min<int64_t>(x.rank() + dice_.between(0, 1), 5));
    for (int64_t& extent : shape) extent = extent == 1 ? dice_.between(1, 3) : extent;
    return ops::broadcast(x, shape);
  }

  Value take(const Value& x) {
    const int64_t axis = axis_of(x);
    const bool repeats = dice_.one_in(2);
    Axes indices(repeats ? 2 * x.dim(axis) : dice_.between(1, x.dim(axis) + 2));
    for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = repeats ? i / 2 : dice_.index(x.dim(axis));
    return ops::take(x, axis, indices);
  }

  Value gather(const Value& x) {
    const Value table = dice_.one_in(3) ? constant(x.shape()) : x;
    Tensor indices = Tensor::zeros(DType::I64, Shape(dice_.between(0, x.rank() < 4 ? 2 : 1), 0));
    for (int64_t& extent : indices.shape) extent = dice_.between(1, 3);
    indices.ints.resize(element_count(indices.shape));
    for (int64_t& index : indices.ints) index = dice_.between(-x.dim(0), x.dim(0) - 1);
    const Value rows = input(std::move(indices));
    return ops::gather(table, dice_.one_in(3) ? ops::max(rows, ops::scalar(0, DType::I64)) : rows);
  }

  Dice dice_;
  Builder builder_;
  std::vector<Value> pool_, weights_;
  std::vector<Tensor> inputs_;
  size_t inputs_seen_ = 0;
  std::vector<Tensor> samples_;  // by value
  std::vector<bool> exact_;
};

}  // namespace

SampledGraph random_graph(uint64_t seed) { return Generator(seed).generate(); }

}  // namespace pimcc::testing
