// ONNX's serialised tensors, as in its .pb test data.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ir/base/tensor.h"

namespace onnx {
class TensorProto;
}

namespace pimcc {

Tensor read_tensor_proto(const std::filesystem::path& file);

/// A .pb file, or else a .npy file.
Tensor read_tensor_file(const std::filesystem::path& file);

/// For a tensor with elements whose data is not there at all: the absent file, or "" if it names none.
/// Data that is there in part is damage, which decode_tensor() reports.
std::optional<std::string> find_missing_data(const onnx::TensorProto& proto, const std::filesystem::path& owner);

/// External data must lie in or below the folder of `owner`, the file that holds the tensor.
Tensor decode_tensor(const onnx::TensorProto& proto, const std::filesystem::path& owner);

}  // namespace pimcc
