#include "frontend/operators/sweeps.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"

namespace pimcc::ops {

std::vector<int64_t> checked_list(std::vector<int64_t> values, std::string_view name, size_t count, int64_t least) {
  if (values.size() != count) fail("'{}' has {} entries, but needs {}", name, values.size(), count);
  for (const int64_t value : values) {
    if (value < least || value > limits::kTensorElements) fail("'{}' holds {}, which is out of range", name, value);
  }
  return values;
}

std::vector<int64_t> read_list(Op& op, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = op.integers(name);
  return checked_list(values.empty() ? Shape(count, least) : std::move(values), name, count, least);
}

Sweeps read_sweeps(Op& op, const Shape& image, const Shape& kernel) {
  if (image.size() < 3) fail("its input is {}, but needs a batch, channels and a spatial axis", format_shape(image));
  const size_t rank = image.size() - 2;
  checked_list(kernel, "kernel_shape", rank, 1);
  const Shape strides = read_list(op, "strides", rank, 1), dilations = read_list(op, "dilations", rank, 1);
  const Shape pads = read_list(op, "pads", 2 * rank, 0);
  Sweeps sweeps;
  for (size_t i = 0; i < rank; ++i) sweeps.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  return sweeps;
}

std::string read_auto_pad(Op& op) { return op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

void share_padding(Sweep& sweep, int64_t total, bool more_after) {
  total = std::max<int64_t>(total, 0);
  sweep.before = more_after ? total / 2 : total - total / 2;
  sweep.after = total - sweep.before;
}

Sweeps read_forward_sweeps(Op& op, const Shape& image, const Shape& kernel, bool ceil_mode) {
  Sweeps sweeps = read_sweeps(op, image, kernel);
  const std::string auto_pad = read_auto_pad(op);
  Shape padded;
  for (Sweep& sweep : sweeps) {
    const int64_t in = image[2 + padded.size()];
    if (auto_pad == "VALID") sweep.before = sweep.after = 0;
    if (auto_pad.starts_with("SAME")) {
      share_padding(sweep, (ceil_div(in, sweep.stride) - 1) * sweep.stride + sweep.reach() - in,
                    auto_pad == "SAME_UPPER");
    }
    padded.push_back(in + sweep.before + sweep.after);
    const int64_t room = padded.back() - sweep.reach();
    sweep.out = (ceil_mode ? ceil_div(room, sweep.stride) : floor_div(room, sweep.stride)) + 1;
    // Rounding up adds no window that would start in the padding.
    if (ceil_mode && (sweep.out - 1) * sweep.stride >= in + sweep.before) --sweep.out;
    if (sweep.out < 1)
      fail("a window of {} does not fit a padded input of {}; use a larger input", sweep.reach(), padded.back());
  }
  element_count(padded);
  return sweeps;
}

Shape swept_shape(int64_t batch, std::span<const Sweep> sweeps, int64_t channels) {
  Shape shape{batch};
  for (const Sweep& sweep : sweeps) shape.push_back(sweep.out);
  shape.push_back(channels);
  return shape;
}

std::vector<Shape> taps_of(std::span<const Sweep> sweeps) {
  Shape kernel;
  for (const Sweep& sweep : sweeps) kernel.push_back(sweep.kernel);
  const int64_t count = element_count(kernel);
  if (count > limits::kNodes) fail("a window of {} elements is over the limit of {}", count, limits::kNodes);
  const Shape strides = row_major_strides(kernel);
  std::vector<Shape> taps(count);
  for (int64_t tap = 0; tap < count; ++tap) {
    for (size_t axis = 0; axis < kernel.size(); ++axis) taps[tap].push_back(tap / strides[axis] % kernel[axis]);
  }
  return taps;
}

std::vector<Value> seen_by_taps(const Value& x, std::span<const Sweep> sweeps, float filler) {
  Shape before(x.rank(), 0), after(x.rank(), 0);
  Strided range{Shape(x.rank(), 0), Shape(x.rank(), 1)};
  for (int64_t axis = 1; axis <= std::ssize(sweeps); ++axis) {
    const Sweep& sweep = sweeps[axis - 1];
    before[axis] = sweep.before;
    after[axis] = std::max<int64_t>(sweep.position(sweep.out - 1, sweep.kernel - 1) + 1 - x.dim(axis), 0);
    range.steps[axis] = sweep.stride;
  }
  const Value padded = pad(x, before, after, filler);
  std::vector<Value> seen;
  for (const Shape& tap : taps_of(sweeps)) {
    for (size_t axis = 0; axis < sweeps.size(); ++axis) range.starts[1 + axis] = tap[axis] * sweeps[axis].dilation;
    seen.push_back(slice(padded, range, swept_shape(x.dim(0), sweeps, x.dim(-1))));
  }
  return seen;
}

}  // namespace pimcc::ops
