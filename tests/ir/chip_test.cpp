#include <algorithm>
#include <random>

#include "ir/formats/chip_file.h"
#include "ir/formats/pimsim_chip.h"
#include "ir/formats/versions.h"
#include "ir/target/chip_keys.h"
#include "tests/support/refusals.h"

namespace pimcc {
namespace {

using doctest::Approx;

Chip changed(const std::string& preset, const std::vector<ChipSetting>& settings) {
  Chip chip = load_chip(preset);
  apply_settings(chip, settings);
  return chip;
}

TEST_CASE("the presets' capacities and array times") {
  CHECK(load_chip("mesh64").weights_per_row() == 128);
  CHECK(load_chip("isaac168").weights_per_row() == 32);
  CHECK(changed("isaac168", {{"precision.weight", "5"}, {"device.differential", "true"}}).weights_per_row() == 32);
  CHECK(load_chip("mesh64").array_ns(8) == 32 + 8 * 642);
  CHECK(load_chip("isaac168").array_ns(8) == 9 + 8 * 162);
  CHECK(changed("mesh256", {{"crossbar.pipelined", "false"}}).array_ns(16) == 16 * (32 + 82));
  CHECK(load_chip("mesh64").message_ns(0, 63, 17) == 2 + 2 * 14 + 3);
  CHECK(load_chip("mesh64").message_ns(kGlobalMemory, 5, 8) == 15 + 2 + 1);
}

TEST_CASE("a core count gets the most nearly square mesh") {
  for (const auto [cores, rows, columns] : {std::array{1, 1, 1}, {2, 1, 2}, {32, 4, 8}, {168, 12, 14}, {131, 11, 12}}) {
    const Network network = changed("mesh64", {{"core.count", std::to_string(cores)}}).network;
    CHECK(network.rows == rows);
    CHECK(network.columns == columns);
  }
}

TEST_CASE("values come in the units that people use") {
  const Chip chip = parse_chip(R"({"preset": "mesh64", "local_memory": {"bytes": "64 KiB"}, "core.period": "500MHz",
                                   "crossbar": {"size": [64, 32], "read_time": "0.1us"}, "device.stuck_on": "1%"})");
  CHECK(chip.local_memory.bytes == 65536);
  CHECK(chip.period_ns == 2);
  CHECK(chip.crossbar.rows == 64);
  CHECK(chip.crossbar.columns == 32);
  CHECK(chip.crossbar.read_ns == 100);
  CHECK(chip.device.stuck_on == 0.01);
}

TEST_CASE("better ADCs and larger crossbars cost more") {
  const Chip base = load_chip("mesh64");
  const Chip finer = changed("mesh64", {{"adc.bits", "10"}});
  CHECK(finer.adc.cycles == 12.5);
  CHECK(finer.array_pj(8).adc == Approx(2.379 / 1.67 * base.array_pj(8).adc));
  CHECK(finer.area.adc == Approx(0.00300201 * std::pow(12, -0.18)));
  const Chip larger = changed("mesh64", {{"crossbar.size", "256"}, {"dac.count", "256"}});
  CHECK(larger.crossbar.read_ns == 60);
  CHECK(larger.array_pj(8).crossbar == Approx(4 * base.array_pj(8).crossbar));
  CHECK(larger.area_mm2() > base.area_mm2());
}

TEST_CASE("a stated cost or rule replaces the scaling, in any order") {
  CHECK(changed("mesh64", {{"adc.cycles", "7"}, {"adc.bits", "4"}}).adc.cycles == 7);
  CHECK(changed("mesh64", {{"adc.bits", "4"}, {"scaling.adc_time_exponent", "2"}}).adc.cycles == 2.5);
  CHECK(changed("mesh64", {{"adc.bits", "4"}, {"scaling.enabled", "false"}}).adc.cycles == 10);
}

TEST_CASE("the order of settings does not matter, given together or one by one") {
  const std::vector<ChipSetting> pool = {
      {"adc.bits", "5"},          {"adc.cycles", "10"},         {"scaling.adc_energy_per_bit", "3"},
      {"crossbar.size", "96x40"}, {"crossbar.rows", "64"},      {"crossbar.read_energy", "2"},
      {"core.count", "7"},        {"network.columns", "3"},     {"chips", "2"},
      {"timing_rules", "pimsim"}, {"rules.load_reply", "true"}, {"local_memory.bit_energy", "0.1"},
      {"core.period", "0.7"},     {"local_memory.width", "8"},  {"local_memory.bytes", "32KiB"}};
  std::mt19937 random(1);
  for (const std::string& preset : chip_preset_names()) {
    const std::string expected = chip_to_json(changed(preset, pool)).dump();
    for (int round = 0; round < 4; ++round) {
      std::vector<ChipSetting> settings = pool;
      std::ranges::shuffle(settings, random);
      CHECK(chip_to_json(changed(preset, settings)).dump() == expected);
      Chip chip = load_chip(preset);
      for (const auto& [key, value] : settings) set_chip_key(chip, key, value);
      CHECK(chip_to_json(chip).dump() == expected);
    }
  }
}

// Otherwise an old file would take the key from today's default chip, and change with it.
TEST_CASE("each key of today is in the frozen presets, or an upgrade gives it") {
  const std::vector<std::vector<std::string>> names_by_version = {
      {"mesh64", "isaac168", "mesh256"}, {"mesh64", "isaac168", "mesh256", "hermes64", "neurram48", "princeton16"}};
  REQUIRE(std::ssize(names_by_version) == newest_version(Format::Chip) - 1);
  for (int64_t version = 1; version < newest_version(Format::Chip); ++version) {
    for (const std::string& name : names_by_version[version - 1]) {
      const Json file = upgraded(Json::object().set("format_version", version).set("preset", name), Format::Chip);
      const std::vector<ChipSetting> given = settings_in(file.at("preset"));
      for (const ChipKey& key : chip_keys()) {
        CHECK_MESSAGE(std::ranges::count(given, key.name, &ChipSetting::key) == 1,
                      fmt::format("'{}' in {} of version {}", key.name, name, version));
      }
    }
  }
}

TEST_CASE("both native texts restore any chip exactly") {
  const std::vector<ChipSetting> pool = {
      {"adc.bits", "5"},      {"adc.cycles", "10"},       {"crossbar.size", "96x40"},    {"crossbar.read_time", "30"},
      {"core.count", "7"},    {"network.columns", "3"},   {"timing_rules", "pimsim"},    {"rules.load_reply", "true"},
      {"core.period", "0.7"}, {"scaling.enabled", "off"}, {"device.read_noise", "0.01"}, {"area.adc", "0.0012"}};
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    Chip chip = load_chip(chip_preset_names()[round % chip_preset_names().size()]);
    for (int step = 0; step < round % 7; ++step) apply_settings(chip, {pool[random() % pool.size()]});
    const std::string full = chip_to_json(chip).dump();
    CHECK(chip_to_json(parse_chip(full)).dump() == full);
    CHECK(chip_to_json(parse_chip(chip_to_line(chip))).dump() == full);
  }
}

TEST_CASE("impossible chips are refused by key") {
  const auto with = [](const char* key, const char* value) { changed("isaac168", {{key, value}}); };
  CHECK_REFUSAL("did you mean 'adc.bits'", with("adc.bit", "4"));
  CHECK_REFUSAL("'adc.bits' is 0", with("adc.bits", "0"));
  CHECK_REFUSAL("'vector.width' is -1", with("vector.width", "-1"));
  CHECK_REFUSAL("'core.count' is 1000000000", with("core.count", "1e9"));
  CHECK_REFUSAL("'device.read_noise' is nan", with("device.read_noise", "nan"));
  CHECK_REFUSAL("must be a whole number", with("adc.count", "1.5"));
  CHECK_REFUSAL("bare or in B, KiB", with("local_memory.bytes", "3 ns"));
  CHECK_REFUSAL("must be true or false", with("device.differential", "maybe"));
  CHECK_REFUSAL("holds no 8-bit weight", with("crossbar.columns", "3"));
  CHECK_REFUSAL("ROWSxCOLUMNS", with("crossbar.size", "1x2x3"));
  CHECK_REFUSAL("pimsim or strict", with("timing_rules", "lax"));
  CHECK_REFUSAL("too few for 64 cores", changed("mesh64", {{"network.rows", "2"}, {"network.columns", "2"}}));
  CHECK_REFUSAL("more than 1", changed("mesh64", {{"device.stuck_on", "0.6"}, {"device.stuck_off", "0.6"}}));
  CHECK_REFUSAL("'preset' is 'big'", parse_chip(R"({"preset": "big"})"));
  CHECK_REFUSAL("version 99 of the chip format, but this pimcc reads up to 3; use a newer pimcc",
                parse_chip(R"({"format_version": 99})"));
  CHECK_REFUSAL("must be a JSON object", parse_chip("[]"));
  CHECK_REFUSAL("lists every pair", network_to_pimsim(changed("mesh64", {{"core.count", "2048"}})));
  CHECK_REFUSAL("neither a file nor a preset", load_chip("mesh46"));
}

TEST_CASE("pimsim-nn's file takes its defaults, its rules and its network table") {
  const testing::TemporaryFolder folder;
  const auto load = [&](const std::string& config, const std::string& latency) {
    write_file(folder / "chip.json",
               R"({"chip_config": {"core_cnt": 2, "global_memory_switch_id": -3, )" + config + "}}");
    write_file(folder / "noc.json", fmt::format(R"({{"latency": {0}, "energy": {0}}})", latency));
    return load_chip((folder / "chip.json").string());
  };
  const std::string network = R"("network_config": {"net_config_file_path": "noc.json"})";
  const std::string table = R"({"0": {"1": 7, "-3": 9}, "1": {"0": 5, "-3": 9}, "-3": {"0": 11, "1": 12}})";
  const Chip chip = load(network, table);
  CHECK(chip.rules_name() == "pimsim");
  CHECK(chip.global_memory.bytes == 0);
  CHECK(chip.crossbar.period_ns == 1 / 1.28);
  for (const Chip& same : {chip, parse_chip(chip_to_line(chip))}) {
    CHECK(same.flit_ns(0, 1) == 7);
    CHECK(same.flit_ns(1, 0) == 5);
    CHECK(same.flit_pj(kGlobalMemory, 1) == 12);
  }
  CHECK_REFUSAL("latency[0][1] is missing", load(network, R"({"0": {"-3": 9}})"));
  CHECK_REFUSAL("latency[0][1] is -2", load(network, R"({"0": {"1": -2}})"));
  CHECK_REFUSAL("has no row for 0", load(network, "{}"));
  CHECK_REFUSAL("'network_config.bus_width' is 0", load(R"("network_config": {"bus_width": 0})", table));
  CHECK_REFUSAL("net_config_file_path", load(R"("network_config": {"net_config_file_path": "gone.json"})", table));
}

}  // namespace
}  // namespace pimcc
