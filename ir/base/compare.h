// Comparison of a tensor with the expected one, by numpy's allclose rule.
#pragma once

#include <string>
#include <string_view>

#include "ir/base/tensor.h"

namespace pimcc {

struct Tolerance {
  double rtol = 1e-3;
  double atol = 1e-4;
};

struct Comparison {
  bool match = true;
  double max_abs_error = 0;  // infinite if the shapes differ, or only one side is finite
  int64_t mismatches = 0;
  std::string message;  // of a mismatch: the name, the worst index and both values
};

/// NaNs match NaNs, and infinities match themselves.
Comparison compare_tensors(std::string_view name, const Tensor& got, const Tensor& expected, Tolerance tolerance = {});

}  // namespace pimcc
