// ONNX's codes for the types of a tensor's elements.
#pragma once

#include <cstdint>

#include "ir/base/tensor.h"

namespace pimcc {

/// Refuses strings, complex numbers and floats of less than 16 bits, by name.
DType dtype_of_onnx(int64_t code);

/// How many bits an element takes in a file.
int64_t stored_bits_of_onnx(int64_t code);

}  // namespace pimcc
