// numpy's .npy files, in any byte order, element order and numeric type.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/base/tensor.h"

namespace pimcc {

/// Errors begin with `source`.
Tensor parse_npy(std::string_view bytes, std::string_view source);
Tensor read_npy(const std::filesystem::path& file);

std::string to_npy(const Tensor& tensor);
void write_npy(const std::filesystem::path& file, const Tensor& tensor);

}  // namespace pimcc
