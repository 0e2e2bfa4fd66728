#include "ir/base/compare.h"

#include <fmt/core.h>
#include <cmath>
#include <limits>

#include "ir/base/error.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

std::string format_index(int64_t flat, const Shape& shape) {
  std::vector<std::string> parts(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) parts[axis] = std::to_string(flat % shape[axis]);
  return fmt::format("[{}]", join(parts, ", "));
}

}  // namespace

Comparison compare_tensors(std::string_view name, const Tensor& got, const Tensor& expected, Tolerance tolerance) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (got.shape != expected.shape) {
    return {false, kInfinity, expected.size(),
            fmt::format("'{}' has the shape {}, but {} was expected", name, format_shape(got.shape),
                        format_shape(expected.shape))};
  }
  if (got.dtype == DType::BF16 && expected.dtype == DType::U16)
    fail("'{}' is bfloat16, but its file holds uint16, as for bit patterns; give float32 values", name);
  Comparison result;
  int64_t worst = 0;
  double worst_excess = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double a = got.at(i);
    const double b = expected.at(i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const bool finite = std::isfinite(a) && std::isfinite(b);
    const double error = finite ? std::abs(a - b) : kInfinity;
    const double excess = finite ? error - tolerance.atol - tolerance.rtol * std::abs(b) : kInfinity;
    result.max_abs_error = std::max(result.max_abs_error, error);
    result.mismatches += excess > 0 ? 1 : 0;
    if (excess > worst_excess) {
      worst_excess = excess;
      worst = i;
    }
  }
  result.match = result.mismatches == 0;
  if (!result.match) {
    result.message =
        fmt::format("'{}' differs in {} of {} elements; worst at {}: got {:.8g}, expected {:.8g}", name,
                    result.mismatches, got.size(), format_index(worst, got.shape), got.at(worst), expected.at(worst));
  }
  return result;
}

}  // namespace pimcc
