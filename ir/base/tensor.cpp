#include "ir/base/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <memory>

#include "ir/base/enum_table.h"
#include "ir/base/error.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

constexpr auto kDTypeNames = enum_table<DType, std::string_view>({
    {DType::F32, "float32"},
    {DType::F16, "float16"},
    {DType::F64, "float64"},
    {DType::I8, "int8"},
    {DType::I16, "int16"},
    {DType::I32, "int32"},
    {DType::I64, "int64"},
    {DType::U8, "uint8"},
    {DType::U16, "uint16"},
    {DType::U32, "uint32"},
    {DType::U64, "uint64"},
    {DType::Bool, "bool"},
    {DType::BF16, "bfloat16"},
    {DType::I4, "int4"},
    {DType::U4, "uint4"},
    {DType::I2, "int2"},
    {DType::U2, "uint2"},
});

/// In huge pages where the system has them: most of the time of filling a big tensor is page faults.
void reserve_floats(std::vector<float>& values, int64_t count) {
  constexpr size_t kHugePage = size_t{1} << 21;
  values.reserve(count);
  void* first = values.data();
  size_t bytes = count * sizeof(float);
  if (std::align(kHugePage, kHugePage, first, bytes) != nullptr)
    ::madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

std::string_view dtype_name(DType dtype) { return kDTypeNames.at(static_cast<size_t>(dtype)); }

std::optional<DType> parse_dtype(std::string_view name) {
  const auto* found = std::find(kDTypeNames.begin(), kDTypeNames.end(), name);
  if (found == kDTypeNames.end()) return std::nullopt;
  return static_cast<DType>(found - kDTypeNames.begin());
}

int64_t element_count(std::span<const int64_t> shape) {
  if (std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; })) {
    fail("the shape {} has a negative dimension", format_shape(shape));
  }
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent > limits::kTensorElements / count) {
      fail("a tensor of shape {} is over the limit of {} elements; use a smaller shape", format_shape(shape),
           limits::kTensorElements);
    }
    empty = empty || extent == 0;
    count *= std::max<int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

Shape row_major_strides(std::span<const int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string format_shape(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text.empty() ? "scalar" : text;
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  const int64_t count = element_count(shape);
  Tensor tensor{dtype, std::move(shape), {}, {}};
  if (is_float(dtype)) {
    reserve_floats(tensor.floats, count);
    tensor.floats.resize(count);
  } else {
    tensor.ints.resize(count);
  }
  return tensor;
}

}  // namespace pimcc
