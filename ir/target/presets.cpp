#include "ir/target/presets.h"

#include <algorithm>

#include "ir/target/description.h"

namespace pimcc {

/// One JSON object with each file under its name, which ir/CMakeLists.txt puts together.
extern const char* const kPresetFiles;

namespace {

/// The first file is no chip of its own: all others begin from it, or from an earlier one that they name.
const std::vector<Chip>& presets() {
  static const std::vector<Chip> kPresets = [] {
    const Json files = Json::parse(kPresetFiles, "the presets");
    const Chip parts = ChipDescription({}, settings_in(files.members().front())).chip();
    std::vector<Chip> chips;
    for (const Json& file : std::span(files.members()).subspan(1)) {
      const Json* named = file.find("preset");
      const Chip base = named != nullptr ? *std::ranges::find(chips, named->as_string(), &Chip::name) : parts;
      chips.push_back(ChipDescription(base, settings_in(Json(file).erase({"preset"}))).chip());
      chips.back().name = file.key();
    }
    return chips;
  }();
  return kPresets;
}

}  // namespace

std::vector<std::string> chip_preset_names() {
  std::vector<std::string> names;
  for (const Chip& chip : presets()) names.push_back(chip.name);
  return names;
}

const Chip* find_preset(std::string_view name) {
  const auto found = std::ranges::find(presets(), name, &Chip::name);
  return found == presets().end() ? nullptr : &*found;
}

}  // namespace pimcc
