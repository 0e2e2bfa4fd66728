// Replacing some files of a folder as one step, which neither a rival process nor a kill can split.
//
// The new files move into the folder by one rename, as a hidden subfolder. That decides the swap. They then take
// their places one by one, and if the process dies meanwhile, the next to lock the folder moves the rest.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ir/base/aside.h"

namespace pimcc {

/// While it lives, the folder holds no half-done swap, and no other process begins one.
class SettledFolder {
 public:
  SettledFolder(std::filesystem::path folder, PathLock::Mode mode);

  /// Moves the files of `aside` in, and removes the `earlier` ones. Needs the exclusive mode.
  void swap_in(const std::filesystem::path& aside, const std::vector<std::string>& earlier) const;

 private:
  void finish_swap() const;

  std::filesystem::path folder_;
  std::optional<PathLock> lock_;
};

}  // namespace pimcc
