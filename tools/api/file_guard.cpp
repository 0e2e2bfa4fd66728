#include "tools/api/file_guard.h"

#include "ir/base/error.h"
#include "ir/formats/program_file.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// Where a write to the path would land. It follows links to files that do not exist yet, too.
fs::path resolved(const fs::path& spelling) {
  constexpr int kMostLinks = 40;
  fs::path path = fs::absolute(spelling);
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code error;
    fs::path next = fs::weakly_canonical(path, error);
    if (error) break;
    if (!next.has_filename()) next = next.parent_path();
    if (fs::is_symlink(next, error)) next = next.parent_path() / fs::read_symlink(next, error);
    if (next == path) break;
    path = next;
  }
  return path;
}

/// A file or a folder that an option names.
struct Place {
  Place(std::string named_by, const fs::path& given)
      : option(std::move(named_by)), spelling(given), path(resolved(given)) {}

  std::string option;  // as messages name it
  fs::path spelling;
  fs::path path;
};

struct Destination : Place {
  Destination(const Option& row, const OutputPlace& output) : Place(row.reference(), output.path), kind(output.kind) {}

  /// What is there already, or for a single file what will be.
  std::vector<Place> files() const {
    if (!is_folder(kind)) return {*this};
    std::vector<Place> found;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
      const fs::path name = entry.path().filename();
      if (writes_name(kind, name.string())) found.emplace_back(option, spelling / name);
    }
    return found;
  }

  /// Whether it may write a file at `other`, or where `other` needs a folder.
  bool takes(fs::path other) const {
    for (; other.has_relative_path(); other = other.parent_path()) {
      const bool is_taken =
          is_folder(kind) ? other.parent_path() == path && writes_name(kind, other.filename().string()) : other == path;
      if (is_taken) return true;
    }
    return false;
  }

  bool is_part_of_program() const { return kind == FileKind::Program || kind == FileKind::Calibration; }

  std::string remedy() const { return fmt::format("choose another {}", is_folder(kind) ? "folder" : "name"); }

  FileKind kind;
};

void spare_inputs(const Destination& output, const std::vector<Place>& files, const std::vector<Place>& inputs) {
  for (const Place& input : inputs) {
    std::error_code ignored;
    const auto is_input = [&](const Place& file) { return fs::equivalent(file.path, input.path, ignored); };
    if (!output.takes(input.path) && std::ranges::none_of(files, is_input)) continue;
    fail("{} would overwrite '{}', which is read as {}; {}", output.option, input.spelling.string(), input.option,
         output.remedy());
  }
}

void spare_other_output(const Destination& output, const Destination& other) {
  if (output.is_part_of_program() && other.is_part_of_program()) return;
  std::vector<Place> places = other.files();
  places.push_back(other);
  for (const Place& place : places) {
    if (!output.takes(place.path)) continue;
    fail("{} and {} would both write '{}'; give each a name of its own", output.option, other.option,
         place.spelling.string());
  }
}

void spare_existing(const Destination& output, const Place& file) {
  const std::string name = file.spelling.string();
  const bool is_foreign = !output.is_part_of_program() && writes_name(FileKind::Program, file.path.filename().string());
  if (is_foreign && holds_program(file.path.parent_path())) {
    fail("{} would write '{}', a name that belongs to the program in that folder; {}", output.option, name,
         output.remedy());
  }
  std::error_code ignored;
  if (fs::is_regular_file(file.path, ignored) && !is_of_kind(file.path, output.kind)) {
    fail("{} would overwrite '{}', which is not {} that pimcc wrote; move that file, or {}", output.option, name,
         describe(output.kind), output.remedy());
  }
}

void check_place(const Destination& output) {
  if (output.kind == FileKind::Program) return check_program_folder(output.spelling);
  const std::string name = output.spelling.string();
  std::error_code ignored;
  if (!is_folder(output.kind) && fs::is_directory(output.path, ignored))
    fail("{} takes a file, and '{}' is a folder; name a file in it", output.option, name);
  for (fs::path folder = is_folder(output.kind) ? output.path : output.path.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (fs::is_regular_file(folder, ignored))
      fail("{} cannot write '{}', since '{}' is a file; {}", output.option, name, folder.string(), output.remedy());
  }
}

}  // namespace

void guard_files(const OptionTable& table) {
  std::vector<Destination> outputs;
  for (const Option& row : table.rows()) {
    if (!row.outputs) continue;
    for (const OutputPlace& output : row.outputs()) {
      std::error_code ignored;
      const bool is_stream = fs::is_other(output.path, ignored);  // such as /dev/null, which keeps nothing
      if (!output.path.empty() && !is_stream) outputs.emplace_back(row, output);
    }
  }
  if (outputs.empty()) return;
  std::vector<Place> inputs;
  for (const Option& row : table.rows()) {
    for (const std::string& file : table.inputs_of(row)) inputs.emplace_back(row.reference(), file);
  }
  for (const Destination& output : outputs) {
    const std::vector<Place> files = output.files();
    spare_inputs(output, files, inputs);
    for (const Destination& other : outputs) {
      if (&other != &output) spare_other_output(output, other);
    }
    for (const Place& file : files) spare_existing(output, file);
    check_place(output);
  }
}

}  // namespace pimcc::api
