// Experimental operators that left the standard with opset 10, and remain in models from Core ML and Caffe2.
#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

Results image_scaler(Op& op) {
  const Value& x = op.input(0);
  const auto bias = op.find<std::vector<float>>("bias").value_or(std::vector{0.0F});
  return x * op.real("scale", 1) + per_axis(floats(bias, {std::ssize(bias)}), x, 1);
}

Results crop(Op& op) {
  const Value& x = op.input(0);
  const auto border = op.required<Shape>("border");  // left, top, right, bottom
  if (x.rank() != 4 || border.size() != 4) fail("it needs four axes and four borders");
  for (size_t side = 0; side < border.size(); ++side) {
    if (border[side] < 0 || border[side] > x.dim(side % 2 == 0 ? 3 : 2))
      fail("a border of {} does not suit {}", border[side], format_shape(x.shape()));
  }
  const Shape size = op.integers("scale", {x.dim(2) - border[1] - border[3], x.dim(3) - border[0] - border[2]});
  if (size.size() != 2) fail("'scale' has {} entries, but needs a height and a width", size.size());
  return slice(slice(x, 2, border[1], size[0]), 3, border[0], size[1]);
}

Results parametric_softplus(Op& op) {
  return activate("softplus", op.input(0) * op.real("beta", 1), 0, 0) * op.real("alpha", 1);
}

constexpr auto kRetiredOperators = std::to_array<Operator>({
    {"ImageScaler", 1, image_scaler},
    {"Crop", 1, crop},
    {"Affine", 1,
     [](Op& op) -> Results { return activate("affine", op.input(0), op.real("alpha", 1), op.real("beta", 0)); }},
    {"ScaledTanh", 1,
     [](Op& op) -> Results { return activate("scaledtanh", op.input(0), op.real("alpha", 1), op.real("beta", 1)); }},
    {"ParametricSoftplus", 1, parametric_softplus},
    {"Scale", 1, [](Op& op) -> Results { return op.input(0) * op.real("scale", 1); }},
});

}  // namespace

OperatorFamily retired_operators() { return {"Retired from the standard", kRetiredOperators}; }

}  // namespace pimcc
