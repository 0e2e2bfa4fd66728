#include "ir/target/presets.h"

#include <map>
#include <mutex>

namespace pimcc {

/// One JSON object with each file under its name, which ir/CMakeLists.txt puts together.
extern const char* const kPresetFiles;

namespace {

/// The first file is no chip of its own: all others begin from it, or from an earlier one that they name.
const Json& preset_files() {
  static const Json kFiles = Json::parse(kPresetFiles, "the presets");
  return kFiles;
}

}  // namespace

std::vector<std::string> chip_preset_names() {
  std::vector<std::string> names;
  for (const Json& file : std::span(preset_files().members()).subspan(1)) names.push_back(file.key());
  return names;
}

ChipHistory preset_history(std::string_view name) {
  const std::string& first = preset_files().members().front().key();
  const Json& file = preset_files().at(name);
  const Json* named = file.find("preset");
  ChipHistory history = name == first ? ChipHistory{} : preset_history(named != nullptr ? named->as_string() : first);
  Chip base = history.empty() ? Chip{} : history.back().description.chip();
  base.name = name;
  const std::vector<ChipSetting> settings = settings_in(Json(file).erase({"preset", "sources"}));
  history.push_back({std::string(name), ChipDescription(std::move(base), settings), sources_in(file), true});
  return history;
}

const Chip* find_preset(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, Chip, std::less<>> made;
  const Json* file = preset_files().find(name);
  if (file == nullptr || file->key() == preset_files().members().front().key()) return nullptr;
  const std::scoped_lock lock(mutex);
  const auto found = made.find(name);
  if (found != made.end()) return &found->second;
  return &made.emplace(name, preset_history(name).back().description.chip()).first->second;
}

}  // namespace pimcc
