#include "ir/target/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

/// ISAAC's ADC at 4 to 10 bits; docs/chip.md has the source.
using AdcTable = std::array<double, 7>;
constexpr int64_t kFirstTabulatedBits = 4;
constexpr int64_t kLastTabulatedBits = 10;
constexpr AdcTable kAdcPicojoules = {0.79, 0.99, 1.20, 1.42, 1.67, 1.969, 2.379};
constexpr AdcTable kAdcSquareMicrons = {361.04, 476.91, 626.91, 845.18, 1200, 1827.91, 3002.01};

/// Outside the table these are estimates: in proportion to the bits below it, and doubling with each bit above it.
double look_up(const AdcTable& table, int64_t bits) {
  if (bits < kFirstTabulatedBits) return table.front() * real(bits) / kFirstTabulatedBits;
  if (bits > kLastTabulatedBits) return table.back() * std::exp2(real(bits - kLastTabulatedBits));
  return table[bits - kFirstTabulatedBits];
}

double ratio(int64_t now, int64_t then) { return real(now) / real(then); }

void rescale_adc(Chip& chip, int64_t bits_before) {
  const Scaling& rule = chip.scaling;
  const auto factor = [&](double per_bit, const AdcTable& table) {
    return per_bit == Scaling::kByTable ? look_up(table, chip.adc.bits) / look_up(table, bits_before)
                                        : std::pow(per_bit, real(chip.adc.bits - bits_before));
  };
  const double time = std::pow(ratio(chip.adc.bits, bits_before), rule.adc_time_exponent);
  const double energy = factor(rule.adc_energy_per_bit, kAdcPicojoules);
  chip.adc.cycles *= time;
  chip.adc.use_pj *= energy;
  chip.adc.dynamic_mw *= energy / time;
  chip.adc.static_mw *= energy / time;
  chip.area.adc *= factor(rule.adc_area_per_bit, kAdcSquareMicrons);
}

void rescale_dac(Chip& chip, const Dac& before) {
  // A pulse has one level, however many bits its width stands for.
  const auto level_bits = [](const Dac& dac) { return dac.pulse_width ? 1 : dac.bits; };
  const double added_bits = real(level_bits(chip.dac) - level_bits(before));
  const double energy = std::pow(chip.scaling.dac_energy_per_bit, added_bits);
  chip.dac.use_pj *= energy;
  chip.dac.dynamic_mw *= energy;
  chip.dac.static_mw *= energy;
  chip.area.dac *= std::pow(chip.scaling.dac_area_per_bit, added_bits);
}

void rescale_crossbar(Chip& chip, const Crossbar& before) {
  const Scaling& rule = chip.scaling;
  const double rows = ratio(chip.crossbar.rows, before.rows);
  const double cells = rows * ratio(chip.crossbar.columns, before.columns);
  const double time = std::pow(rows, rule.crossbar_time_exponent);
  const double energy = std::pow(cells, rule.crossbar_energy_exponent);
  chip.crossbar.read_ns *= time;
  chip.crossbar.read_mw *= energy / time;
  chip.crossbar.read_pj *= energy;
  chip.crossbar.product_pj *= energy;
  chip.crossbar.static_mw *= cells;
  chip.area.crossbar *= std::pow(cells, rule.crossbar_area_exponent);
}

void rescale_converter_counts(Chip& chip, const Crossbar& before) {
  const auto scaled = [](int64_t count, int64_t lines, int64_t lines_before) {
    return std::max<int64_t>(std::llround(real(count) * ratio(lines, lines_before)), 1);
  };
  chip.dac.count = scaled(chip.dac.count, chip.crossbar.rows, before.rows);
  chip.adc.count = scaled(chip.adc.count, chip.crossbar.columns, before.columns);
}

void scale_accesses(Memory& memory, double factor) {
  memory.read_pj *= factor;
  memory.write_pj *= factor;
}

void rescale_local_memory(Chip& chip, const Memory& before) {
  Memory& memory = chip.local_memory;
  const double bytes = ratio(memory.bytes, before.bytes);
  const double words = bytes / ratio(memory.width, before.width);
  scale_accesses(memory, std::pow(words, chip.scaling.memory_energy_exponent));
  memory.static_mw *= std::pow(bytes, chip.scaling.memory_static_exponent);
}

void rescale_widths(Chip& chip, const Chip& before) {
  const auto factor = [&](int64_t now, int64_t then) {
    return std::pow(ratio(now, then), chip.scaling.width_exponent);
  };
  scale_accesses(chip.local_memory, factor(chip.local_memory.width, before.local_memory.width));
  scale_accesses(chip.global_memory, factor(chip.global_memory.width, before.global_memory.width));
  Network& network = chip.network;
  for (double* cost : {&network.flit_pj, &network.hop_pj, &network.router_static_mw})
    *cost *= factor(network.bus_width, before.network.bus_width);
  VectorUnit& vector = chip.vector;
  for (double* cost : {&vector.alu_pj, &vector.register_read_pj, &vector.register_write_pj, &vector.static_mw})
    *cost *= factor(vector.width, before.vector.width);
}

}  // namespace

Chip Chip::with_adc_bits(int64_t bits) const {
  Chip changed = *this;
  changed.adc.bits = bits;
  if (scaling.enabled) rescale_adc(changed, adc.bits);
  return changed;
}

void rescale(Chip& chip, const Chip& before) {
  rescale_adc(chip, before.adc.bits);
  rescale_dac(chip, before.dac);
  rescale_crossbar(chip, before.crossbar);
  if (chip.scaling.converters_follow_size) rescale_converter_counts(chip, before.crossbar);
  rescale_local_memory(chip, before.local_memory);
  rescale_widths(chip, before);
}

std::vector<std::string> costs_scaled_by(const std::string& key, const Scaling& rule) {
  if (key == "adc.bits") return {"adc.cycles", "adc.energy", "adc.dynamic_power", "adc.static_power", "area.adc"};
  if (key == "dac.bits" && rule.dac_energy_per_bit > 1)
    return {"dac.energy", "dac.dynamic_power", "dac.static_power", "area.dac"};
  if (key == "crossbar.size" || key == "crossbar.rows" || key == "crossbar.columns") {
    std::vector<std::string> costs = {"crossbar.read_time", "crossbar.read_power", "crossbar.read_energy",
                                      "crossbar.product_energy", "area.crossbar"};
    if (key == "crossbar.columns") costs.erase(costs.begin());
    return costs;
  }
  if (key == "local_memory.bytes" && rule.memory_energy_exponent > 0)
    return {"local_memory.read_energy", "local_memory.write_energy", "local_memory.bit_energy"};
  return {};
}

}  // namespace pimcc
