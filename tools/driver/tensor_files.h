// The tensors that options name.
#pragma once

#include <filesystem>
#include <string>

#include "ir/base/tensor.h"

namespace pimcc::api {

/// A .pb, .npy or .npz file. Of several arrays, the one called `name` is taken.
Tensor read_named_tensor(const std::filesystem::path& file, const std::string& name);

/// Such a file, or else a number, true or false, which gives a scalar.
Tensor read_constant(const std::string& text, const std::string& name);

}  // namespace pimcc::api
