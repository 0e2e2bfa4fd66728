// Reading and writing files, with errors that name the file, and without ever leaving half of one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace pimcc {

std::string read_file(const std::filesystem::path& file);
/// Decompresses the file if it is gzipped.
std::string read_maybe_gzipped(const std::filesystem::path& file);

/// A file mapped read-only; `bytes` lives as long as any copy of `owner`.
struct MappedFile {
  std::shared_ptr<const void> owner;
  std::string_view bytes;
};
MappedFile map_file(const std::filesystem::path& file);

/// While it lives, `path` is scratch: it is removed on destruction, and by remove_scratch_paths.
class ScratchPath {
 public:
  explicit ScratchPath(std::filesystem::path path);
  ScratchPath(const ScratchPath&) = delete;
  ScratchPath& operator=(const ScratchPath&) = delete;
  ~ScratchPath();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class Aside;  // ir/base/aside.h

/// Streams into a file aside, which takes the file's name on commit() and is removed otherwise.
/// Missing parent folders are created. Devices and pipes are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& file);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Unbuffered: write large pieces.
  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path file_;
  std::unique_ptr<Aside> aside_;
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& file, std::string_view bytes);
void write_gzipped(const std::filesystem::path& file, std::string_view bytes);
/// Creates the folder and its parents.
void make_folder(const std::filesystem::path& folder);

/// For a process that was interrupted and is about to exit: other threads can make or commit no more files.
void remove_scratch_paths();
/// Runs `step` to its end before remove_scratch_paths can begin.
void without_interrupts(const std::function<void()>& step);
/// A hidden name in `folder` that no other process or call uses.
std::filesystem::path scratch_name(const std::filesystem::path& folder);

}  // namespace pimcc
