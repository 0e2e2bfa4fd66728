#include "ir/formats/chip_file.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/formats/pimsim_chip.h"
#include "ir/formats/versions.h"
#include "ir/target/cell_table.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRulePrefix = "rules.";

std::vector<ChipSetting> settings_of_file(Json file) {
  return settings_in(file.erase(
      {"preset", "name", version_key(Format::Chip), "strict_without", "network_table", "cell_table", "sources"}));
}

std::vector<double> read_network_table(const Json& json, int64_t cores) {
  std::vector<double> costs;
  for (const Json& cost : json.items()) costs.push_back(cost.as_double());
  const bool in_range = std::all_of(costs.begin(), costs.end(), [](double cost) { return cost >= 0 && cost <= 1e9; });
  if (!in_range || std::ssize(costs) != (cores + 1) * (cores + 1)) {
    fail("'network_table.{}' must hold {} x {} costs, none negative", json.key(), cores + 1, cores + 1);
  }
  return costs;
}

void read_strict_rules(const Json& file, Chip& chip) {
  const Json* left_out = file.find("strict_without");
  if (left_out == nullptr) return;
  Chip ruled;
  for (const Json& name : left_out->items()) {
    const ChipKey* rule = find_chip_key(std::string(kRulePrefix) + name.as_string());
    if (rule == nullptr) fail("'strict_without' has '{}', which is none of the 'rules'", name.as_string());
    rule->assign(ruled, false);
  }
  chip.strict_rules = ruled.rules;
}

Json rules_left_out_of_strict(const Chip& chip) {
  const Chip ruled{.rules = chip.strict_rules};
  Json names = Json::array();
  for (const ChipKey& key : chip_keys()) {
    if (key.name.starts_with(kRulePrefix) && !key.value(ruled).as_bool())
      names.push(key.name.substr(kRulePrefix.size()));
  }
  return names;
}

void write_key(Json& object, const ChipKey& key, const Chip& chip) {
  const size_t dot = key.name.find('.');
  object.child(key.name.substr(0, dot)).set(key.name.substr(dot + 1), key.value(chip));
}

Chip chip_from_native(const Json& file);

Chip preset_of(const Json& file) {
  const Json* stated = file.find("preset");
  if (stated != nullptr && stated->is_object()) return chip_from_native(upgraded(*stated, Format::Chip));
  const std::string_view name = stated != nullptr ? std::string_view(stated->as_string()) : kChipOfFiles;
  const Chip* preset = find_preset(name);
  if (preset == nullptr) fail("'preset' is '{}', but must be one of {}", name, join(chip_preset_names(), ", "));
  return *preset;
}

ChipStep step_of(const Json& file) {
  Chip base = preset_of(file);
  read_strict_rules(file, base);
  if (const Json* name = file.find("name")) base.name = name->as_string();
  if (const Json* table = file.find("cell_table")) {
    base.device.table = std::make_shared<const CellTable>(cell_table_from_json(*table));
    base.device.model = CellModel::Table;
  }
  return {base.name, ChipDescription(base, settings_of_file(file)), sources_in(file)};
}

Chip chip_from_native(const Json& file) {
  Chip chip = step_of(file).description.chip();
  if (const Json* table = file.find("network_table")) {
    chip.network.table =
        std::make_shared<NetworkTable>(NetworkTable{read_network_table(table->at("latency"), chip.cores_per_chip()),
                                                    read_network_table(table->at("energy"), chip.cores_per_chip())});
  }
  return chip;
}

}  // namespace

Chip load_chip(const std::string& name_or_file) {
  if (const Chip* preset = find_preset(name_or_file)) return *preset;
  const fs::path file = name_or_file;
  if (std::error_code ignored; !fs::exists(file, ignored)) {
    fail("the chip '{}' is neither a file nor a preset ({}){}", name_or_file, join(chip_preset_names(), ", "),
         did_you_mean(name_or_file, chip_preset_names()));
  }
  const Json json = Json::read(file);
  try {
    Chip chip = chip_from_json(json, file.parent_path());
    if (json.find("name") == nullptr) chip.name = file.stem().string();
    return chip;
  } catch (const UserError& error) {
    fail("{}: {}", name_or_file, error.what());
  }
}

ChipHistory chip_history(const std::string& name_or_file) {
  if (find_preset(name_or_file) != nullptr) return preset_history(name_or_file);
  const Chip chip = load_chip(name_or_file);
  const Json file = upgraded(Json::read(name_or_file), Format::Chip);
  if (file.find("chip_config") != nullptr) return {{name_or_file, ChipDescription(chip), {}}};
  const Json* preset = file.find("preset");
  ChipHistory history;
  if (preset == nullptr || preset->is_string()) {
    history = preset_history(preset != nullptr ? std::string_view(preset->as_string()) : kChipOfFiles);
  } else {
    history.push_back({"the preset of " + name_or_file, ChipDescription(preset_of(file)), sources_in(*preset)});
  }
  history.push_back(step_of(file));
  history.back().name = name_or_file;
  return history;
}

TargetFacts target_facts(const std::string& name_or_file) {
  if (find_preset(name_or_file) != nullptr || !fs::is_regular_file(name_or_file)) return {};
  const Json json = Json::read(name_or_file);
  if (const Json* config = json.find("chip_config")) return {.unread_costs = unread_pimsim_costs(*config)};
  return {.stated_keys = ChipDescription({}, settings_of_file(json)).stated_keys()};
}

Json chip_to_json(const Chip& chip) {
  Json json = begin_file(Format::Chip).set("name", chip.name);
  if (chip.chips_as_needed) json.set("chips", "auto");
  if (chip.chips > 1) json.set("chips", chip.chips);
  if (!chip.first_kind.empty()) json.set(kFirstKindKey, chip.first_kind);
  Chip single = chip.with_chips(1);
  single.cores = chip.cores_of_kind(0);
  for (const ChipKey& key : chip_keys()) write_key(json, key, single);
  for (int32_t kind = 1; kind < chip.kind_count(); ++kind) {
    const Chip own = chip.of_kind(kind).with_chips(1);
    for (const ChipKey& key : chip_keys()) {
      if (key.is_by_kind()) write_key(json.child("kinds").child(chip.kind_name(kind)), key, own);
    }
  }
  if (chip.strict_rules != TimingRules::strict()) json.set("strict_without", rules_left_out_of_strict(chip));
  if (chip.device.table) json.set("cell_table", cell_table_to_json(*chip.device.table));
  if (const auto& table = chip.network.table)
    json.child("network_table").set("latency", table->latency_ns).set("energy", table->energy_pj);
  return json;
}

Chip chip_from_json(const Json& json, const fs::path& folder) {
  if (!json.is_object()) fail("a chip must be a JSON object, such as {{\"preset\": \"mesh64\"}}");
  const Json file = upgraded(json, Format::Chip);
  const Json* config = file.find("chip_config");
  if (config == nullptr) return chip_from_native(file);
  Chip chip = chip_from_pimsim(*config, folder.string());
  read_strict_rules(file, chip);
  return chip;
}

std::string chip_to_line(const Chip& chip) { return chip_to_json(chip).dump(); }

Chip parse_chip(std::string_view text) { return chip_from_json(Json::parse(text, "the chip")); }

}  // namespace pimcc
