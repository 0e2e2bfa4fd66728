// numpy's .npz files: zip archives of named arrays.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ir/base/tensor.h"

namespace pimcc {

/// Which array of an archive is meant.
struct ArrayChoice {
  std::string name;                 // exactly this one, if it is not empty
  std::vector<std::string> likely;  // else the only one, or the only one with one of these names
};

/// Errors begin with `source`.
Tensor parse_npz(std::string_view bytes, const std::string& source, const ArrayChoice& choice);

using NamedArrays = std::vector<std::pair<std::string, Tensor>>;

/// As numpy.savez writes it. There must be an array.
std::string to_npz(const NamedArrays& arrays);

/// In the order in which they were saved. None for any other file.
std::vector<std::string> array_names_in(const std::filesystem::path& file);

/// A .npy file, a .npz file, or one of its arrays as FILE.npz:NAME.
Tensor read_array(const std::filesystem::path& file, const std::vector<std::string>& likely_names = {});

}  // namespace pimcc
