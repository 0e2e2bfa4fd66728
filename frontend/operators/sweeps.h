// The geometry of windows, as the attributes of convolutions and pools give it.
#pragma once

#include <span>

#include "frontend/onnx/operator.h"

namespace pimcc::ops {

/// How a window moves along one spatial axis.
struct Sweep {
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t before = 0, after = 0;
  int64_t out = 1;

  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  /// Where a tap of a window lies in the unpadded input.
  int64_t position(int64_t window, int64_t tap) const { return window * stride + tap * dilation - before; }
};
using Sweeps = std::vector<Sweep>;

std::vector<int64_t> checked_list(std::vector<int64_t> values, std::string_view name, size_t count, int64_t least);
/// An attribute that is left out has `least` throughout.
std::vector<int64_t> read_list(Op& op, std::string_view name, size_t count, int64_t least);
std::string read_auto_pad(Op& op);
void share_padding(Sweep& sweep, int64_t total, bool more_after);

/// `image` is [N, C, spatial...]. This leaves `out` open.
Sweeps read_sweeps(Op& op, const Shape& image, const Shape& kernel);
Sweeps read_forward_sweeps(Op& op, const Shape& image, const Shape& kernel, bool ceil_mode);

/// [batch, windows..., channels]
Shape swept_shape(int64_t batch, std::span<const Sweep> sweeps, int64_t channels);
/// Each tap's place in the kernel, in row-major order.
std::vector<Shape> taps_of(std::span<const Sweep> sweeps);
/// For x of [N, spatial..., C]: what each tap sees, of swept_shape(). Pads hold `filler`.
std::vector<Value> seen_by_taps(const Value& x, std::span<const Sweep> sweeps, float filler);

}  // namespace pimcc::ops
