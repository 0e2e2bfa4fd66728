#include "frontend/onnx/element_types.h"

#include <array>

#include "ir/base/error.h"

namespace pimcc {
namespace {

struct ElementType {
  std::string_view name;
  DType dtype = DType::F32;
  int64_t bits = 0;  // 0 if it is not supported
};

/// By code. The protobuf classes end at BFLOAT16.
// clang-format off
constexpr auto kElementTypes = std::to_array<ElementType>({
    {"UNDEFINED"},
    {"FLOAT", DType::F32, 32},
    {"UINT8", DType::U8, 8},
    {"INT8", DType::I8, 8},
    {"UINT16", DType::U16, 16},
    {"INT16", DType::I16, 16},
    {"INT32", DType::I32, 32},
    {"INT64", DType::I64, 64},
    {"STRING"},
    {"BOOL", DType::Bool, 8},
    {"FLOAT16", DType::F16, 16},
    {"DOUBLE", DType::F64, 64},
    {"UINT32", DType::U32, 32},
    {"UINT64", DType::U64, 64},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DType::BF16, 16},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4", DType::U4, 4},
    {"INT4", DType::I4, 4},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2", DType::U2, 2},
    {"INT2", DType::I2, 2},
});
// clang-format on

const ElementType& supported_type(int64_t code) {
  constexpr std::string_view kRemedy = "export the model with float32, float16, bfloat16 or integer tensors";
  if (code < 0 || code >= std::ssize(kElementTypes)) {
    fail("the element type is none that ONNX 1.22 names (its code is {}); {}", code, kRemedy);
  }
  const ElementType& type = kElementTypes[code];
  if (type.bits == 0) fail("the element type {} is not supported; {}", type.name, kRemedy);
  return type;
}

}  // namespace

DType dtype_of_onnx(int64_t code) { return supported_type(code).dtype; }

int64_t stored_bits_of_onnx(int64_t code) { return supported_type(code).bits; }

}  // namespace pimcc
