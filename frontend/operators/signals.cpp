// Fourier transforms as products with a constant matrix, which puts them on crossbars, and their windows.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int64_t kLongestTransform = 8192;  // its matrix takes up to 1 GiB

struct Transform {
  int64_t length = 0;
  bool is_inverse = false;
  bool is_onesided = false;

  /// From half a spectrum to a real signal.
  bool gives_reals() const { return is_inverse && is_onesided; }
  int64_t half() const { return length / 2 + 1; }
  int64_t inputs() const { return gives_reals() ? half() : length; }
  int64_t outputs() const { return is_onesided && !is_inverse ? half() : length; }
  int64_t output_parts() const { return gives_reals() ? 1 : 2; }

  double gain(int64_t input) const {
    if (!is_inverse) return 1;
    const bool has_mirror_image = is_onesided && input != 0 && 2 * input != length;
    return (has_mirror_image ? 2.0 : 1.0) / static_cast<double>(length);
  }
};

void check_length(int64_t length) {
  if (length < 1 || length > kLongestTransform)
    fail("its length is {}, but a transform as a product takes from 1 to {}", length, kLongestTransform);
}

/// [inputs * parts, outputs * output parts], where the parts of a number are its real and its imaginary one.
Value fourier_matrix(const Transform& transform, int64_t inputs, int64_t parts) {
  std::vector<float> elements;
  for (int64_t row = 0; row < inputs * parts; ++row) {
    const int64_t input = row / parts;
    const bool is_imaginary = row % parts == 1;
    for (int64_t output = 0; output < transform.outputs(); ++output) {
      const double turns =
          static_cast<double>(input * output % transform.length) / static_cast<double>(transform.length);
      const double cosine = std::cos(kTurn * turns) * transform.gain(input);
      const double sine = std::sin(kTurn * (transform.is_inverse ? turns : -turns)) * transform.gain(input);
      elements.push_back(static_cast<float>(is_imaginary ? -sine : cosine));
      if (!transform.gives_reals()) elements.push_back(static_cast<float>(is_imaginary ? cosine : sine));
    }
  }
  return floats(std::move(elements), {inputs * parts, transform.outputs() * transform.output_parts()});
}

/// x is [..., samples, parts]. It is cut to the transform's length, or continued with zeros.
Value transformed(const Transform& transform, const Value& x, const Value& window = 1.0) {
  const int64_t inputs = std::min(x.dim(-2), transform.inputs()), parts = x.dim(-1);
  if (parts != 1 && parts != 2) fail("its last axis has {} elements, but a number has 1 or 2 parts", parts);
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  shape.back() = inputs * parts;
  const Value rows = reshape(slice(x, -2, 0, inputs), shape);
  const Value factors = reshape(broadcast(unsqueeze(window, -1), {inputs, parts}), {inputs * parts});
  shape.back() = transform.outputs();
  shape.push_back(transform.output_parts());
  return reshape(matmul(rows * factors, fourier_matrix(transform, inputs, parts)), shape);
}

Results dft(Op& op) {
  const Value& x = op.input(0);
  const int64_t axis = x.axis(op.opset < 20 ? op.integer("axis", 1) : op.has(2) ? op.known_integer(2, "axis") : -2);
  if (axis == x.rank() - 1) fail("its axis is the last, which holds the parts of a number");
  Transform transform{x.dim(axis), op.flag("inverse"), op.flag("onesided")};
  if (transform.gives_reals()) transform.length = 2 * (x.dim(axis) - 1);
  if (op.has(1)) transform.length = op.known_integer(1, "length");
  check_length(transform.length);
  return move_axis(transformed(transform, move_axis(x, axis, -2)), -2, axis);
}

Results stft(Op& op) {
  // PyTorch leaves out the last axis of a real signal.
  const Value x = op.input(0).rank() == 2 ? unsqueeze(op.input(0), 2) : op.input(0);
  if (x.rank() != 3) fail("its signal is {}, but needs three axes", format_shape(x.shape()));
  const int64_t step = op.known_integer(1, "frame step");
  const int64_t length = op.has(3) ? op.known_integer(3, "frame length") : op.has(2) ? op.input(2).size() : x.dim(1);
  check_length(length);
  if (step < 1 || length > x.dim(1)) fail("frames of {} in steps of {} do not suit {} samples", length, step, x.dim(1));
  const Shape frames{x.dim(0), (x.dim(1) - length) / step + 1, length, x.dim(2)};
  element_count(frames);
  std::vector<int64_t> samples;
  for (int64_t i = 0; i < frames[1] * length; ++i) samples.push_back(i / length * step + i % length);
  return transformed({length, false, op.flag("onesided", true)}, reshape(take(x, 1, std::move(samples)), frames),
                     op.input_or(2, 1.0));
}

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
Value cosine_window(Op& op, double a0, double a1, double a2) {
  const int64_t size = op.known_integer(0, "size");
  const auto period = static_cast<double>(op.flag("periodic", true) ? size : size - 1);
  Tensor window = Tensor::zeros(DType::F32, {size});
  for (int64_t i = 0; i < size; ++i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    window.floats[i] = static_cast<float>(a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle));
  }
  const std::optional<int64_t> code = op.find<int64_t>("output_datatype");
  return cast(Value(std::move(window)), code ? dtype_of_onnx(*code) : DType::F32);
}

constexpr std::string_view kProduct = "a product on crossbars, of a known length of up to 8,192";
constexpr std::string_view kSize = "the size must be known";

constexpr auto kSignalOperators = std::to_array<Operator>({
    {"DFT", 3, dft, kProduct},
    {"STFT", 4, stft, kProduct},
    {"HannWindow", 1, [](Op& op) -> Results { return cosine_window(op, 0.5, 0.5, 0); }, kSize},
    {"HammingWindow", 1, [](Op& op) -> Results { return cosine_window(op, 25.0 / 46, 21.0 / 46, 0); }, kSize},
    {"BlackmanWindow", 1, [](Op& op) -> Results { return cosine_window(op, 0.42, 0.5, 0.08); }, kSize},
});

}  // namespace

OperatorFamily signal_operators() { return {"Signals", kSignalOperators}; }

}  // namespace pimcc
