#include "ir/base/npz.h"

#include <zip.h>
#include <algorithm>
#include <deque>
#include <memory>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"
#include "ir/base/npy.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kUnzippedAtOnce = size_t{1} << 16;
/// The largest tensor of the widest type, with room for its header.
constexpr size_t kLargestArray = limits::kTensorElements * sizeof(double) + kUnzippedAtOnce;

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

Archive open_archive(std::string_view bytes, const std::string& source) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> guard(&error, zip_error_fini);
  zip_source_t* buffer = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Archive archive(buffer == nullptr ? nullptr : zip_open_from_source(buffer, ZIP_RDONLY, &error), zip_discard);
  if (archive) return archive;
  zip_source_free(buffer);
  fail("{}: the .npz file is damaged or cut short ({}); save it again", source, zip_error_strerror(&error));
}

std::vector<std::string> array_names(const Archive& archive) {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* stored = zip_get_name(archive.get(), i, 0);
    const std::string_view name = stored == nullptr ? "" : stored;
    if (name.ends_with(kSuffix)) names.emplace_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

std::string choose(const std::vector<std::string>& names, const ArrayChoice& choice, const std::string& source) {
  if (names.empty()) fail("{}: this zip archive holds no numpy array; save it with numpy.savez", source);
  if (!choice.name.empty()) {
    if (std::ranges::count(names, choice.name) > 0) return choice.name;
    fail("{}: there is no array '{}'; its arrays are {}", source, choice.name, join(names, ", "));
  }
  if (names.size() == 1) return names.front();
  std::vector<std::string> likely = names;
  std::erase_if(likely, [&](const std::string& name) { return std::ranges::count(choice.likely, name) == 0; });
  if (likely.size() == 1) return likely.front();
  fail("{0}: it holds the arrays {1}; choose one, as in {0}:{2}", source, join(names, ", "), names.front());
}

/// Memory follows what is really unpacked, not the size that the archive claims.
std::string unpack(const Archive& archive, const std::string& member, const std::string& source) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(archive.get(), member.c_str(), 0), zip_fclose);
  if (!file) fail("{}: cannot be unpacked: {}", source, zip_strerror(archive.get()));
  std::string bytes;
  std::string chunk(kUnzippedAtOnce, '\0');
  for (zip_int64_t count = 0; (count = zip_fread(file.get(), chunk.data(), kUnzippedAtOnce)) != 0;) {
    if (count < 0) fail("{}: the .npz file is damaged ({}); save it again", source, zip_file_strerror(file.get()));
    bytes.append(chunk, 0, count);
    if (bytes.size() > kLargestArray)
      fail("{}: the array is over the limit of {} elements", source, limits::kTensorElements);
  }
  return bytes;
}

}  // namespace

Tensor parse_npz(std::string_view bytes, const std::string& source, const ArrayChoice& choice) {
  const Archive archive = open_archive(bytes, source);
  const std::string name = choose(array_names(archive), choice, source);
  const std::string array = source + ":" + name;
  return parse_npy(unpack(archive, name + std::string(kSuffix), array), array);
}

std::string to_npz(const NamedArrays& arrays) {
  const auto require = [](bool has_worked) {
    if (!has_worked) throw std::bad_alloc();  // nothing else can fail in memory
  };
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                                                      zip_source_free);
  require(buffer != nullptr);
  Archive archive(zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require(archive != nullptr);
  zip_source_keep(buffer.get());
  std::deque<std::string> contents;  // are read when the archive closes
  for (const auto& [name, tensor] : arrays) {
    const std::string& content = contents.emplace_back(to_npy(tensor));
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + std::string(kSuffix)).c_str(), source, 0);
    require(index >= 0);
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, 0, 0);
  }
  require(zip_close(archive.release()) == 0);
  zip_stat_t stat;
  require(zip_source_stat(buffer.get(), &stat) == 0 && zip_source_open(buffer.get()) == 0);
  std::string bytes(stat.size, '\0');
  require(zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  zip_source_close(buffer.get());
  return bytes;
}

std::vector<std::string> array_names_in(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return {};
  const std::string bytes = read_file(file);
  return bytes.starts_with("PK") ? array_names(open_archive(bytes, file.string())) : std::vector<std::string>{};
}

Tensor read_array(const std::filesystem::path& file, const std::vector<std::string>& likely_names) {
  constexpr std::string_view kMarker = ".npz:";
  std::string path = file.string();
  ArrayChoice choice{.likely = likely_names};
  std::error_code ignored;
  if (const size_t at = path.find(kMarker); at != std::string::npos && !std::filesystem::exists(file, ignored)) {
    choice.name = path.substr(at + kMarker.size());
    path.resize(at + kMarker.size() - 1);
  }
  const std::string bytes = read_file(path);
  return bytes.starts_with("PK") ? parse_npz(bytes, path, choice) : parse_npy(bytes, path);
}

}  // namespace pimcc
