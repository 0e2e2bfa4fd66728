// For tests of diagnostics and of files.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "ir/base/error.h"
#include "ir/base/files.h"

namespace pimcc::testing {

template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

/// An empty folder that goes with the object.
struct TemporaryFolder : ScratchPath {
  // Under a bare scratch name it would be swept up as a leftover.
  TemporaryFolder() : ScratchPath(std::filesystem::temp_directory_path() / ("test" + scratch_name({}).string())) {
    make_folder(path());
  }
  std::filesystem::path operator/(const std::string& name) const { return path() / name; }
};

}  // namespace pimcc::testing

/// The statement throws a UserError whose message contains the text.
#define CHECK_REFUSAL(text, ...)                                                  \
  do {                                                                            \
    const std::string refusal = pimcc::testing::refusal_of([&] { __VA_ARGS__; }); \
    CHECK_MESSAGE(refusal.find(text) != std::string::npos, refusal);              \
  } while (false)
