#include "ir/target/description.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"

namespace pimcc {
namespace {

using Stated = std::map<std::string, std::string>;

/// An energy for each bit stands for those of a whole access or flit.
struct BitCost {
  const char* name;
  std::string_view bytes_key;
  std::vector<std::string_view> keys;
};

const std::vector<BitCost>& bit_costs() {
  static const std::vector<BitCost> kCosts = {
      {"local_memory.bit_energy", "local_memory.width", {"local_memory.read_energy", "local_memory.write_energy"}},
      {"global_memory.bit_energy", "global_memory.width", {"global_memory.read_energy", "global_memory.write_energy"}},
      {"cluster_memory.bit_energy",
       "cluster_memory.width",
       {"cluster_memory.read_energy", "cluster_memory.write_energy"}},
      {"shared_memory.bit_energy", "shared_memory.width", {"shared_memory.read_energy", "shared_memory.write_energy"}},
      {"network.bit_energy", "network.bus_width", {"network.flit_energy"}},
      {"network.hop_bit_energy", "network.bus_width", {"network.hop_energy"}}};
  return kCosts;
}

double& cost_of(Chip& chip, const ChipKey& key) { return *std::get<double*>(key.field(chip)); }

void apply_bit_costs(Chip& chip, const Stated& stated) {
  for (const BitCost& cost : bit_costs()) {
    if (!stated.contains(cost.name)) continue;
    double bit_pj = 0;
    assign_field(&bit_pj, {Quantity::Picojoules}, stated.at(cost.name), cost.name);
    const double bits = real(8 * find_chip_key(cost.bytes_key)->value(chip).as_int());
    for (const std::string_view key : cost.keys) cost_of(chip, *find_chip_key(key)) = bit_pj * bits;
  }
}

constexpr std::array<std::pair<const char*, Memory Chip::*>, 4> kBandwidths = {{
    {"local_memory.bandwidth", &Chip::local_memory},
    {"cluster_memory.bandwidth", &Chip::cluster_memory},
    {"shared_memory.bandwidth", &Chip::shared_memory},
    {"global_memory.bandwidth", &Chip::global_memory},
}};

/// A bandwidth stands for the time of an access, in either direction.
void apply_bandwidths(Chip& chip, const Stated& stated, std::vector<const ChipKey*>& unstated) {
  for (const auto& [key, member] : kBandwidths) {
    if (!stated.contains(key)) continue;
    double bytes_per_ns = 0;
    assign_field(&bytes_per_ns, {Quantity::Bandwidth, 1e-6, 1e9}, stated.at(key), key);
    const std::string_view memory_name = std::string_view(key).substr(0, std::string_view(key).find('.') + 1);
    for (const char* timing : {"period", "read_cycles", "write_cycles"}) {
      if (stated.contains(std::string(memory_name) + timing))
        fail("'{}' sets the time of an access, and so does '{}{}'; leave out one", key, memory_name, timing);
      std::erase(unstated, find_chip_key(std::string(memory_name) + timing));
    }
    Memory& memory = chip.*member;
    memory.read_cycles = memory.write_cycles = 1;
    memory.period_ns = real(memory.width * memory.banks) / bytes_per_ns;
  }
}

std::string_view part_of(const ChipKey& key) { return key.name.substr(0, key.name.find('.')); }

/// A part's work may be given as a power or as an energy, and the whole array's as one energy. Stating one form clears
/// the others, unless they are stated too.
void clear_other_forms(Chip& chip, const Stated& stated) {
  const auto is_stated = [&](const ChipKey& key) { return stated.contains(std::string(key.name)); };
  const bool by_product = stated.contains("crossbar.product_energy") && chip.crossbar.product_pj > 0;
  for (const ChipKey& key : chip_keys()) {
    if (!key.has(kArrayWork) || is_stated(key)) continue;
    const auto replaces = [&](const ChipKey& other) {
      return other.has(kArrayWork) && part_of(other) == part_of(key) && is_stated(other);
    };
    if (by_product || std::ranges::any_of(chip_keys(), replaces)) cost_of(chip, key) = 0;
  }
}

void lay_out_network(Chip& chip, const Chip& base, const Stated& stated) {
  Network& network = chip.network;
  const bool has_rows = stated.contains("network.rows");
  const bool has_columns = stated.contains("network.columns");
  if (has_rows && !has_columns) network.columns = ceil_div(chip.cores, network.rows);
  if (has_columns && !has_rows) network.rows = ceil_div(chip.cores, network.columns);
  if (!has_rows && !has_columns && chip.cores != base.cores) chip.build_mesh();
  for (const auto& [key, value] : stated) {
    if (key.starts_with("network.") && key != "network.bus_width" && key != "network.multicast") network.table.reset();
  }
}

Chip with_stated_chips(const Chip& chip, const std::string& value) {
  const bool as_needed = lower_case(trim(value)) == "auto";
  int64_t count = 1;
  try {
    if (!as_needed) assign_field(&count, {Quantity::Plain, 1, limits::kCores}, value, "chips");
  } catch (const UserError&) {
    fail("'chips' must be auto or a whole number from 1 to {}, not '{}'", limits::kCores, value);
  }
  Chip several = chip.with_chips(count);
  several.chips_as_needed = as_needed;
  return several;
}

void flatten(const Json& object, const std::string& prefix, std::vector<ChipSetting>& settings) {
  for (const Json& member : object.members()) {
    const std::string key = prefix + member.key();
    if (member.is_object()) {
      flatten(member, key + ".", settings);
    } else if (key.ends_with("crossbar.size") && member.is_array() && member.items().size() == 2) {
      settings.push_back({key, member.items()[0].dump() + "x" + member.items()[1].dump()});
    } else {
      settings.push_back({key, member.is_string() ? member.as_string() : member.dump()});
    }
  }
}

}  // namespace

ChipDescription::ChipDescription(Chip base, const std::vector<ChipSetting>& settings) : base_(std::move(base)) {
  base_.description.reset();
  state(settings);
}

void ChipDescription::state(const std::vector<ChipSetting>& settings) {
  static const std::vector<std::string> kNames = chip_key_names();
  for (const auto& [key, value] : settings) {
    if (std::ranges::find(kNames, key) == kNames.end() && key != kFirstKindKey && !split_kind_key(key)) {
      const std::string suggestion = did_you_mean(key, kNames);
      fail("unknown chip key '{}'{}", key,
           suggestion.empty() ? "; " + command_ref("chip") + " prints every key" : suggestion);
    }
    stated_[key] = value;
  }
}

/// A key that is stated by its own name wins over a shorthand for it.
Stated ChipDescription::spelt_out() const {
  Stated keys = stated_;
  if (const auto size = keys.extract("crossbar.size")) {
    const std::vector<std::string> sides = split_extents(size.mapped());
    if (sides.size() > 2) fail("'crossbar.size' must be ROWS or ROWSxCOLUMNS, not '{}'", size.mapped());
    keys.emplace("crossbar.rows", sides.front());
    keys.emplace("crossbar.columns", sides.back());
  }
  if (const auto rules = keys.extract("timing_rules")) {
    const std::string& name = rules.mapped();
    if (name != "pimsim" && name != "strict") fail("'timing_rules' must be pimsim or strict, not '{}'", name);
    const Chip ruled{.rules = name == "strict" ? base_.strict_rules : TimingRules::pimsim()};
    for (const ChipKey& key : chip_keys()) {
      if (part_of(key) == "rules") keys.emplace(key.name, key.value(ruled).dump());
    }
  }
  return keys;
}

std::set<std::string> ChipDescription::stated_keys() const {
  std::set<std::string> keys;
  for (const auto& [key, value] : spelt_out()) keys.insert(key);
  for (const BitCost& cost : bit_costs()) {
    if (keys.contains(cost.name)) std::ranges::for_each(cost.keys, [&](std::string_view key) { keys.emplace(key); });
  }
  return keys;
}

Chip ChipDescription::chip() const {
  const Stated stated = spelt_out();
  const Chip base = base_.with_chips(1);
  Chip chip = base;
  chip.cores = base.cores_of_kind(0);
  chip.other_kinds.clear();
  // The supply follows the node even where no cost does, so that it stays in the node's range.
  const ChipKey* const supply = find_chip_key("technology.voltage");
  std::vector<const ChipKey*> unstated;
  for (const ChipKey& key : chip_keys()) {
    if (const auto found = stated.find(std::string(key.name)); found != stated.end()) {
      key.assign(chip, found->second);
    } else {
      unstated.push_back(&key);
    }
  }
  apply_bandwidths(chip, stated, unstated);
  for (const ChipKey* key : unstated) {
    if (chip.scaling.enabled || key == supply) key->scale(chip, base);
  }
  apply_bit_costs(chip, stated);
  clear_other_forms(chip, stated);
  validate_cores(chip);  // or a further kind would get the blame for what all share
  add_other_kinds(chip, base, stated);
  lay_out_network(chip, base, stated);

  if (stated.contains("chips")) {
    chip = with_stated_chips(chip, stated.at("chips"));
  } else {
    chip = chip.with_chips(base_.chips);
    chip.chips_as_needed = base_.chips_as_needed;
  }
  validate(chip);
  return chip;
}

std::vector<ChipSetting> settings_in(const Json& object) {
  std::vector<ChipSetting> settings;
  flatten(object, "", settings);
  return settings;
}

std::vector<ChipSetting> sources_in(const Json& file) {
  const Json* sources = file.find("sources");
  if (sources == nullptr) return {};
  if (!sources->is_object()) fail(R"('sources' must be an object, such as {{"adc.*": "table 2 of our paper"}})");
  return settings_in(*sources);
}

std::vector<std::string> chip_key_names() {
  std::vector<std::string> names = {"timing_rules", "crossbar.size", "chips"};
  for (const ChipKey& key : chip_keys()) names.emplace_back(key.name);
  for (const BitCost& cost : bit_costs()) names.emplace_back(cost.name);
  for (const auto& bandwidth : kBandwidths) names.emplace_back(bandwidth.first);
  return names;
}

void apply_settings(Chip& chip, const std::vector<ChipSetting>& settings) {
  Chip plain = chip;
  plain.description.reset();
  // A chip whose fields were changed by hand is no longer what its description says.
  const bool is_as_described = chip.description && chip.description->chip() == plain;
  ChipDescription description = is_as_described ? *chip.description : ChipDescription(plain);
  description.state(settings);
  chip = description.chip();
  chip.description = std::make_shared<const ChipDescription>(std::move(description));
}

}  // namespace pimcc
