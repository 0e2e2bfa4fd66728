// Files that people give in place of a model or its data.
#pragma once

#include <string>
#include <string_view>

namespace pimcc {

/// Such as "a Git LFS pointer, ...; run git lfs pull", to follow "this is". Empty if the kind is not known.
std::string describe_foreign_file(std::string_view bytes);

}  // namespace pimcc
