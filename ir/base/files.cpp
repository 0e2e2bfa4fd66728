#include "ir/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>

#include "ir/base/aside.h"
#include "ir/base/error.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChunk = size_t{1} << 20;
constexpr size_t kLargestUnpacked = size_t{16} << 30;

[[noreturn]] void fail_on(const fs::path& file, std::string_view action, int error = errno) {
  fail("cannot {} '{}': {}", action, file.string(), std::generic_category().message(error));
}

struct InputFile {
  explicit InputFile(const fs::path& file) : descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor < 0) fail_on(file, "read");
    if (::fstat(descriptor, &status) != 0 || S_ISDIR(status.st_mode)) {
      ::close(descriptor);
      fail_on(file, "read", EISDIR);
    }
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { ::close(descriptor); }

  int descriptor;
  struct stat status {};
};

struct Scratch {
  std::recursive_mutex mutex;
  std::set<fs::path> paths;
  std::set<fs::path> swept_folders;  // once each, since a folder may get thousands of files
};

Scratch& scratch() {
  static auto* const instance = new Scratch;  // outlives main, for an interrupt during exit
  return *instance;
}

}  // namespace

std::string read_file(const fs::path& file) {
  const InputFile input(file);
  std::string bytes(static_cast<size_t>(input.status.st_size) + 1, '\0');
  size_t filled = 0;
  while (true) {
    if (filled == bytes.size()) bytes.resize(filled + std::max(filled, kChunk));
    const ssize_t count = ::read(input.descriptor, bytes.data() + filled, bytes.size() - filled);
    if (count < 0) fail_on(file, "read");
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

std::string read_maybe_gzipped(const fs::path& file) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> input(gzopen(file.c_str(), "rb"), gzclose);
  if (!input) fail_on(file, "read");
  std::string bytes;
  std::string chunk(kChunk, '\0');
  for (int count = 0; (count = gzread(input.get(), chunk.data(), kChunk)) > 0;) {
    bytes.append(chunk, 0, count);
    if (bytes.size() > kLargestUnpacked) fail("'{}' unpacks to more than 16 GiB", file.string());
  }
  int status = Z_OK;
  const char* message = gzerror(input.get(), &status);
  if (status != Z_OK) fail("cannot read {}", message);
  return bytes;
}

MappedFile map_file(const fs::path& file) {
  const InputFile input(file);
  if (!S_ISREG(input.status.st_mode)) fail("'{}' is a pipe or a device; save its content to a file", file.string());
  const auto size = static_cast<size_t>(input.status.st_size);
  if (size == 0) return {};
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, input.descriptor, 0);
  if (address == MAP_FAILED) fail_on(file, "map");
  return {std::shared_ptr<void>(address, [size](void* start) { ::munmap(start, size); }),
          {static_cast<const char*>(address), size}};
}

ScratchPath::ScratchPath(fs::path path) : path_(std::move(path)) {
  const std::lock_guard lock(scratch().mutex);
  scratch().paths.insert(path_);
}

ScratchPath::~ScratchPath() {
  const std::lock_guard lock(scratch().mutex);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  scratch().paths.erase(path_);
}

void remove_scratch_paths() {
  scratch().mutex.lock();  // for good
  std::error_code ignored;
  for (const fs::path& path : scratch().paths) fs::remove_all(path, ignored);
}

void without_interrupts(const std::function<void()>& step) {
  const std::lock_guard lock(scratch().mutex);
  step();
}

OutputFile::OutputFile(const fs::path& file) : file_(file) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (fs::is_directory(status)) fail_on(file, "write", EISDIR);
  if (fs::is_other(status)) {
    descriptor_ = ::open(file.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_on(file, "write");
    return;
  }
  if (fs::exists(status)) file_ = fs::canonical(file);  // write through a link
  without_interrupts([&] {
    const fs::path folder = file_.parent_path();
    make_folder(folder);
    if (scratch().swept_folders.insert(folder).second) sweep_asides(folder);
    try {
      aside_ = std::make_unique<Aside>(folder, Aside::Kind::File);
    } catch (const std::system_error& failure) {
      fail_on(file, "write", failure.code().value());
    }
    descriptor_ = ::open(aside_->path().c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_on(file, "write");
  });
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail_on(file_, "write");
    bytes.remove_prefix(count);
  }
}

void OutputFile::commit() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_on(file_, "write");
  without_interrupts([&] {
    if (aside_ && ::rename(aside_->path().c_str(), file_.c_str()) != 0) fail_on(file_, "write");
  });
}

void write_file(const fs::path& file, std::string_view bytes) {
  OutputFile output(file);
  output.write(bytes);
  output.commit();
}

void write_gzipped(const fs::path& file, std::string_view bytes) {
  constexpr int kGzipWindow = 15 + 16;
  OutputFile output(file);
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, deflateEnd);
  std::string chunk(kChunk, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    const size_t offered = std::min(bytes.size(), kChunk);
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = kChunk;
    status = deflate(&stream, offered == bytes.size() ? Z_FINISH : Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    output.write({chunk.data(), kChunk - stream.avail_out});
  }
  output.commit();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail_on(folder, "create the folder", error.value());
}

}  // namespace pimcc
