// Resizing is separable: along each axis, an output is a weighted sum of a few inputs at known positions.
#include <algorithm>
#include <cmath>

#include "frontend/operators/composites.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

using namespace ops;

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding = "legacy";
  float cubic_a = -0.75F;
  float outside = 0;
  bool excludes_outside = false;
  bool antialias = false;

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

struct AxisResize {
  int64_t in = 1, out = 1;
  float scale = 1;
  float crop_start = 0, crop_end = 1;
};

/// In float32, as runtimes have it, since the nearest neighbour depends on the rounding.
float source_coordinate(const Method& method, const AxisResize& axis, int64_t index) {
  const auto x = static_cast<float>(index), in = static_cast<float>(axis.in), out = static_cast<float>(axis.out);
  const std::string& rule = method.coordinates;
  if (rule == "asymmetric") return x / axis.scale;
  if (rule == "tf_half_pixel_for_nn") return (x + 0.5F) / axis.scale;
  if (rule == "align_corners") return axis.out == 1 ? 0 : x * (in - 1) / (out - 1);
  if (method.crops()) {
    if (axis.out == 1) return 0.5F * (axis.crop_start + axis.crop_end) * (in - 1);
    return axis.crop_start * (in - 1) + x * (axis.crop_end - axis.crop_start) * (in - 1) / (out - 1);
  }
  if (rule == "pytorch_half_pixel" && axis.out == 1) return 0;
  const float offset = rule == "half_pixel_symmetric" ? in / 2 * (1 - out / (axis.scale * in)) : 0;
  return offset + (x + 0.5F) / axis.scale - 0.5F;
}

float nearest(const Method& method, const AxisResize& axis, float coordinate) {
  if (method.rounding == "round_prefer_floor") return std::ceil(coordinate - 0.5F);
  if (method.rounding == "round_prefer_ceil") return std::floor(coordinate + 0.5F);
  const bool upwards = method.rounding == "ceil" || (method.rounding == "legacy" && axis.scale < 1);
  return upwards ? std::ceil(coordinate) : std::floor(coordinate);
}

double filter_weight(const Method& method, double distance) {
  if (method.mode != "cubic") return std::max(1 - distance, 0.0);
  const double a = method.cubic_a;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

Value interpolate(const Value& x, int64_t axis, const Method& method, const AxisResize& resize,
                  const std::vector<float>& coordinates) {
  const double stretch = method.antialias ? std::min<double>(resize.scale, 1) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((method.mode == "cubic" ? 2 : 1) / stretch));
  std::vector<Axes> sources(2 * radius);
  std::vector<std::vector<float>> weights(2 * radius);
  for (const float coordinate : coordinates) {
    double total = 0;
    for (int64_t tap = 0; tap < 2 * radius; ++tap) {
      const int64_t source = static_cast<int64_t>(std::floor(coordinate)) - radius + 1 + tap;
      sources[tap].push_back(std::clamp<int64_t>(source, 0, resize.in - 1));
      const bool is_excluded = method.excludes_outside && sources[tap].back() != source;
      const double weight =
          is_excluded ? 0 : filter_weight(method, std::abs(static_cast<double>(source) - coordinate) * stretch);
      weights[tap].push_back(static_cast<float>(weight));
      total += weight;
    }
    for (std::vector<float>& of_tap : weights) of_tap.back() = static_cast<float>(of_tap.back() / total);
  }
  Value sum = 0.0;
  for (int64_t tap = 0; tap < 2 * radius; ++tap) {
    if (std::count(weights[tap].begin(), weights[tap].end(), 0.0F) == resize.out) continue;
    sum = sum + take(x, axis, sources[tap]) * along_axis(floats(weights[tap], {resize.out}), axis, x.rank());
  }
  return sum;
}

Value resize_axis(const Value& x, int64_t axis, const Method& method, const AxisResize& resize) {
  if (resize.scale == 1 && resize.crop_start == 0 && resize.crop_end == 1) return x;
  if (resize.out == 0 || resize.in == 0) return slice(x, axis, 0, resize.out);
  const auto last = static_cast<float>(resize.in - 1);
  std::vector<float> coordinates, is_inside;
  Axes neighbours;
  for (int64_t index = 0; index < resize.out; ++index) {
    const float coordinate = source_coordinate(method, resize, index);
    if (!std::isfinite(coordinate)) fail("its scales or its region are not finite");
    is_inside.push_back(coordinate >= 0 && coordinate <= last ? 1 : 0);
    coordinates.push_back(std::clamp(coordinate, -1.0F, last + 1));
    neighbours.push_back(static_cast<int64_t>(std::clamp(nearest(method, resize, coordinate), 0.0F, last)));
  }
  Value result =
      method.mode == "nearest" ? take(x, axis, neighbours) : interpolate(x, axis, method, resize, coordinates);
  if (!method.crops()) return result;
  return select(along_axis(floats(is_inside, {resize.out}), axis, x.rank()), result, method.outside);
}

Value resize_all(const Value& x, const Axes& axes, const Method& method, const std::vector<AxisResize>& resizes) {
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[x.axis(axes[i])] = resizes[i].out;
  element_count(shape);
  Value result = x;
  // The last axes first: the rows that the first ones repeat are then already whole.
  for (size_t i = axes.size(); i > 0; --i) result = resize_axis(result, x.axis(axes[i - 1]), method, resizes[i - 1]);
  return cast_approximation(result, x.dtype());
}

int64_t scaled_extent(float extent) {
  if (!(extent >= 0 && extent <= static_cast<float>(limits::kTensorElements)))
    fail("a scale gives the extent {}, which is out of range", extent);
  return static_cast<int64_t>(extent);
}

std::vector<AxisResize> by_scales(const Value& x, const Axes& axes, const Method& method,
                                  const std::vector<float>& scales) {
  if (scales.size() != axes.size()) fail("it has {} scales for {} axes", scales.size(), axes.size());
  std::vector<AxisResize> resizes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const float extent = static_cast<float>(x.dim(axes[i])) * scales[i];
    resizes.push_back({x.dim(axes[i]), scaled_extent(extent), scales[i]});
    // ONNX's test vectors align the corner of the fractional size, and runtimes that of the rounded one.
    if (method.coordinates == "align_corners" && scales[i] < 1 && extent > 2 && extent != std::floor(extent)) {
      fail("shrinking to the fractional size {} with align_corners is ambiguous; export it with sizes, not scales",
           extent);
    }
  }
  return resizes;
}

std::vector<AxisResize> by_sizes(const Value& x, const Axes& axes, const Shape& sizes, const std::string& policy) {
  if (sizes.size() != axes.size()) fail("it has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<AxisResize> resizes;
  float common = policy == "not_larger" ? INFINITY : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const float scale = static_cast<float>(sizes[i]) / static_cast<float>(x.dim(axes[i]));
    resizes.push_back({x.dim(axes[i]), sizes[i], scale});
    common = policy == "not_larger" ? std::min(common, scale) : std::max(common, scale);
  }
  if (policy == "stretch") return resizes;
  for (AxisResize& resize : resizes)
    resize = {resize.in, scaled_extent(std::round(common * static_cast<float>(resize.in))), common};
  return resizes;
}

Results upsample(Op& op) {
  const Value& x = op.input(0);
  const Method method{op.choice("mode", {"nearest", "linear", "bilinear"})};
  const Axes axes = integer_range(0, x.rank());
  const auto scales = op.has(1) ? op.known_reals(1, "scales") : op.required<std::vector<float>>("scales");
  return resize_all(x, axes, method, by_scales(x, axes, method, scales));
}

Results resize(Op& op) {
  if (op.opset < 11) return upsample(op);
  const Value& x = op.input(0);
  const Method method{op.choice("mode", {"nearest", "linear", "cubic"}),
                      op.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                      op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                      op.real("cubic_coeff_a", -0.75F),
                      op.real("extrapolation_value", 0),
                      op.flag("exclude_outside"),
                      op.flag("antialias")};
  const Axes axes = op.integers("axes", integer_range(0, x.rank()));
  if (sorted_axes(x, axes).size() != axes.size()) fail("it names an axis twice");
  const std::string policy = op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<AxisResize> resizes = op.has(3) && op.input(3).size() > 0
                                        ? by_sizes(x, axes, op.known_integers(3, "sizes"), policy)
                                        : by_scales(x, axes, method, op.known_reals(2, "scales"));
  if (method.crops()) {
    const std::vector<float> region = op.known_reals(1, "region");
    if (region.size() != 2 * axes.size()) fail("its region has {} numbers for {} axes", region.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resizes[i].crop_start = region[i];
      resizes[i].crop_end = region[axes.size() + i];
    }
  }
  return resize_all(x, axes, method, resizes);
}

constexpr auto kResizeOperators = std::to_array<Operator>({
    {"Resize", 4, resize,
     "nearest, linear and cubic; scales or sizes must be known; `align_corners` does not shrink to a fractional size"},
    {"Upsample", 2, upsample, "the scales must be known"},
});

}  // namespace

OperatorFamily resize_operators() { return {"Resizing", kResizeOperators}; }

}  // namespace pimcc
