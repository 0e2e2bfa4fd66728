#include "ir/formats/folder_swap.h"

#include "ir/base/error.h"
#include "ir/base/json.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIncoming = ".pimcc-incoming";
/// Among the incoming files: lists the earlier ones that none of them replaces.
constexpr const char* kOutdated = ".outdated.json";

bool has_incoming(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(folder / kIncoming, ignored));
}

}  // namespace

SettledFolder::SettledFolder(fs::path folder, PathLock::Mode mode) : folder_(std::move(folder)) {
  lock_.emplace(folder_, mode);
  if (!has_incoming(folder_)) return;
  lock_.emplace(folder_, PathLock::Mode::Exclusive);
  try {
    if (has_incoming(folder_)) without_interrupts([&] { finish_swap(); });
  } catch (const std::runtime_error& error) {
    fail("the writing of '{}' was cut off, and cannot be finished: {}; make the folder writable, or copy all of it",
         folder_.string(), error.what());
  }
}

void SettledFolder::swap_in(const fs::path& aside, const std::vector<std::string>& earlier) const {
  std::vector<std::string> outdated = earlier;
  std::erase_if(outdated, [&](const std::string& name) { return fs::exists(aside / name); });
  write_file(aside / kOutdated, Json(outdated).dump());
  without_interrupts([&] {
    fs::rename(aside, folder_ / kIncoming);
    finish_swap();
  });
}

void SettledFolder::finish_swap() const {
  const fs::path incoming = folder_ / kIncoming;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(incoming), {})) {
    if (file.filename() != kOutdated) fs::rename(file, folder_ / file.filename());
  }
  if (fs::exists(incoming / kOutdated)) {
    const Json outdated = Json::read(incoming / kOutdated);
    for (const Json& name : outdated.items()) fs::remove(folder_ / fs::path(name.as_string()).filename());
  }
  fs::remove_all(incoming);
}

}  // namespace pimcc
