#include "ir/target/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/base/arithmetic.h"

namespace pimcc::law {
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

double by_adc_bits(double per_bit, const AdcTable& table, const Chip& chip, const Chip& base) {
  if (per_bit == Scaling::kByTable) return look_up(table, chip.adc.bits) / look_up(table, base.adc.bits);
  return std::pow(per_bit, real(chip.adc.bits - base.adc.bits));
}

double by_dac_bits(double per_bit, const Chip& chip, const Chip& base) {
  // A pulse has one level, however many bits its width stands for.
  const auto level_bits = [](const auto& dac) { return dac.pulse_width ? 1 : dac.bits; };
  return std::pow(per_bit, real(level_bits(chip.dac) - level_bits(base.dac)));
}

double by_width(const Chip& chip, int64_t now, int64_t then) {
  return std::pow(ratio(now, then), chip.scaling.width_exponent);
}

double rows(const Chip& chip, const Chip& base) { return ratio(chip.crossbar.rows, base.crossbar.rows); }
double columns(const Chip& chip, const Chip& base) { return ratio(chip.crossbar.columns, base.crossbar.columns); }
double local_bytes(const Chip& chip, const Chip& base) {
  return ratio(chip.local_memory.bytes, base.local_memory.bytes);
}

}  // namespace

double adc_time(const Chip& chip, const Chip& base) {
  return std::pow(ratio(chip.adc.bits, base.adc.bits), chip.scaling.adc_time_exponent);
}
double adc_energy(const Chip& chip, const Chip& base) {
  return by_adc_bits(chip.scaling.adc_energy_per_bit, kAdcPicojoules, chip, base);
}
double adc_power(const Chip& chip, const Chip& base) { return adc_energy(chip, base) / adc_time(chip, base); }
double adc_area(const Chip& chip, const Chip& base) {
  return by_adc_bits(chip.scaling.adc_area_per_bit, kAdcSquareMicrons, chip, base);
}
double adc_count(const Chip& chip, const Chip& base) {
  return chip.scaling.converters_follow_size ? columns(chip, base) : 1;
}

double dac_energy(const Chip& chip, const Chip& base) {
  return by_dac_bits(chip.scaling.dac_energy_per_bit, chip, base);
}
double dac_area(const Chip& chip, const Chip& base) { return by_dac_bits(chip.scaling.dac_area_per_bit, chip, base); }
double dac_count(const Chip& chip, const Chip& base) {
  return chip.scaling.converters_follow_size ? rows(chip, base) : 1;
}

double cells(const Chip& chip, const Chip& base) { return rows(chip, base) * columns(chip, base); }
double read_time(const Chip& chip, const Chip& base) {
  return std::pow(rows(chip, base), chip.scaling.crossbar_time_exponent);
}
double read_energy(const Chip& chip, const Chip& base) {
  return std::pow(cells(chip, base), chip.scaling.crossbar_energy_exponent);
}
double read_power(const Chip& chip, const Chip& base) { return read_energy(chip, base) / read_time(chip, base); }
double crossbar_area(const Chip& chip, const Chip& base) {
  return std::pow(cells(chip, base), chip.scaling.crossbar_area_exponent);
}

double local_words(const Chip& chip, const Chip& base) {
  const double words = local_bytes(chip, base) / ratio(chip.local_memory.width, base.local_memory.width);
  return std::pow(words, chip.scaling.memory_energy_exponent);
}
double local_leakage(const Chip& chip, const Chip& base) {
  return std::pow(local_bytes(chip, base), chip.scaling.memory_static_exponent);
}

double local_width(const Chip& chip, const Chip& base) {
  return by_width(chip, chip.local_memory.width, base.local_memory.width);
}
double global_width(const Chip& chip, const Chip& base) {
  return by_width(chip, chip.global_memory.width, base.global_memory.width);
}
double bus_width(const Chip& chip, const Chip& base) {
  return by_width(chip, chip.network.bus_width, base.network.bus_width);
}
double vector_width(const Chip& chip, const Chip& base) { return by_width(chip, chip.vector.width, base.vector.width); }

}  // namespace pimcc::law
