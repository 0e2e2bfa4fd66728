#include "ir/formats/chip_file.h"

#include <algorithm>
#include <map>
#include <optional>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/cell_table.h"
#include "ir/target/chip_keys.h"
#include "ir/target/cost_forms.h"
#include "ir/target/presets.h"
#include "ir/target/scaling.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

std::optional<Chip> find_preset(std::string_view name, int64_t version = kChipFormatVersion) {
  for (const Chip& chip : chip_presets(version)) {
    if (chip.name == name) return chip;
  }
  return std::nullopt;
}

/// Replaces the keys that stand for several others.
std::vector<ChipSetting> expand_shorthands(const std::vector<ChipSetting>& settings, const Chip& chip) {
  std::vector<ChipSetting> expanded;
  for (const auto& [key, value] : settings) {
    if (key == "crossbar.size") {
      const std::vector<std::string> sides = split_extents(value);
      if (sides.size() > 2) fail("'crossbar.size' must be ROWS or ROWSxCOLUMNS, not '{}'", value);
      expanded.push_back({"crossbar.rows", sides.front()});
      expanded.push_back({"crossbar.columns", sides.back()});
    } else if (key == "timing_rules") {
      if (value != "pimsim" && value != "strict") fail("'timing_rules' must be pimsim or strict, not '{}'", value);
      Chip ruled{.rules = value == "strict" ? chip.strict_rules() : TimingRules::pimsim()};
      for (const ChipKey& rule : chip_keys(ruled)) {
        if (rule.name.starts_with("rules.")) expanded.push_back({rule.name, rule.value().dump()});
      }
    } else {
      expanded.push_back({key, value});
    }
  }
  return expanded;
}

void flatten(const Json& object, const std::string& prefix, std::vector<ChipSetting>& settings) {
  for (const Json& member : object.members()) {
    const std::string key = prefix + member.key();
    if (key == "preset" || key == "name" || key == "format_version" || key == "network_table" || key == "cell_table")
      continue;
    if (member.is_object()) {
      flatten(member, key + ".", settings);
    } else if (key == "crossbar.size" && member.is_array() && member.items().size() == 2) {
      settings.push_back({key, member.items()[0].dump() + "x" + member.items()[1].dump()});
    } else {
      const ChipSetting setting{key, member.is_string() ? member.as_string() : member.dump()};
      settings.insert(key == "timing_rules" ? settings.begin() : settings.end(), setting);
    }
  }
}

std::vector<double> read_costs(const Json& json, int64_t cores) {
  std::vector<double> costs;
  for (const Json& cost : json.items()) costs.push_back(cost.as_double());
  const bool in_range = std::all_of(costs.begin(), costs.end(), [](double cost) { return cost >= 0 && cost <= 1e9; });
  if (!in_range || std::ssize(costs) != (cores + 1) * (cores + 1)) {
    fail("'network_table.{}' must hold {} x {} costs, none negative", json.key(), cores + 1, cores + 1);
  }
  return costs;
}

int64_t version_of(const Json& json, int64_t otherwise) {
  const Json* stated = json.find("format_version");
  const int64_t version = stated != nullptr ? stated->as_int() : otherwise;
  if (version > kChipFormatVersion) {
    fail("'format_version' is {}, but this pimcc reads up to {}; use a newer pimcc", version, kChipFormatVersion);
  }
  return std::max<int64_t>(version, 1);
}

Chip chip_from_native(const Json& json, int64_t version) {
  const std::string base = json.find("preset") != nullptr ? json.at("preset").as_string() : std::string(kDefaultChip);
  std::optional<Chip> chip = find_preset(base, version);
  if (!chip && find_preset(base))
    fail("the preset '{}' is newer than 'format_version' {}; leave that key out", base, version);
  if (!chip) fail("'preset' is '{}', but must be one of {}", base, join(chip_preset_names(), ", "));
  if (const Json* name = json.find("name")) chip->name = name->as_string();
  if (const Json* table = json.find("cell_table")) {
    chip->device.table = std::make_shared<const CellTable>(cell_table_from_json(*table));
    chip->device.model = CellModel::Table;
  }
  std::vector<ChipSetting> settings;
  flatten(json, "", settings);
  apply_settings(*chip, settings);
  if (const Json* table = json.find("network_table")) {
    chip->network.table =
        std::make_shared<NetworkTable>(NetworkTable{read_costs(table->at("latency"), chip->cores_per_chip()),
                                                    read_costs(table->at("energy"), chip->cores_per_chip())});
  }
  return *chip;
}

void validate_arrays(const Chip& chip) {
  constexpr int64_t kWidestPulse = 16;
  if (chip.dac.pulse_width && chip.dac.bits > kWidestPulse)
    fail("'dac.bits' is {}, but with 'dac.pulse_width' it can be at most {}", chip.dac.bits, kWidestPulse);
  if (chip.adc.integrated_bits > 0 && chip.adc.integrated_bits < chip.dac.bits) {
    fail("'adc.integrated_bits' is {}, less than one digit of {} 'dac.bits'; raise it, or set it to 0",
         chip.adc.integrated_bits, chip.dac.bits);
  }
  if (chip.crossbar.digital && (chip.dac.pulse_width || chip.adc.integrated_bits > 0 || chip.adc.shared_by > 1)) {
    fail(
        "a 'crossbar.digital' array has no converters; set 'dac.pulse_width' to false, 'adc.integrated_bits' to 0 and "
        "'adc.shared_by' to 1");
  }
  for (const auto& [key, factor] : {std::pair{"scaling.adc_energy_per_bit", chip.scaling.adc_energy_per_bit},
                                    {"scaling.adc_area_per_bit", chip.scaling.adc_area_per_bit}}) {
    if (factor != Scaling::kByTable && factor < 1)
      fail("'{}' is {}, but must be at least 1, or 0 to follow the table", key, factor);
  }
}

void validate_device(const Device& device) {
  if (device.stuck_off + device.stuck_on > 1)
    fail("'device.stuck_off' and 'device.stuck_on' are fractions of all cells, and add up to more than 1");
  constexpr double kLeastRatio = 1.01;
  if (device.on_off_ratio != 0 && device.on_off_ratio < kLeastRatio)
    fail("'device.on_off_ratio' is {}, but must be at least {}, or 0 for infinite", device.on_off_ratio, kLeastRatio);
  if (device.model == CellModel::Table && !device.table)
    fail("'device.model' is table, but the chip has none; give a chip file with a 'cell_table'");
}

void set_chips(Chip& chip, const std::string& value) {
  const bool as_needed = lower_case(trim(value)) == "auto";
  int64_t count = 1;
  try {
    if (!as_needed) ChipKey{"chips", &count, Quantity::Plain, 1, limits::kCores}.assign(value, "chips");
  } catch (const UserError&) {
    fail("'chips' must be auto or a whole number from 1 to {}, not '{}'", limits::kCores, value);
  }
  chip = chip.with_chips(count);
  chip.chips_as_needed = as_needed;
}

void add_tables(const Chip& chip, Json& json) {
  if (chip.device.table) json.set("cell_table", cell_table_to_json(*chip.device.table));
  if (!chip.network.table) return;
  json.child("network_table")
      .set("latency", chip.network.table->latency_ns)
      .set("energy", chip.network.table->energy_pj);
}

}  // namespace

std::vector<std::string> chip_preset_names() {
  std::vector<std::string> names;
  for (const Chip& chip : chip_presets()) names.push_back(chip.name);
  return names;
}

std::vector<std::string> chip_key_names() {
  Chip any;
  std::vector<std::string> names = {"timing_rules", "crossbar.size", "chips"};
  for (const ChipKey& key : chip_keys(any)) names.push_back(key.name);
  for (const std::string& key : bit_cost_keys()) names.push_back(key);
  return names;
}

Chip load_chip(const std::string& name_or_file) {
  if (const std::optional<Chip> preset = find_preset(name_or_file)) return *preset;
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

TargetFacts target_facts(const std::string& name_or_file) {
  if (find_preset(name_or_file) || !fs::is_regular_file(name_or_file)) return {};
  const Json json = Json::read(name_or_file);
  if (const Json* config = json.find("chip_config")) return {.unread_costs = unread_pimsim_costs(*config)};
  std::vector<ChipSetting> settings;
  flatten(json, "", settings);
  return {.stated_keys = keys_set_by(settings)};
}

std::set<std::string> keys_set_by(const std::vector<ChipSetting>& settings) {
  std::set<std::string> keys;
  for (const ChipSetting& setting : expand_shorthands(settings, {})) keys.insert(setting.key);
  return keys;
}

void apply_settings(Chip& chip, const std::vector<ChipSetting>& settings) {
  const Chip single = chip.with_chips(1);
  Chip changed = single;
  const std::vector<ChipKey> keys = chip_keys(changed);
  const std::vector<std::string> names = chip_key_names();
  std::map<std::string, std::string> given;
  for (const auto& [key, value] : expand_shorthands(settings, chip)) {
    if (std::ranges::find(names, key) == names.end()) {
      const std::string suggestion = did_you_mean(key, names);
      fail("unknown chip key '{}'{}", key,
           suggestion.empty() ? "; " + command_ref("chip") + " prints every key" : suggestion);
    }
    given[key] = value;
  }
  const auto assign_all = [&] {
    for (const ChipKey& key : keys) {
      if (given.contains(key.name)) key.assign(given[key.name], key.name);
    }
  };
  assign_all();
  if (changed.scaling.enabled) rescale(changed, single);
  if (changed.cores != single.cores) build_mesh(changed);
  assign_all();  // what the user states wins over what was derived
  reconcile_cost_forms(changed, given);

  Network& network = changed.network;
  const bool has_rows = given.contains("network.rows");
  const bool has_columns = given.contains("network.columns");
  if (has_rows && !has_columns) network.columns = (changed.cores + network.rows - 1) / network.rows;
  if (has_columns && !has_rows) network.rows = (changed.cores + network.columns - 1) / network.columns;
  for (const auto& [key, value] : given) {
    if (key.starts_with("network.") && key != "network.bus_width") network.table.reset();
  }
  changed = changed.with_chips(chip.chips);
  changed.chips_as_needed = chip.chips_as_needed;
  if (given.contains("chips")) set_chips(changed, given["chips"]);
  validate(changed);
  chip = std::move(changed);
}

void validate(const Chip& chips) {
  if (chips.chips > 1 && chips.cores > limits::kCores) {
    fail("{} chips have {} cores, over the limit of {}; use fewer 'chips', with more crossbars in a core", chips.chips,
         chips.cores, limits::kCores);
  }
  Chip chip = chips.with_chips(1);
  for (const ChipKey& key : chip_keys(chip)) key.check(key.name);
  if (chip.network.rows * chip.network.columns < chip.cores) {
    fail("'network.rows' x 'network.columns' is {} x {}, too few for {} cores", chip.network.rows, chip.network.columns,
         chip.cores);
  }
  if (chip.network.global_core >= chip.cores) {
    fail("'network.global_core' is {}, but the chip has cores 0 to {}", chip.network.global_core, chip.cores - 1);
  }
  if (chip.weights_per_row() == 0) {
    fail("a crossbar row of {} {}-bit cells holds no {}-bit{} weight; raise 'crossbar.columns' or 'crossbar.cell_bits'",
         chip.crossbar.columns, chip.crossbar.cell_bits, chip.precision.weight,
         chip.device.differential ? " differential" : "");
  }
  validate_arrays(chip);
  validate_device(chip.device);
}

Json chip_to_json(const Chip& chip) {
  Json json = Json::object().set("format_version", chip.format_version).set("name", chip.name);
  if (chip.chips_as_needed) json.set("chips", "auto");
  if (chip.chips > 1) json.set("chips", chip.chips);
  Chip copy = chip.with_chips(1);
  for (const ChipKey& key : chip_keys(copy)) {
    const size_t dot = key.name.find('.');
    json.child(key.name.substr(0, dot)).set(key.name.substr(dot + 1), key.value());
  }
  add_tables(chip, json);
  return json;
}

Chip chip_from_json(const Json& json, const fs::path& folder, int64_t unstated_version) {
  if (!json.is_object()) fail("a chip must be a JSON object, such as {{\"preset\": \"mesh64\"}}");
  const int64_t version = version_of(json, unstated_version);
  const Json* config = json.find("chip_config");
  if (config == nullptr) return chip_from_native(json, version);
  Chip chip = chip_from_pimsim(*config, folder.string());
  chip.format_version = version;
  return chip;
}

std::string chip_to_line(const Chip& chip) { return chip_to_json(chip).dump(); }

Chip parse_chip(std::string_view text, int64_t unstated_version) {
  return chip_from_json(Json::parse(text, "the chip"), {}, unstated_version);
}

}  // namespace pimcc
