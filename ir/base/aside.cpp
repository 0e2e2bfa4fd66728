#include "ir/base/aside.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <random>

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".pimcc-aside-";
/// On a shared file system another machine's locks may be invisible, so only age shows that its work has ended.
constexpr std::chrono::hours kLongestWrite{24};

std::string machine_suffix() {
  utsname names{};
  ::uname(&names);
  return fmt::format("@{:08x}", static_cast<uint32_t>(std::hash<std::string_view>()(names.nodename)));
}

bool may_be_in_use_elsewhere(const fs::path& aside) {
  const std::string name = aside.filename().string();
  if (name.find('@') == std::string::npos || name.ends_with(machine_suffix())) return false;
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(aside, error);
  return error || fs::file_time_type::clock::now() - written < kLongestWrite;
}

void create(const fs::path& path, Aside::Kind kind) {
  const bool is_folder = kind == Aside::Kind::Folder;
  const int result =
      is_folder ? ::mkdir(path.c_str(), 0777) : ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (result < 0) throw std::system_error(errno, std::generic_category());
  if (!is_folder) ::close(result);
}

}  // namespace

fs::path scratch_name(const fs::path& folder) {
  static std::atomic<int64_t> serial = 0;
  static const unsigned token = std::random_device()();  // process ids repeat on a cluster's shared folders
  return folder / fmt::format("{}{:08x}-{}{}", kPrefix, token, serial++, machine_suffix());
}

PathLock::PathLock(const fs::path& path, Mode mode)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) return;
  const int operation = mode == Mode::Shared ? LOCK_SH : mode == Mode::Exclusive ? LOCK_EX : LOCK_EX | LOCK_NB;
  do {
    held_ = ::flock(descriptor_, operation) == 0;
  } while (!held_ && errno == EINTR);
}

PathLock::~PathLock() {
  if (held_) ::flock(descriptor_, LOCK_UN);  // a forked process, such as a pool's worker, shares the descriptor
  if (descriptor_ >= 0) ::close(descriptor_);
}

Aside::Aside(const fs::path& parent, Kind kind) {
  // Another process may sweep it away before it is locked.
  do {
    path_ = scratch_name(parent);
    without_interrupts([&] {
      scratch_.emplace(path_);
      create(path_, kind);
    });
    lock_.emplace(path_, PathLock::Mode::Shared);
  } while (!fs::exists(path_));
}

void sweep_asides(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!path.filename().string().starts_with(kPrefix) || may_be_in_use_elsewhere(path)) continue;
    const PathLock lock(path, PathLock::Mode::ExclusiveIfFree);
    if (std::error_code ignored; lock.held()) fs::remove_all(path, ignored);
  }
}

}  // namespace pimcc
