#include "ir/formats/program_file.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/formats/code_file.h"
#include "ir/formats/folder_swap.h"
#include "ir/formats/manifest.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "config.json";
constexpr const char* kWeights = "weights.bin";
constexpr const char* kConstants = "memory.bin";
constexpr const char* kLayers = "layers.json";
constexpr const char* kPrefillPrefix = "prefill.";
constexpr const char* kOwnFilesKey = "pimcc_files";

template <typename T>
std::string_view as_text(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_code_file(const std::string& name) {
  if (!name.starts_with("core_")) return false;
  const size_t dot = name.find_first_not_of("0123456789", 5);
  return dot > 5 && dot != std::string::npos && (name.substr(dot) == ".json" || name.substr(dot) == ".pim");
}

bool is_json_with(const fs::path& file, std::string_view key) try {
  return fs::is_regular_file(file) && Json::read(file).find(key) != nullptr;
} catch (const UserError&) {
  return false;
}

/// The names that an earlier write_program may have left in the folder.
std::set<std::string> own_names(const fs::path& folder) {
  std::set<std::string> names;
  if (is_json_with(folder / kCalibrationFile, "conditions")) names.insert(kCalibrationFile);
  if (holds_measurements(folder)) names.insert(kMeasurementsFile);
  try {
    const Json manifest = Json::read(folder / kManifest);
    for (const Json& name : manifest.at(kOwnFilesKey).items()) names.insert(name.as_string());
    const int64_t cores = std::min(manifest.at("core_cnt").as_int(), limits::kCores);
    for (int64_t core = 0; core < cores; ++core)
      names.insert({fmt::format("core_{}.json", core), fmt::format("core_{}.pim", core)});
  } catch (const UserError&) {
    names.clear();  // no manifest, or someone else's
  }
  return names;
}

/// The earlier program's files. Refuses the folder if another file has one of the `wanted` names or looks like code.
std::vector<std::string> replaceable_files(const fs::path& folder, const std::set<std::string>& wanted) {
  if (folder.empty()) fail("the program's folder has an empty name; name one");
  if (!is_present(folder)) return {};
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail("cannot write a program into '{}': {}", folder.string(), error.message());
  const std::set<std::string> listed = own_names(folder);
  std::vector<std::string> own;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename().string();
    if (!entry.is_directory(error) && listed.contains(name)) {
      own.push_back(name);
    } else if (wanted.contains(name) || is_code_file(name)) {
      fail("'{}' was not written by pimcc, which will not replace it; move it, or choose another folder",
           entry.path().string());
    }
  }
  return own;
}

void write_code_json(std::span<const Instruction> code, const fs::path& file) {
  constexpr size_t kBatch = 8192;
  OutputFile output(file);
  std::string text = "[";
  for (size_t first = 0; first < code.size(); first += kBatch) {
    append_code_json(code.subspan(first, std::min(kBatch, code.size() - first)), text);
    output.write(text);
    text = ",";
  }
  output.write(code.empty() ? "[]\n" : "\n]\n");
  output.commit();
}

void write_code_binary(std::span<const Instruction> code, const fs::path& file) {
  OutputFile output(file);
  output.write(binary_code_header(std::ssize(code)));
  output.write(as_text(code));
  output.commit();
}

/// False if the folder has appeared meanwhile.
bool move_to_new_folder(const Aside& aside, const fs::path& folder) {
  std::error_code error;
  without_interrupts([&] { fs::rename(aside.path(), folder, error); });
  if (error && !is_present(folder)) throw std::system_error(error);
  return !error;
}

template <typename Read>
auto naming(const fs::path& file, Read read) {
  try {
    return read();
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

FloatBuffer map_floats(const fs::path& file) {
  const MappedFile mapped = map_file(file);
  if (mapped.bytes.size() % sizeof(float) != 0) fail("'{}' is cut short: it ends within a float32", file.string());
  return {mapped.owner, {reinterpret_cast<const float*>(mapped.bytes.data()), mapped.bytes.size() / sizeof(float)}};
}

std::vector<Instruction> read_code(const fs::path& folder, const std::string& prefix, size_t core) {
  const fs::path binary = folder / fmt::format("{}core_{}.pim", prefix, core);
  const bool is_binary = is_present(binary);
  const fs::path file = is_binary ? binary : folder / fmt::format("{}core_{}.json", prefix, core);
  const MappedFile mapped = map_file(file);
  return naming(file, [&] { return is_binary ? parse_code_binary(mapped.bytes) : parse_code_json(mapped.bytes); });
}

/// The program whose files begin with `prefix`. All of a folder's share its weights.
Program read_files(const fs::path& folder, const std::string& prefix) {
  const fs::path manifest_file = folder / (prefix + kManifest);
  const fs::path layers_file = folder / (prefix + kLayers);
  Json manifest = Json::read(manifest_file);
  const bool is_ours = manifest.is_object() && manifest.find(kOwnFilesKey) != nullptr;
  const bool has_prefill = is_ours && manifest.find(kPrefillKey) != nullptr;
  Program program = naming(manifest_file, [&] { return program_from_manifest(std::move(manifest)); });
  // The layers are one more job, beside the cores.
  parallel_for(1 + std::ssize(program.cores), [&](int64_t job) {
    if (job > 0) {
      program.cores[job - 1].code = read_code(folder, prefix, job - 1);
    } else if (is_ours && is_present(layers_file)) {
      const Json layers = Json::read(layers_file);
      naming(layers_file, [&] { read_layers(layers, program); });
    }
  });
  if (!program.timing_only) {
    program.weights = map_floats(folder / kWeights);
    program.constants = map_floats(folder / (prefix + kConstants));
  }
  if (has_prefill && prefix.empty())
    program.prefill = std::make_shared<const Program>(read_files(folder, kPrefillPrefix));
  if (prefix.empty() && fs::is_regular_file(folder / kCalibrationFile))
    program.calibration = read_file(folder / kCalibrationFile);
  return program;
}

Program read_folder(const fs::path& folder) {
  const SettledFolder settled(folder, PathLock::Mode::Shared);
  if (!is_present(folder / kManifest)) {
    fail("'{}' is not a program: it has no {}; make one with {}", folder.string(), kManifest, command_ref("compile"));
  }
  return read_files(folder, "");
}

/// By name: what writes the file.
using FileWriters = std::map<std::string, std::function<void(const fs::path&)>>;

/// All but the weights. The manifest lists `own_files`.
void add_files(FileWriters& files, const Program& program, const std::string& prefix, ProgramFormat format,
               const std::vector<std::string>& own_files) {
  files[prefix + kConstants] = [&](const fs::path& file) { write_file(file, as_text(program.constants.values())); };
  files[prefix + kLayers] = [&](const fs::path& file) { write_file(file, layers_to_json(program).pretty()); };
  files[prefix + kManifest] = [&](const fs::path& file) {
    write_file(file, manifest_to_json(program).set(kOwnFilesKey, own_files).pretty());
  };
  for (size_t core = 0; core < program.cores.size(); ++core) {
    const std::vector<Instruction>& code = program.cores[core].code;
    const std::string stem = fmt::format("{}core_{}", prefix, core);
    if (format != ProgramFormat::Binary)
      files[stem + ".json"] = [&](const fs::path& file) { write_code_json(code, file); };
    if (format != ProgramFormat::Json)
      files[stem + ".pim"] = [&](const fs::path& file) { write_code_binary(code, file); };
  }
}

}  // namespace

bool holds_program(const fs::path& folder) { return is_json_with(folder / kManifest, "core_cnt"); }

bool holds_measurements(const fs::path& folder) { return is_json_with(folder / kMeasurementsFile, kMeasurementsKey); }

bool is_program_file_name(std::string name) {
  if (name == kWeights || name == kCalibrationFile || name == kMeasurementsFile) return true;
  if (name.starts_with(kPrefillPrefix)) name.erase(0, std::string_view(kPrefillPrefix).size());
  return name == kManifest || name == kConstants || name == kLayers || is_code_file(name);
}

void check_program_folder(const fs::path& folder) {
  const SettledFolder settled(folder, PathLock::Mode::Shared);
  replaceable_files(folder, {kManifest, kWeights, kConstants, kLayers});
}

void write_program(const Program& program, const fs::path& folder, ProgramFormat format,
                   const std::vector<ExtraFile>& extra_files) {
  FileWriters files;
  std::vector<std::string> listed;  // the main program's code goes without saying
  const std::vector<std::string> none;
  files[kWeights] = [&](const fs::path& file) { write_file(file, as_text(program.weights.values())); };
  add_files(files, program, "", format, listed);
  if (program.prefill) add_files(files, *program.prefill, kPrefillPrefix, format, none);
  if (!program.calibration.empty())
    files[kCalibrationFile] = [&](const fs::path& file) { write_file(file, program.calibration); };
  for (const ExtraFile& extra : extra_files)
    files[extra.name] = [&](const fs::path& file) { write_file(file, extra.content); };
  for (const auto& [name, writer] : files) {
    if (!is_code_file(name)) listed.push_back(name);
  }
  const std::vector<FileWriters::value_type> jobs(files.begin(), files.end());
  check_program_folder(folder);
  const bool fresh = !is_present(folder);
  const fs::path target = fs::absolute(folder / "").parent_path();
  sweep_asides(target.parent_path());
  sweep_asides(target);
  try {
    make_folder(target.parent_path());
    Aside written(fresh ? target.parent_path() : target, Aside::Kind::Folder);
    const fs::path& aside = written.path();
    parallel_for(std::ssize(jobs), [&](int64_t job) { jobs[job].second(aside / jobs[job].first); });
    if (fresh && move_to_new_folder(written, target)) return;
    const SettledFolder settled(target, PathLock::Mode::Exclusive);
    settled.swap_in(aside, replaceable_files(folder, {listed.begin(), listed.end()}));
  } catch (const std::runtime_error& error) {
    fail("the program was not written to '{}': {}", folder.string(), error.what());
  }
}

Program read_program(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return read_folder(path);
  if (path.extension() == ".onnx") {
    fail("'{}' is a model, not a program; use {}, or {} first", path.string(), command_ref("run"),
         command_ref("compile"));
  }
  const std::string text = read_maybe_gzipped(path);
  return naming(path, [&] { return parse_single_file(text); });
}

void write_pimsim_program(const Program& program, const fs::path& file) {
  const Json manifest = manifest_to_json(program);
  const Json config =
      Json::object().set("core_cnt", program.cores.size()).set("array_group_map", manifest.at("array_group_map"));
  std::string text = "{\"config\": " + config.dump();
  for (size_t core = 0; core < program.cores.size(); ++core) {
    text += fmt::format(",\n\"core{}\": [", core);
    append_code_json(program.cores[core].code, text);
    text += "]";
  }
  write_gzipped(file, text += "}\n");
}

}  // namespace pimcc
