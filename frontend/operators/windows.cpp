// Convolutions and pools of any rank, on the two-dimensional channels-last primitives.
#include <algorithm>

#include "frontend/onnx/weight_notes.h"
#include "frontend/operators/composites.h"
#include "frontend/operators/unpooling.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

using namespace ops;

Value window_2d(Prim prim, const Value& x, const Value& weights, const Sweep& rows, const Sweep& columns,
                int64_t groups) {
  const Window window{{rows.kernel, columns.kernel},
                      {rows.stride, columns.stride},
                      {rows.dilation, columns.dilation},
                      {rows.before, columns.before},
                      groups};
  return windowed(prim, x, weights, window, {rows.out, columns.out});
}

/// [N, first, others...] as [N * first, others...]
Value merge_into_batch(const Value& x) {
  Shape shape(x.shape().begin() + 1, x.shape().end());
  shape[0] *= x.dim(0);
  return reshape(x, shape);
}

/// For a kernel that is computed at run time, which crossbars cannot hold. The shapes are those of the function below.
Value convolve_on_vector_unit(const Value& x, const Value& weights, std::span<const Sweep> sweeps, int64_t groups) {
  const int64_t depth = weights.dim(-2), filters = weights.dim(-1);
  if (groups < 1 || groups > x.dim(-1) || depth * groups != x.dim(-1) || filters % groups != 0)
    fail("{} filters of {} channels in {} groups do not suit {} channels", filters, depth, groups, x.dim(-1));
  std::vector<Value> seen = seen_by_taps(x, sweeps, 0);
  const int64_t taps = std::ssize(seen);
  // A dot product for each channel would gather its window element by element.
  if (depth == 1 && filters == groups) {
    Value sum = 0.0;
    for (int64_t tap = 0; tap < taps; ++tap)
      sum = sum + seen[tap] * slice(reshape(weights, {taps, filters}), 0, tap, 1);
    return sum;
  }
  const int64_t pixels = extent_of(seen[0].shape(), 0, x.rank() - 1);
  for (Value& tap : seen) tap = reshape(tap, {pixels, groups, depth});
  const Value windows = move_axis(concat(seen, 2), 1, 0);
  const Value matrices = move_axis(reshape(weights, {taps * depth, groups, filters / groups}), 1, 0);
  return reshape(move_axis(matmul(windows, matrices), 0, 1), swept_shape(x.dim(0), sweeps, filters));
}

/// x is [N, spatial..., C], and the weights are [kernel..., C / groups, M].
Value convolve_channels_last(const Value& x, const Value& weights, std::span<const Sweep> sweeps, int64_t groups) {
  if (!weights.is_constant()) return convolve_on_vector_unit(x, weights, sweeps, groups);
  const Sweep& first = sweeps[0];
  if (sweeps.size() == 2) return window_2d(Prim::Conv, x, weights, first, sweeps[1], groups);
  if (sweeps.size() == 1)
    return squeeze(window_2d(Prim::Conv, unsqueeze(x, 2), unsqueeze(weights, 1), first, {}, groups), 2);
  // One convolution of lower rank for each plane of the kernel.
  Shape before(x.rank(), 0), after(x.rank(), 0);
  before[1] = first.before;
  after[1] = std::max<int64_t>((first.out - 1) * first.stride + first.reach() - first.before - x.dim(1), 0);
  const Value padded = pad(x, before, after, 0);
  Value sum = 0.0;
  for (int64_t tap = 0; tap < first.kernel; ++tap) {
    const Value planes = merge_into_batch(slice(padded, 1, tap * first.dilation, first.out, first.stride));
    sum = sum + convolve_channels_last(planes, squeeze(slice(weights, 0, tap, 1), 0), sweeps.subspan(1), groups);
  }
  return reshape(sum, swept_shape(x.dim(0), sweeps, weights.dim(-1)));
}

Value pool_channels_last(Prim prim, const Value& x, std::span<const Sweep> sweeps) {
  if (sweeps.size() == 2) return window_2d(prim, x, {}, sweeps[0], sweeps[1], 1);
  // A box is separable: pool the other axes, then the first.
  const Value rest = sweeps.size() == 1 ? x : pool_channels_last(prim, merge_into_batch(x), sweeps.subspan(1));
  const int64_t width = sweeps.size() == 1 ? 1 : extent_of(rest.shape(), 1, rest.rank() - 1);
  const Value rows = reshape(rest, {x.dim(0), x.dim(1), width, x.dim(-1)});
  return reshape(window_2d(prim, rows, {}, sweeps[0], {.out = width}, 1), swept_shape(x.dim(0), sweeps, x.dim(-1)));
}

/// A model that was exported without its weights has them as inputs, and they belong on crossbars.
void check_computed_kernel(const Op& op, const Value& weights) {
  const Graph& graph = weights.builder()->graph();
  const ValueId source = first_source(graph, weights.id());
  const auto input = std::ranges::find(graph.inputs, source, &Port::value);
  std::string remedy;
  if (input != graph.inputs.end() && element_count(graph.shape(source)) == weights.size()) {
    if (!op.model_has_weights) require_constant(weights, "weights");
    remedy = fmt::format("; if the input holds weights, give {}", option_ref("weights", name_as_value(input->name)));
  }
  op.note("a kernel that is not constant runs on the vector unit, and uses no crossbar" + remedy);
}

Shape read_kernel(Op& op, const Value& x, const Value& weights) {
  if (!weights.is_constant()) check_computed_kernel(op, weights);
  if (weights.rank() != x.rank() || x.rank() < 3) {
    fail("weights of {} do not suit an input of {}", format_shape(weights.shape()), format_shape(x.shape()));
  }
  Shape kernel(weights.shape().begin() + 2, weights.shape().end());
  if (op.integers("kernel_shape", kernel) != kernel)
    fail("'kernel_shape' differs from the weights' {}", format_shape(kernel));
  return kernel;
}

Value add_bias(const Op& op, const Value& y) {
  if (!op.has(2)) return y;
  if (op.input(2).size() != y.dim(1)) fail("it has {} biases for {} channels", op.input(2).size(), y.dim(1));
  return y + along_axis(op.input(2), 1, y.rank());
}

Sweeps read_transposed_sweeps(Op& op, const Value& x, const Shape& kernel) {
  Sweeps sweeps = read_sweeps(op, x.shape(), kernel);
  const std::string auto_pad = read_auto_pad(op);
  const Shape extra = read_list(op, "output_padding", sweeps.size(), 0);
  Shape wanted = op.integers("output_shape");
  if (wanted.size() == sweeps.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) checked_list(wanted, "output_shape", sweeps.size(), 1);
  for (size_t i = 0; i < sweeps.size(); ++i) {
    Sweep& sweep = sweeps[i];
    const int64_t in = x.shape()[2 + i];
    const int64_t full = (in - 1) * sweep.stride + sweep.reach() + extra[i];
    if (auto_pad == "VALID") sweep.before = sweep.after = 0;
    sweep.out = full - sweep.before - sweep.after;
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      sweep.out = wanted.empty() ? in * sweep.stride : wanted[i];
      share_padding(sweep, full - sweep.out, auto_pad == "SAME_UPPER");
    }
    if (sweep.out < 1) fail("its padding leaves no output");
    element_count(Shape{sweep.out, sweep.reach(), sweep.stride});
  }
  return sweeps;
}

/// Output o = q * stride + phase sees only the taps of its phase, so all phases together are one ordinary
/// convolution over q. This is that convolution's sweep; its padding may be negative.
Sweep phase_sweep(const Sweep& sweep) {
  if (sweep.stride == 1) return {sweep.kernel, 1, sweep.dilation, sweep.reach() - 1 - sweep.before, 0, sweep.out};
  const int64_t taps = ceil_div(sweep.reach(), sweep.stride);
  const int64_t first = sweep.before / sweep.stride;
  return {taps, 1, 1, taps - 1 - first, 0, ceil_div(sweep.before + sweep.out, sweep.stride) - first};
}

/// Splits one axis of the kernel into [taps, phases], with zeros where a phase has no tap.
Value split_into_phases(const Value& weights, int64_t axis, const Sweep& sweep) {
  const Sweep phases = phase_sweep(sweep);
  std::vector<int64_t> picks;
  for (int64_t tap = phases.kernel - 1; tap >= 0; --tap) {
    for (int64_t phase = 0; phase < sweep.stride; ++phase) {
      const int64_t offset = tap * phases.dilation * sweep.stride + phase;
      picks.push_back(offset % sweep.dilation == 0 ? std::min(offset / sweep.dilation, sweep.kernel) : sweep.kernel);
    }
  }
  Shape after(weights.rank(), 0), shape = weights.shape();
  after[axis] = 1;
  shape[axis] = sweep.stride;
  shape.insert(shape.begin() + axis, phases.kernel);
  return reshape(take(pad(weights, Shape(weights.rank(), 0), after, 0), axis, picks), shape);
}

/// From [C, M / groups, kernel...] to [taps..., C / groups, (groups, phases..., M / groups)].
Value phase_weights(Value weights, const Sweeps& sweeps, int64_t groups) {
  const int64_t rank = std::ssize(sweeps);
  Shape grouped = weights.shape();
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  weights = reshape(weights, grouped);
  Axes order;
  for (int64_t i = 0; i < rank; ++i) {
    weights = split_into_phases(weights, 3 + 2 * i, sweeps[i]);
    order.push_back(3 + 2 * i);
  }
  order.insert(order.end(), {1, 0});
  for (int64_t i = 0; i < rank; ++i) order.push_back(4 + 2 * i);
  order.push_back(2);
  weights = transpose(weights, order);
  Shape shape(weights.shape().begin(), weights.shape().begin() + rank + 1);
  shape.push_back(extent_of(weights.shape(), rank + 1, weights.rank()));
  return reshape(weights, shape);
}

/// From [N, q..., (groups, phases..., filters)] to [N, output..., groups * filters].
Value interleave_phases(const Value& y, const Sweeps& sweeps, int64_t groups, int64_t filters) {
  const int64_t rank = std::ssize(sweeps);
  Shape split(y.shape().begin(), y.shape().end() - 1), merged{y.dim(0)};
  Axes order{0};
  Strided crop{Shape(rank + 2, 0), Shape(rank + 2, 1)};
  split.push_back(groups);
  for (int64_t i = 0; i < rank; ++i) {
    split.push_back(sweeps[i].stride);
    order.insert(order.end(), {1 + i, rank + 2 + i});
    merged.push_back(y.dim(1 + i) * sweeps[i].stride);
    crop.starts[1 + i] = sweeps[i].before % sweeps[i].stride;
  }
  split.push_back(filters);
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  merged.push_back(groups * filters);
  return slice(reshape(transpose(reshape(y, split), order), merged), crop,
               swept_shape(y.dim(0), sweeps, merged.back()));
}

Results conv_transpose(Op& op) {
  const Value& weights = op.input(1);
  const Sweeps sweeps = read_transposed_sweeps(op, op.input(0), read_kernel(op, op.input(0), weights));
  const int64_t groups = op.integer("group", 1);
  Value x = move_axis(op.input(0), 1, -1);
  if (groups < 1 || weights.dim(0) != x.dim(-1) || x.dim(-1) % groups != 0) {
    fail("weights of {} in {} groups do not suit {} channels", format_shape(weights.shape()), groups, x.dim(-1));
  }
  Sweeps phases;
  for (const Sweep& sweep : sweeps) {
    Sweep& phase = phases.emplace_back(phase_sweep(sweep));
    const int64_t axis = std::ssize(phases);
    const int64_t unread = std::clamp<int64_t>(-phase.before, 0, x.dim(axis));
    x = slice(x, axis, unread, x.dim(axis) - unread);
    phase.before = std::max<int64_t>(phase.before, 0);
  }
  const Value y = convolve_channels_last(x, phase_weights(weights, sweeps, groups), phases, groups);
  return add_bias(op, move_axis(interleave_phases(y, sweeps, groups, weights.dim(1)), -1, 1));
}

Sweeps read_pool(Op& op) {
  return read_forward_sweeps(op, op.input(0).shape(), op.required<Shape>("kernel_shape"), op.flag("ceil_mode"));
}

Value pool(Prim prim, const Value& x, const Sweeps& sweeps) {
  const auto is_identity = [](const Sweep& sweep) {
    return sweep.kernel == 1 && sweep.stride == 1 && sweep.before + sweep.after == 0;
  };
  if (std::all_of(sweeps.begin(), sweeps.end(), is_identity)) return x;
  return move_axis(pool_channels_last(prim, move_axis(x, 1, -1), sweeps), -1, 1);
}

Results max_pool(Op& op) {
  const Value& x = op.input(0);
  const Sweeps sweeps = read_pool(op);
  const bool is_column_major = op.flag("storage_order");
  Results results = pool(Prim::MaxPool, x, sweeps);
  if (x.size() > limits::kExactInteger) {
    results.why_missing = fmt::format("the indices reach {} elements, but are exact only up to 2^24", x.size());
  } else if (op.output_count > 1) {
    results.push_back(positions_of_maxima(x, results[0], sweeps, is_column_major));
  }
  return results;
}

/// By output position: how many of the window's taps lie in [begin, end). One number if all agree.
Value count_taps(const Sweep& sweep, int64_t begin, int64_t end) {
  std::vector<int64_t> counts;
  for (int64_t out = 0; out < sweep.out; ++out) {
    const int64_t start = out * sweep.stride - sweep.before;
    const int64_t first = std::max<int64_t>(ceil_div(begin - start, sweep.dilation), 0);
    counts.push_back(std::max<int64_t>(std::min(ceil_div(end - start, sweep.dilation), sweep.kernel) - first, 1));
  }
  if (std::count(counts.begin(), counts.end(), counts[0]) == sweep.out) counts.resize(1);
  return integers(counts);
}

Results average_pool(Op& op) {
  const Value& x = op.input(0);
  const Sweeps sweeps = read_pool(op);
  const bool counts_pads = op.flag("count_include_pad");
  const Value sums = pool(Prim::SumPool, x, sweeps);
  Value taps = 1.0;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const Sweep& sweep = sweeps[axis - 2];
    const Value counts =
        counts_pads ? count_taps(sweep, -sweep.before, x.dim(axis) + sweep.after) : count_taps(sweep, 0, x.dim(axis));
    taps = taps * along_axis(counts, axis, x.rank());
  }
  return sums / taps;
}

Value global_pool(Prim prim, const Value& x) { return reduce_over(prim, x, integer_range(2, x.rank())); }

Results lp_pool(Op& op) {
  const auto p = static_cast<double>(op.integer("p", 2));
  return power(pool(Prim::SumPool, power(abs(op.input(0)), p), read_pool(op)), 1 / p);
}

Results global_lp_pool(Op& op) {
  const auto p = static_cast<double>(op.integer("p", 2));
  return power(global_pool(Prim::ReduceSum, power(abs(op.input(0)), p)), 1 / p);
}

constexpr std::string_view kWeights = "1, 2 or 3 dimensions; a kernel that the model computes runs on the vector unit";

constexpr auto kWindowOperators = std::to_array<Operator>({
    {"Conv", 3, [](Op& op) -> Results { return add_bias(op, convolve(op, op.input(0), op.input(1))); }, kWeights},
    {"ConvTranspose", 3, conv_transpose, kWeights},
    {"MaxUnpool", 3, max_unpool, "a `MaxPool`'s indices must lie in their windows; others cost as in `ScatterND`"},
    {"Col2Im", 3, columns_to_image, "the shapes must be known"},
    {"MaxPool", 1, max_pool},
    {"AveragePool", 1, average_pool},
    {"LpPool", 1, lp_pool},
    {"GlobalMaxPool", 1, [](Op& op) -> Results { return global_pool(Prim::ReduceMax, op.input(0)); }},
    {"GlobalAveragePool", 1, [](Op& op) -> Results { return global_pool(Prim::ReduceMean, op.input(0)); }},
    {"GlobalLpPool", 1, global_lp_pool},
});

}  // namespace

Value ops::average_over_whole_kernel(Op& op, const Value& x) {
  const Shape kernel = op.required<Shape>("kernel_shape");
  const Sweeps sweeps = read_forward_sweeps(op, x.shape(), kernel, op.flag("ceil_mode"));
  return pool(Prim::SumPool, x, sweeps) / whole(element_count(kernel));
}

Value ops::convolve(Op& op, const Value& x, const Value& weights) {
  const Sweeps sweeps = read_forward_sweeps(op, x.shape(), read_kernel(op, x, weights), false);
  Axes kernel_first = integer_range(2, x.rank());
  kernel_first.insert(kernel_first.end(), {1, 0});
  return move_axis(
      convolve_channels_last(move_axis(x, 1, -1), transpose(weights, kernel_first), sweeps, op.integer("group", 1)), -1,
      1);
}

OperatorFamily window_operators() { return {"Convolutions and pools", kWindowOperators}; }

}  // namespace pimcc
