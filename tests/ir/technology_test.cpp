// The laws by which costs follow the node, the supply and a part's speed, and the account of them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/formats/chip_file.h"
#include "ir/target/chip_keys.h"
#include "ir/target/explain.h"

namespace pimcc {
namespace {

using doctest::Approx;

Chip described(const std::string& preset, const std::vector<ChipSetting>& settings) {
  return ChipDescription(load_chip(preset), settings).chip();
}

TEST_CASE("logic, memories, converters and cells each shrink by their own law") {
  const Chip old = load_chip("mesh256");
  const Chip small = described("mesh256", {{"technology.node", "7nm"}});
  const double side = std::sqrt(0.027 / 0.171);
  CHECK(small.technology.volts == Approx(0.7));
  CHECK(small.vector.alu_pj / old.vector.alu_pj == Approx(0.028 / 0.272));
  CHECK(small.area.vector_lane / old.area.vector_lane == Approx(0.039 / 0.31));
  CHECK(small.area.memory_kib / old.area.memory_kib == Approx(0.027 / 0.171));
  CHECK(small.local_memory.read_pj / old.local_memory.read_pj == Approx(side * 0.49 / 0.81));
  CHECK(small.adc.use_pj / old.adc.use_pj == Approx(7.0 / 32));
  CHECK(small.crossbar.read_pj / old.crossbar.read_pj == Approx(side * std::pow(0.7 / 0.9, 2.15)));
  CHECK(small.global_memory == old.global_memory);
  CHECK(small.link == old.link);
  CHECK(small.period_ns == old.period_ns);
  CHECK(small.array_ns(8) == old.array_ns(8));
}

TEST_CASE("no cost rises as the node shrinks") {
  Chip before = described("reference", {{"technology.node", "130"}});
  for (int nm = 129; nm >= 7; --nm) {
    const Chip chip = described("reference", {{"technology.node", std::to_string(nm)}});
    for (const ChipKey& key : chip_keys()) {
      if (key.is_cost()) REQUIRE(key.value(chip).as_double() <= key.value(before).as_double() * (1 + 1e-9));
    }
    before = chip;
  }
}

TEST_CASE("a lower supply saves energy and takes time, at the same area") {
  const Chip usual = load_chip("reference");
  const Chip low = described("reference", {{"technology.voltage", "600mV"}});
  CHECK(low.vector.alu_pj / usual.vector.alu_pj == Approx(0.5625));
  CHECK(low.period_ns == Approx(0.75 * std::pow(0.6 / 0.35, 1.3)));
  CHECK(low.local_memory.period_ns == low.period_ns);
  CHECK(low.area_mm2() == Approx(usual.area_mm2()));
  CHECK(described("reference", {{"technology.voltage", "0.6"}, {"core.period", "1"}}).area_mm2() > usual.area_mm2());
}

TEST_CASE("a stated cost holds at its file's node, in every kind of core") {
  const Chip file =
      described("diana", {{"technology.node", "65"}, {"scaler.energy", "2"}, {"kinds.digital.scaler.energy", "3"}});
  CHECK(file.scaler.result_pj == 2);
  const Chip moved = ChipDescription(file, {{"technology.node", "32"}}).chip();
  CHECK(moved.scaler.result_pj == Approx(2 * 0.272));
  CHECK(moved.parts_of_kind(1).scaler.result_pj == Approx(3 * 0.272));
  CHECK(moved.area_mm2() == Approx(described("diana", {{"technology.node", "32"}}).area_mm2()));
}

TEST_CASE("a node or a supply beyond the laws is refused with their range") {
  CHECK_THROWS_WITH_AS(described("mesh64", {{"technology.node", "3"}}), doctest::Contains("from 7 to 130"), UserError);
  for (const char* volts : {"0.3", "2", "0", "-1"}) {
    CHECK_THROWS_WITH_AS(described("mesh64", {{"technology.voltage", volts}}), doctest::Contains("from 0.54 to 1.35 V"),
                         UserError);
  }
}

/// Whether the area, or some energy, is larger.
bool costs_more(const Chip& chip, const Chip& before) {
  return chip.area_mm2() > before.area_mm2() * (1 + 1e-9) || chip.crossbar.write_pj > before.crossbar.write_pj;
}

TEST_CASE("nothing that makes a chip faster is free") {
  const Chip analog = described("reference", {{"input_buffer.cycles", "1"},
                                              {"local_memory.latency", "2"},
                                              {"global_memory.latency", "50"},
                                              {"vector.cycles", "4"}});
  const Chip digital = ChipDescription(analog, {{"crossbar.digital", "true"}}).chip();
  int tried = 0;
  for (const ChipKey& key : chip_keys()) {
    const std::string name(key.name);
    const bool is_time = matches_globs("*period *cycles *time *latency *function_steps !device.* !rules.*", name);
    if (!is_time &&
        !matches_globs("*width !dac.* !stages.feed_width *.banks *.count *.cell_bits dac.bits core.rob_size", name))
      continue;
    const Chip& before = name.starts_with("adder_tree") ? digital : analog;
    const double value = key.value(before).as_double();
    const double better = !is_time ? 2 * value : value > 1 ? std::floor(value / 2) : 0;
    const std::string text = better == 0 && name.ends_with("period") ? "0.5" : std::to_string(better);
    CHECK_MESSAGE(costs_more(ChipDescription(before, {{name, text}}).chip(), before), name);
    ++tried;
  }
  CHECK(tried > 45);
  for (const ChipSetting& added : {ChipSetting{"stages.feed_width", "128"}, {"stages.chaining", "true"}})
    CHECK_MESSAGE(costs_more(ChipDescription(analog, {added}).chip(), analog), added.key);
  for (const char* part : {"core.loops", "core.duplex", "crossbar.pipelined", "network.multicast", "stages.add"})
    CHECK_MESSAGE(costs_more(analog, ChipDescription(analog, {{part, "false"}}).chip()), part);
}

TEST_CASE("an ADC's rate costs area, and above its corner energy too") {
  const Chip slow = load_chip("mesh256");
  CHECK(slow.area.adc == Approx(0.0012 * std::pow(12, -0.18)));
  CHECK(described("mesh256", {{"adc.cycles", "1"}}).adc.use_pj == 1.67);
  CHECK(described("mesh256", {{"adc.cycles", "0.25"}}).adc.use_pj == Approx(1.67 * std::pow(1 / 0.3, 0.66)));
}

TEST_CASE("four phases take four times the reads and conversions") {
  const Chip one = described("mesh256", {{"crossbar.pipelined", "false"}});
  const Chip four = ChipDescription(one, {{"crossbar.phases", "4"}}).chip();
  CHECK(four.array_ns(8) == 4 * one.array_ns(8));
  CHECK(four.array_pj(8).total() == Approx(4 * one.array_pj(8).total()));
  CHECK_THROWS_AS(described("mesh256", {{"crossbar.phases", "2"}}), UserError);
}

TEST_CASE("every cost is its stated figure times its factors, and has a source") {
  for (const std::string& name : chip_preset_names()) {
    ChipHistory history = chip_history(name);
    const std::vector<ChipSetting> settings = {
        {"technology.node", "28"}, {"local_memory.banks", "3"}, {"kinds.extra.adc.bits", "5"}};
    history.push_back({"the settings", ChipDescription(load_chip(name), settings), {}});
    double mm2 = 0;
    for (const Account& account : explain_costs(history)) {
      INFO(name, " ", account.key);
      double product = account.stated;
      for (const Account::Factor& by : account.factors) product *= by.factor;
      CHECK(product == Approx(account.value).scale(0));
      CHECK(account.source != "no source is given");
      mm2 += account.total_mm2.value_or(0);
    }
    CHECK(mm2 == Approx(history.back().description.chip().area_mm2()));
  }
}

TEST_CASE("the default chip and its baseline fit 400 mm2") {
  for (const char* name : {"reference", "systolic"}) {
    CHECK(load_chip(name).area_mm2() < 400);
    CHECK(load_chip(name).technology == Technology{12, 0.8});
  }
}

}  // namespace
}  // namespace pimcc
