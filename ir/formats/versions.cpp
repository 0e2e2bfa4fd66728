#include "ir/formats/versions.h"

#include <algorithm>

#include "ir/base/enum_table.h"
#include "ir/base/error.h"
#include "ir/target/chip_keys.h"
#include "ir/target/presets.h"

namespace pimcc {

/// By version and name: frozen_presets.json, which ir/CMakeLists.txt builds in.
extern const char* const kFrozenPresets;

namespace {

constexpr std::string_view kUsualKey = "format_version";

struct Versions {
  std::string_view name;
  int64_t newest = 1;
  bool unstated_is_newest = true;  // as in a file that users write by hand; else it is 1
  std::string_view key = kUsualKey;
};

constexpr auto kVersions = enum_table<Format, Versions>({
    {Format::Chip, {"chip format", 3}},
    {Format::Program, {"program format", 3, false}},
    {Format::ProgramLayers, {"format of a program's layers"}},
    {Format::BinaryCode, {"binary code"}},
    {Format::CompileReport, {"compiler's report"}},
    {Format::GraphText, {"graph IR", 2}},
    {Format::LoweredText, {"spatial and core IR", 3}},
    {Format::Plan, {"plan format", 2}},
    {Format::Tasks, {"format of tasks and schedules"}},
    {Format::LayerFile, {"format of settings by layer"}},
    {Format::Calibration, {"calibration format", 2}},
    {Format::SweepFile, {"format of a sweep's file"}},
    {Format::SweepFolder, {.name = "format of a sweep's folder", .key = "sweep_format_version"}},
});

const Versions& versions_of(Format format) { return kVersions[static_cast<size_t>(format)]; }

// Chips. A file of an older version begins from that version's preset, which takes the place of its name.

void freeze_preset(Json& chip, int64_t version) {
  const Json* stated = chip.find("preset");
  if (chip.find("chip_config") != nullptr || (stated != nullptr && !stated->is_string())) return;
  const std::string name = stated != nullptr ? stated->as_string() : "mesh256";
  static const Json kFrozen = Json::parse(kFrozenPresets, "the frozen presets");
  if (const Json* frozen = kFrozen.at(std::to_string(version)).find(name)) {
    chip.set("preset", *frozen);
  } else if (find_preset(name) != nullptr) {
    fail("the preset '{}' is newer than 'format_version' {}; leave that key out", name, version);
  }
}

/// Gives the frozen preset a key that came later, with the value that describes the chip of then.
void add_to_preset(Json& chip, std::string_view key, Json value) {
  const Json* preset = chip.find("preset");
  if (preset != nullptr && preset->is_object()) chip.child("preset").set(key, std::move(value));
}

void leave_out_of_strict(Json& chip, std::initializer_list<const char*> rules) {
  const Json* earlier = chip.find("strict_without");
  Json all = earlier != nullptr && earlier->is_array() ? *earlier : Json::array();
  for (const char* rule : rules) all.push(rule);
  chip.set("strict_without", std::move(all));
}

void upgrade_chip_1(Json& chip) {
  freeze_preset(chip, 1);
  leave_out_of_strict(chip, {"pipelined_links", "link_contention", "packed_elements", "skip_unused_lines"});
}

/// The costs of the fabricated chips' arrays were those of their own process, and all others' were for 32 nm.
Technology technology_of_version_2(const Json& chip) {
  const Json* preset = chip.find("preset");
  const auto is_named = [&](std::string_view name) {
    return std::ranges::any_of(std::array{&chip, preset}, [&](const Json* object) {
      const Json* own = object != nullptr && object->is_object() ? object->find("name") : nullptr;
      return own != nullptr && own->is_string() && own->as_string() == name;
    });
  };
  if (is_named("hermes64")) return {14, 0.85};
  if (is_named("neurram48")) return {130, 1.8};
  return is_named("princeton16") ? Technology{16, 0.8} : Technology{};
}

void upgrade_chip_2(Json& chip) {
  freeze_preset(chip, 2);
  const Technology technology = technology_of_version_2(chip);
  add_to_preset(chip, "technology.node", technology.node_nm);
  add_to_preset(chip, "technology.voltage", technology.volts);
  leave_out_of_strict(chip, {"fractional_cycles", "number_formats"});
  add_to_preset(chip, "rules.number_formats", false);
  add_to_preset(chip, "scaler.time", 0);
  add_to_preset(chip, "scaler.energy", 0);
  add_to_preset(chip, "vector.format", "float32");
  add_to_preset(chip, "vector.function_steps", 1);
  add_to_preset(chip, "rules.fractional_cycles", false);
  add_to_preset(chip, "scaling.converters_follow_size", false);
  // A chip of then had none of these parts, and neither has one with pimsim-nn's defaults.
  constexpr std::array kAbsent = {"core.loops",
                                  "core.duplex",
                                  "core.instruction_",
                                  "crossbar.systolic",
                                  "crossbar.second_set",
                                  "crossbar.bank_",
                                  "line_buffer.",
                                  "accumulator.",
                                  "stages.",
                                  "local_memory.banks",
                                  "local_memory.latency",
                                  "cluster.",
                                  "cluster_memory.",
                                  "shared_memory.",
                                  "global_memory.banks",
                                  "global_memory.latency",
                                  "resident.",
                                  "network.multicast",
                                  "area.buffer_kib",
                                  "area.stage_lane",
                                  "area.duplex",
                                  "area.multicast",
                                  "area.bank",
                                  "area.rob_entry",
                                  "area.loops",
                                  "crossbar.phases",
                                  "precision.cache",
                                  "device.row_resistance",
                                  "device.column_resistance",
                                  "device.dac_noise",
                                  "device.adc_noise",
                                  "device.die_spread",
                                  "crossbar.input_share",
                                  "crossbar.weight_share",
                                  "dac.data_share",
                                  "adc.data_share",
                                  "network.data_share",
                                  "local_memory.port_area",
                                  "global_memory.port_area",
                                  "link.area",
                                  "scaling.width_area_",
                                  "scaling.speed_",
                                  "scaling.cell_",
                                  "scaling.adc_rate_",
                                  "scaling.threshold"};
  const Chip plain;
  for (const ChipKey& key : chip_keys()) {
    if (std::ranges::any_of(kAbsent, [&](std::string_view start) { return key.name.starts_with(start); }))
      add_to_preset(chip, key.name, key.value(plain));
  }
}

// Programs. Unknown keys are ignored, so another compiler may have used a later version's names in its own way.

void date_chip(Json& manifest, int64_t version) {
  const Json* chip = manifest.find("chip");
  if (chip != nullptr && chip->is_object()) manifest.set("chip", with_version_of_holder(*chip, version));
}

void erase_from_groups(Json& manifest, std::initializer_list<std::string_view> keys) {
  const Json* cores = manifest.find("array_groups");
  if (cores == nullptr) return;
  Json plain = Json::object();
  for (const Json& core : cores->members()) {
    Json groups = Json::array();
    for (Json group : core.items()) groups.push(std::move(group.erase(keys)));
    plain.set(core.key(), std::move(groups));
  }
  manifest.set("array_groups", std::move(plain));
}

void upgrade_program_1(Json& manifest) {
  date_chip(manifest, 1);
  manifest.erase({"macs", "samples_in_flight", "state", "context", "prompts"});
  erase_from_groups(manifest, {"slot", "adc_bits", "whole_weights", "input_zero"});
}

void upgrade_program_2(Json& manifest) {
  date_chip(manifest, 2);
  manifest.erase({"batch", "vector_weights", "formats", "nests", "homes"});
  erase_from_groups(manifest,
                    {"code_format", "sum_format", "unsigned_inputs", "chosen", "choices", "input_range", "device"});
}

/// Each takes a file to the next version. A version that only added optional keys needs none.
struct Upgrade {
  Format format;
  int64_t from;
  void (*apply)(Json&);
};

constexpr std::array kUpgrades = {
    Upgrade{Format::Chip, 1, upgrade_chip_1},
    Upgrade{Format::Chip, 2, upgrade_chip_2},
    Upgrade{Format::Program, 1, upgrade_program_1},
    Upgrade{Format::Program, 2, upgrade_program_2},
};

}  // namespace

int64_t newest_version(Format format) { return versions_of(format).newest; }

std::string_view version_key(Format format) { return versions_of(format).key; }

Json begin_file(Format format) { return Json::object().set(version_key(format), newest_version(format)); }

void refuse_newer(Format format, int64_t version) {
  if (version <= newest_version(format)) return;
  fail("this is version {} of the {}, but this pimcc reads up to {}; use a newer pimcc", version,
       versions_of(format).name, newest_version(format));
}

Json upgraded(Json file, Format format) {
  const Versions& versions = versions_of(format);
  const Json* stated = file.find(versions.key);
  const int64_t version = stated != nullptr ? stated->as_int() : versions.unstated_is_newest ? versions.newest : 1;
  refuse_newer(format, version);
  file.erase({versions.key});
  for (const Upgrade& upgrade : kUpgrades) {
    if (upgrade.format == format && upgrade.from >= version) upgrade.apply(file);
  }
  return file;
}

Json with_version_of_holder(Json chip, int64_t holder_version) {
  // The three formats have moved in step so far.
  if (chip.is_object() && chip.find(kUsualKey) == nullptr) chip.set(kUsualKey, holder_version);
  return chip;
}

}  // namespace pimcc
