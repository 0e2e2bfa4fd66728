// Figures worked out by hand from docs/chip.md.
#include <numeric>

#include "ir/formats/chip_file.h"
#include "ir/target/parts.h"
#include "ir/target/peak.h"
#include "tests/support/refusals.h"

namespace pimcc {
namespace {

using doctest::Approx;

Chip with(const std::vector<ChipSetting>& settings, Chip chip = load_chip("mesh256")) {
  apply_settings(chip, settings);
  return chip;
}

Chip of_version_1() { return parse_chip(R"({"format_version": 1})"); }

double sum(const ByChipPart& parts) { return std::accumulate(parts.begin(), parts.end(), 0.0); }

TEST_CASE("a full product costs the published energies") {
  const Chip::ArrayEnergy pj = with({}).array_pj(8);
  CHECK(pj.crossbar == Approx(8 * 30));
  CHECK(pj.dac == Approx(8 * 128 * 0.04));
  CHECK(pj.adc == Approx(8 * 128 * 1.67));
  CHECK(pj.periphery == Approx(8 * 128 * (0.00097 + 0.021)));
}

TEST_CASE("a cost in one form replaces the other") {
  CHECK(with({{"adc.dynamic_power", "2"}}).array_pj(8).adc == Approx(8 * 128 * 2 * 10));
  CHECK(with({{"adc.energy", "3pJ"}}, of_version_1()).array_pj(8).adc == Approx(8 * 128 * 3));
  CHECK(with({{"crossbar.read_power", "1"}}).array_pj(8).crossbar == Approx(8 * 30 * 1));
  CHECK(with({{"crossbar.product_energy", "2nJ"}}).array_pj(8).total() == Approx(2000));
  CHECK(with({{"crossbar.product_energy", "2nJ"}, {"adc.energy", "1"}}).array_pj(8).total() == Approx(2000 + 1024));
  const Chip by_bit = with({{"local_memory.bit_energy", "10fJ"},
                            {"local_memory.width", "16"},
                            {"global_memory.bit_energy", "4"},
                            {"network.bit_energy", "0.5"},
                            {"network.hop_bit_energy", "0.25"}});
  CHECK(by_bit.local_memory.write_pj == Approx(1.28));
  CHECK(by_bit.global_memory.read_pj == Approx(2048));
  CHECK(by_bit.flit_pj(0, 3) == Approx(128 + 3 * 64));
}

TEST_CASE("costs follow sizes in version 2, and as they did in version 1") {
  const Chip small = with({{"local_memory.bytes", "64KiB"}, {"local_memory.width", "32"}});
  CHECK(small.local_memory.read_pj == Approx(20.45));
  CHECK(small.local_memory.static_mw == Approx(0.46));
  CHECK(with({{"adc.bits", "4"}}).adc.use_pj == Approx(0.79));
  CHECK(with({{"adc.bits", "4"}}).area.adc / with({}).area.adc == Approx(361.04 / 1200));
  CHECK(with({{"adc.bits", "12"}}).adc.use_pj == Approx(4 * 2.379));
  CHECK(with({{"adc.bits", "7"}, {"scaling.adc_energy_per_bit", "2"}}).adc.use_pj == Approx(1.67 / 2));
  CHECK(with({{"dac.bits", "3"}}).dac.use_pj == Approx(4 * 0.04));
  CHECK(with({{"dac.bits", "8"}, {"dac.pulse_width", "true"}}).dac.use_pj == Approx(0.04));
  CHECK(with({{"network.bus_width", "64"}}).network.hop_pj == Approx(2 * 20.74));

  const Chip old =
      with({{"local_memory.bytes", "64KiB"}, {"network.bus_width", "8"}, {"adc.bits", "10"}, {"dac.bits", "2"}},
           of_version_1());
  CHECK(old.local_memory.read_pj == 10);
  CHECK(old.network.flit_pj == 46);
  CHECK(old.area.dac == of_version_1().area.dac);
  CHECK(old.array_pj(8).adc == Approx(4 * 128 * 11.35 * 4));
}

TEST_CASE("each kind of array has its own time and energy") {
  // mesh256 takes 1 + 30 + 1 cycles to read, and 82 to convert.
  const Chip pulses = with({{"dac.bits", "4"}, {"dac.pulse_width", "true"}});
  CHECK(pulses.array_ns(8) == 2 * (2 + 15 * 30) + 82);
  CHECK(pulses.array_pj(8).crossbar == Approx(2 * 15 * 30));
  CHECK(pulses.array_pj(5).crossbar == Approx((15 + 1) * 30));
  const Chip integrating = with({{"adc.integrated_bits", "8"}});
  CHECK(integrating.array_ns(8) == 8 * 31 + 255 + 82);
  CHECK(integrating.array_pj(8).adc == Approx(128 * 1.67));
  CHECK(with({{"dac.signed_inputs", "true"}}).array_ns(8) == 32 + 7 * 82);
  const Chip digital = with({{"crossbar.digital", "true"}, {"crossbar.read_time", "1"}});
  CHECK(digital.array_ns(8) == 1 + 8 * (2 + 2));  // seven levels of 0.23 ns
  CHECK(digital.array_pj(8).adc + digital.array_pj(8).dac == 0);
  CHECK(digital.array_pj(8).periphery == Approx(8 * 128 * (128 * 9 * 0.0034 + 0.021)));
  CHECK(area_mm2_by_part(digital)[static_cast<size_t>(ChipPart::Adc)] == 0);

  CHECK_REFUSAL("has no converters", with({{"crossbar.digital", "true"}, {"adc.shared_by", "2"}}));
  CHECK_REFUSAL("less than one digit", with({{"dac.bits", "4"}, {"adc.integrated_bits", "2"}}));
  CHECK_REFUSAL("0 to follow the table", with({{"scaling.adc_area_per_bit", "0.5"}}));
}

TEST_CASE("shared ADCs trade the peak for area") {
  const Chip own = with({});
  const Chip shared = with({{"adc.shared_by", "4"}});
  CHECK(*peak_of(own).tops == Approx(2.0 * 256 * 128 * 128 * 128 / 688 / 1000));
  CHECK(*peak_of(shared).tops == Approx(2.0 * 256 * 32 * 128 * 128 / (8 * 82) / 1000));
  CHECK(own.area_mm2() - shared.area_mm2() == Approx(256 * 96 * (16 * own.area.adc + own.area.shift_adder)));
}

TEST_CASE("the parts add up, and every preset reads back exactly") {
  for (const std::string& name : chip_preset_names()) {
    CAPTURE(name);
    const Chip chip = load_chip(name);
    CHECK(sum(area_mm2_by_part(chip)) == Approx(chip.area_mm2()));
    const std::vector<Chip::CoreUse> use(chip.kind_count(), {5, 3});
    CHECK(sum(static_mw_by_part(chip, use)) == Approx(chip.static_mw(use)));
    CHECK(chip_to_line(parse_chip(chip_to_line(chip))) == chip_to_line(chip));
  }
}

}  // namespace
}  // namespace pimcc
