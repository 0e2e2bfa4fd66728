// Hidden files and folders that are written first and renamed afterwards, and the locks that guard them.
#pragma once

#include <filesystem>
#include <optional>

#include "ir/base/files.h"

namespace pimcc {

/// An advisory lock on a file or a folder. The system releases it when its process dies.
class PathLock {
 public:
  enum class Mode : uint8_t { Shared, Exclusive, ExclusiveIfFree };

  PathLock(const std::filesystem::path& path, Mode mode);
  PathLock(const PathLock&) = delete;
  PathLock& operator=(const PathLock&) = delete;
  ~PathLock();

  /// False too if the path is missing, or its file system has no locks.
  bool held() const { return held_; }

 private:
  int descriptor_;
  bool held_ = false;
};

/// A new, empty file or folder in `parent`. While this lives, sweep_asides spares it; afterwards it is removed.
class Aside {
 public:
  enum class Kind : uint8_t { File, Folder };

  /// Throws std::system_error if it cannot be made.
  Aside(const std::filesystem::path& parent, Kind kind);
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::optional<PathLock> lock_;
  std::optional<ScratchPath> scratch_;
};

/// Removes what killed processes left aside in the folder.
void sweep_asides(const std::filesystem::path& folder);

}  // namespace pimcc
