#include "tools/api/sweeps/sweep_file.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/versions.h"

namespace pimcc::api {
namespace {

/// Of a string, a number, or a list of those. Paths gain the folder.
std::vector<std::string> texts_of(const Json& json, const OptionTable& table, const std::filesystem::path& folder) {
  const Option* option = table.find(json.key());
  const bool is_path = option != nullptr && option->kind == OptionKind::InputPath;
  const std::vector<std::string> presets = chip_preset_names();
  std::vector<std::string> texts;
  for (const Json& item : json.is_array() ? json.items() : std::vector<Json>(1, json)) {
    const std::string text = item.is_string() ? item.as_string() : item.dump();
    const bool is_preset = std::find(presets.begin(), presets.end(), text) != presets.end();
    texts.push_back(is_path && !is_preset ? (folder / text).lexically_normal().string() : text);
  }
  return texts;
}

SweepAxis axis_of(const Json& values, const OptionTable& table, const std::filesystem::path& folder) {
  if (values.is_array()) return parse_axis(values.key(), texts_of(values, table, folder));
  return parse_axis(values.key(), texts_of(values, table, folder).front());
}

void apply_entry(const Json& member, const OptionTable& table, const std::filesystem::path& folder) {
  const Option* option = table.find(member.key());
  if (option == nullptr || option->name == "file")
    fail("unknown key '{}'{}", member.key(), did_you_mean(member.key(), table.names()));
  if (option->kind == OptionKind::Flag) {
    if (member.as_bool()) option->set("true");
  } else if (member.is_object()) {
    for (const Json& pair : member.members()) option->set(pair.key() + "=" + join(texts_of(pair, table, folder), ","));
  } else {
    for (const std::string& text : texts_of(member, table, folder)) option->set(text);
  }
}

}  // namespace

void apply_sweep_file(const std::filesystem::path& file, const OptionTable& table, std::vector<SweepAxis>& axes) {
  Json json = Json::read(file);
  try {
    json = upgraded(std::move(json), Format::SweepFile);
    for (const Json& member : json.members()) {
      if (member.key() == "vary" && member.is_object()) {
        for (const Json& values : member.members()) axes.push_back(axis_of(values, table, file.parent_path()));
      } else {
        apply_entry(member, table, file.parent_path());
      }
    }
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace pimcc::api
