#include "tools/studies/check/simulation_data.h"

#include <algorithm>
#include <array>
#include <map>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "tools/driver/parsing.h"
#include "tools/driver/tensor_files.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// Of files with one stem, the first of these counts.
constexpr std::array kExtensions = {".npy", ".npz", ".pb"};

/// The files <kind>_<i> of the folder, by i.
std::map<size_t, fs::path> find_numbered(const fs::path& folder, const std::string& kind) {
  constexpr int64_t kMostFiles = 100'000;
  std::map<size_t, fs::path> files;
  for (const char* extension : kExtensions) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string stem = entry.path().stem().string();
      const size_t digits = kind.size() + 1;
      if (entry.path().extension() != extension || !stem.starts_with(kind + "_") || stem.size() == digits ||
          stem.find_first_not_of("0123456789", digits) != std::string::npos)
        continue;
      files.emplace(parse_integer(entry.path().string(), stem.substr(digits), {0, kMostFiles}), entry.path());
    }
  }
  return files;
}

std::vector<std::optional<Tensor>> read_numbered(const SimulationSettings& settings, const std::string& kind) {
  std::vector<std::optional<Tensor>> tensors;
  for (const auto& [index, file] : find_numbered(settings.data, kind)) {
    tensors.resize(index + 1);
    tensors[index] = read_named_tensor(file, file.stem().string());
  }
  return tensors;
}

size_t position_of(const std::string& name, const std::vector<std::string>& names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return found - names.begin();
  const std::string suggestion = did_you_mean(name, names);
  fail("there is no input '{}'{} The inputs are: {}", name, suggestion.empty() ? "." : suggestion, join(names, ", "));
}

/// A name may itself hold `=`, so the known names are tried first. A lone input needs no name.
std::pair<size_t, std::string> match_input(const std::string& argument, const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (argument.starts_with(names[i] + "=")) return {i, argument.substr(names[i].size() + 1)};
  }
  if (names.size() == 1 && argument.find('=') == std::string::npos) return {0, argument};
  const auto [name, file] = split_assignment(option_ref("input"), argument);
  return {position_of(name, names), file};
}

}  // namespace

std::vector<std::string> data_files(const std::string& folder) {
  std::vector<std::string> files;
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) return files;
  for (const char* kind : {"input", "output"}) {
    for (auto [index, file] : find_numbered(folder, kind)) {
      files.push_back(file.string());
      if (file.extension() != kExtensions.front())
        files.push_back(file.replace_extension(kExtensions.front()).string());
    }
  }
  return files;
}

SimulationData load_simulation_data(const SimulationSettings& settings, const std::vector<std::string>& input_names) {
  SimulationData data;
  if (!settings.data.empty()) {
    if (!fs::is_directory(settings.data))
      fail("{} names '{}', which is not a folder", option_ref("data"), settings.data);
    data.inputs = read_numbered(settings, "input");
    data.expected = read_numbered(settings, "output");
    if (data.inputs.empty() && data.expected.empty()) {
      fail("'{}' holds no input_<i> or output_<i> file, as .npy, .npz or .pb", settings.data);
    }
    if (data.inputs.size() > input_names.size()) {
      fail("'{}' holds input_{}, but there are only {} inputs", settings.data, data.inputs.size() - 1,
           input_names.size());
    }
  }
  data.inputs.resize(input_names.size());
  for (const std::string& argument : settings.input_files) {
    if (input_names.size() > 1 && argument.ends_with(".npz") && argument.find('=') == std::string::npos) {
      for (size_t i = 0; i < input_names.size(); ++i)
        data.inputs[i] = read_named_tensor(argument + ":" + input_names[i], input_names[i]);
      continue;
    }
    const auto [index, file] = match_input(argument, input_names);
    data.inputs[index] = read_named_tensor(file, input_names[index]);
  }
  for (const auto& [name, tensor] : settings.inputs) data.inputs[position_of(name, input_names)] = tensor;
  return data;
}

std::vector<Tensor> all_inputs(const Program& program, std::vector<std::optional<Tensor>> given) {
  std::vector<Tensor> inputs;
  for (std::optional<Tensor>& input : given) {
    const std::string& name = program.inputs[inputs.size()].name;
    if (!input) {
      fail("the input '{}' is missing; give {}, or {} with input_{}.npy", name, option_ref("input", name + "=FILE"),
           option_ref("data"), inputs.size());
    }
    inputs.push_back(std::move(*input));
  }
  return inputs;
}

}  // namespace pimcc::api
