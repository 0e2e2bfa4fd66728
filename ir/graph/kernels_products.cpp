#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/base/arithmetic.h"
#include "ir/base/parallel.h"
#include "ir/graph/kernels.h"

namespace pimcc::kernels {
namespace {

/// y[0..columns) += x[0..rows) times a matrix whose rows are `pitch` apart.
void add_product(const float* x, int64_t rows, const float* matrix, int64_t pitch, float* __restrict y,
                 int64_t columns) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    const float* w = matrix + row * pitch;
    const float* v = x + row;
    for (int64_t i = 0; i < columns; ++i) {
      y[i] += (v[0] * w[i] + v[1] * w[pitch + i]) + (v[2] * w[2 * pitch + i] + v[3] * w[3 * pitch + i]);
    }
  }
  for (; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) y[i] += x[row] * matrix[row * pitch + i];
  }
}

/// Calls visit(tap, input pixel, output pixel) for each tap of each window that falls inside the image.
/// The rows of the result run in parallel.
template <typename Visit>
void for_each_tap(const Node& node, const Tensor& x, Tensor& result, Visit visit) {
  const auto& window = std::get<Window>(node.attributes);
  const Shape& in = x.shape;
  const Shape& out = result.shape;
  parallel_for(out[0] * out[1], [&](int64_t row) {
    for (int64_t ky = 0; ky < window.kernel[0]; ++ky) {
      const int64_t y = row % out[1] * window.strides[0] - window.pads_before[0] + ky * window.dilations[0];
      if (y < 0 || y >= in[1]) continue;
      const float* line = x.floats.data() + (row / out[1] * in[1] + y) * in[2] * in[3];
      for (int64_t kx = 0; kx < window.kernel[1]; ++kx) {
        for (int64_t column = 0; column < out[2]; ++column) {
          const int64_t at = column * window.strides[1] - window.pads_before[1] + kx * window.dilations[1];
          if (at < 0 || at >= in[2]) continue;
          visit(ky * window.kernel[1] + kx, line + at * in[3], result.floats.data() + (row * out[2] + column) * out[3]);
        }
      }
    }
  });
}

void convolve(const Node& node, const Tensor& x, const Tensor& weights, Tensor& result) {
  const int64_t groups = std::get<Window>(node.attributes).groups;
  const int64_t depth = weights.shape[2];
  const int64_t filters = weights.shape[3];
  const int64_t width = filters / groups;
  for_each_tap(node, x, result, [&](int64_t tap, const float* in, float* out) {
    const float* matrix = weights.floats.data() + tap * depth * filters;
    if (depth == 1 && width == 1) {
      for (int64_t i = 0; i < filters; ++i) out[i] += in[i] * matrix[i];
      return;
    }
    for (int64_t group = 0; group < groups; ++group) {
      add_product(in + group * depth, depth, matrix + group * width, filters, out + group * width, width);
    }
  });
}

}  // namespace

Tensor multiply(const Node& node, const Tensor& x, const Tensor& weights) {
  Tensor result = Tensor::zeros(DType::F32, node.type.shape);
  if (node.prim == Prim::Conv) {
    convolve(node, x, weights, result);
    return result;
  }
  const int64_t depth = x.shape.back();
  const int64_t columns = result.shape.back();
  parallel_for(result.size() / columns, [&](int64_t row) {
    const float* in = x.floats.data() + row * depth;
    float* out = result.floats.data() + row * columns;
    if (node.prim == Prim::Dense) return add_product(in, depth, weights.floats.data(), columns, out, columns);
    const float* other = weights.floats.data() + row / x.shape[1] * columns * depth;
    for (int64_t column = 0; column < columns; ++column) {
      double sum = 0;
      for (int64_t i = 0; i < depth; ++i) sum += static_cast<double>(in[i]) * other[column * depth + i];
      out[column] = static_cast<float>(sum);
    }
  });
  return result;
}

Tensor attend(const Node& node, Operands operands) {
  const Attending how = std::get<Attending>(node.attributes);
  const Tensor& queries = *operands[0];
  const Tensor& keys = *operands[1];
  const Tensor& values = *operands[2];
  const Shape& shape = node.type.shape;
  const int64_t count = keys.shape[1];
  const int64_t depth = keys.shape[2];
  const int64_t bias_length = std::max(count, how.context);
  const Tensor bias = broadcast(*operands[3], {shape[0], shape[1], shape[2], bias_length});
  Tensor result = Tensor::zeros(DType::F32, shape);
  parallel_for(result.size() / shape[3], [&](int64_t row) {
    const int64_t first_key = row / (shape[1] * shape[2]) * count;
    const int64_t end = how.context > 0 ? row % shape[2] + 1 : count;
    const int64_t begin = how.context > 0 ? std::max<int64_t>(end - how.reach, 0) : 0;
    std::vector<double> weights;
    for (int64_t key = begin; key < end; ++key) {
      double score = 0;
      for (int64_t i = 0; i < depth; ++i) score += queries.at(row * depth + i) * keys.at((first_key + key) * depth + i);
      weights.push_back((how.cap != 0 ? how.cap * std::tanh(score) : score) + bias.at(row * bias_length + key));
    }
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - largest);
    for (int64_t i = 0; i < shape[3]; ++i) {
      double sum = 0;
      for (int64_t key = begin; key < end; ++key)
        sum += weights[key - begin] * values.at((first_key + key) * shape[3] + i);
      result.floats[row * shape[3] + i] = static_cast<float>(sum / total);
    }
  });
  return result;
}

Tensor pool(const Node& node, const Tensor& x) {
  Tensor result = Tensor::zeros(DType::F32, node.type.shape);
  const bool is_max = node.prim == Prim::MaxPool;
  if (is_max) std::fill(result.floats.begin(), result.floats.end(), -std::numeric_limits<float>::infinity());
  const int64_t channels = x.shape[3];
  for_each_tap(node, x, result, [&](int64_t, const float* in, float* out) {
    for (int64_t i = 0; i < channels; ++i) out[i] = is_max ? std::max(out[i], in[i]) : out[i] + in[i];
  });
  return result;
}

}  // namespace pimcc::kernels
