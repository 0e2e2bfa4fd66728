// Dense row-major tensors on the host: constants, inputs and outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pimcc {

enum class DType : uint8_t { F32, F16, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool, BF16, I4, U4, I2, U2 };

constexpr bool is_float(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::F64 || dtype == DType::BF16;
}

/// numpy's name for the type, such as "float32".
std::string_view dtype_name(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

using Shape = std::vector<int64_t>;

/// Refuses negative dimensions and more elements than limits::kTensorElements.
int64_t element_count(std::span<const int64_t> shape);
Shape row_major_strides(std::span<const int64_t> shape);
/// Such as "1x3x224x224", or "scalar".
std::string format_shape(std::span<const int64_t> shape);

/// What the weights of a quantised model were made from: integers of `bits` bits, times a scale.
struct Quantised {
  int32_t bits = 0;   // 0: real numbers
  int32_t block = 0;  // the inputs that share a scale; 0: all

  bool operator==(const Quantised&) const = default;
};

/// Floating types of any width keep their elements in `floats`; integers and booleans in `ints`.
struct Tensor {
  DType dtype = DType::F32;
  Shape shape;
  std::vector<float> floats;
  std::vector<int64_t> ints;
  /// Not 0 for weights that the model's file leaves out: no element is stored. Equal ids stand for equal elements.
  uint64_t missing_id = 0;
  Quantised quantised;

  static Tensor zeros(DType dtype, Shape shape);
  bool is_missing() const { return missing_id != 0; }

  int64_t size() const { return static_cast<int64_t>(is_float(dtype) ? floats.size() : ints.size()); }
  double at(int64_t index) const { return is_float(dtype) ? floats[index] : static_cast<double>(ints[index]); }
  bool operator==(const Tensor&) const = default;
};

}  // namespace pimcc
