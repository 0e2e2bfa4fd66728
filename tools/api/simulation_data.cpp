#include "tools/api/simulation_data.h"

#include <algorithm>

#include "frontend/tensor_proto.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "ir/support/wording.h"
#include "tools/api/options.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

/// The files <kind>_<i>.npy or .pb of the folder, by i.
std::vector<std::optional<Tensor>> read_numbered(const fs::path& folder, const std::string& kind) {
  constexpr int64_t kMostFiles = 100'000;
  std::vector<std::optional<Tensor>> tensors;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string stem = entry.path().stem().string();
    const fs::path extension = entry.path().extension();
    const size_t digits = kind.size() + 1;
    if (!stem.starts_with(kind + "_") || stem.size() == digits ||
        stem.find_first_not_of("0123456789", digits) != std::string::npos)
      continue;
    if (extension != ".npy" && (extension != ".pb" || fs::exists(folder / (stem + ".npy")))) continue;
    const auto index = static_cast<size_t>(parse_integer(entry.path().string(), stem.substr(digits), {0, kMostFiles}));
    tensors.resize(std::max(tensors.size(), index + 1));
    tensors[index] = read_tensor_file(entry.path());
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

SimulationData load_simulation_data(const SimulationSettings& settings, const std::vector<std::string>& input_names) {
  SimulationData data;
  if (!settings.data.empty()) {
    if (!fs::is_directory(settings.data))
      fail("{} names '{}', which is not a folder", option_ref("data"), settings.data);
    data.inputs = read_numbered(settings.data, "input");
    data.expected = read_numbered(settings.data, "output");
    if (data.inputs.empty() && data.expected.empty()) {
      fail("'{}' holds no input_<i> or output_<i> file, as .npy or .pb", settings.data);
    }
    if (data.inputs.size() > input_names.size()) {
      fail("'{}' holds input_{}, but there are only {} inputs", settings.data, data.inputs.size() - 1,
           input_names.size());
    }
  }
  data.inputs.resize(input_names.size());
  for (const std::string& argument : settings.input_files) {
    const auto [index, file] = match_input(argument, input_names);
    data.inputs[index] = read_tensor_file(file);
  }
  for (const auto& [name, tensor] : settings.inputs) data.inputs[position_of(name, input_names)] = tensor;
  return data;
}

}  // namespace pimcc::api
