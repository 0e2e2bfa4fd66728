#include "ir/target/presets.h"

#include "ir/base/arithmetic.h"
#include "ir/target/chip_keys.h"
#include "ir/target/scaling.h"

namespace pimcc {
namespace {

// Version 1. Stored programs name these and state only what differs, so they never change.

Chip mesh64() {
  Chip chip;
  chip.name = "mesh64";
  chip.format_version = 1;
  chip.rules = chip.strict_rules();
  chip.device.sign_in_slices = true;
  chip.cores = 64;
  chip.crossbar = {.count = 64, .cell_bits = 8, .period_ns = 1, .read_ns = 30, .read_mw = 22.24};
  chip.adc = {{{.cycles = 10, .static_mw = 0.322, .dynamic_mw = 1.135}, 8, 2}};
  chip.vector = {.width = 16, .cycles = 4, .alu_pj = 2};
  chip.local_memory = {.width = 64, .read_cycles = 1, .write_cycles = 1, .read_pj = 10, .write_pj = 12};
  chip.global_memory = {.bytes = 1 << 30, .read_cycles = 1, .write_cycles = 1, .read_pj = 100, .write_pj = 100};
  chip.network.bus_width = 8;
  build_mesh(chip);
  return chip;
}

Chip isaac168() {
  Chip chip = mesh64();
  chip.name = "isaac168";
  chip.cores = 168;
  chip.rob_size = 16;
  chip.crossbar.count = 96;
  chip.crossbar.cell_bits = 2;
  chip.crossbar.read_ns = 7;
  chip.adc.cycles = 20;
  chip.adc.count = 16;
  chip.vector.width = 32;
  chip.local_memory.read_cycles = 20;
  chip.local_memory.write_cycles = 30;
  chip.global_memory.width = 32;
  chip.global_memory.read_cycles = 40;
  chip.global_memory.write_cycles = 50;
  chip.network.bus_width = 32;
  build_mesh(chip);
  return chip;
}

Chip mesh256() {
  Chip chip = mesh64();
  chip.name = "mesh256";
  chip.cores = 256;
  chip.rob_size = 8;
  chip.crossbar.count = 128;
  chip.adc.count = 16;
  chip.vector.width = 64;
  chip.global_memory.width = 64;
  chip.global_memory.read_cycles = chip.global_memory.write_cycles = 4;
  chip.network.bus_width = 32;
  build_mesh(chip);
  return chip;
}

// Version 2. docs/chip.md gives the source of each cost, and docs/validation.md those of the fabricated chips.

/// Parts of the sizes at which their costs were published.
Chip published_parts() {
  Chip parts;
  parts.controller_static_mw = 0.25;
  parts.other_static_mw = 0.33;
  parts.crossbar.read_pj = 30;
  parts.dac.use_pj = 0.41667;
  parts.sample_hold.use_pj = 0.00097;
  parts.adc.use_pj = 1.67;
  parts.shift_adder.use_pj = 0.021;
  parts.vector = {
      .width = 1, .alu_pj = 0.9, .register_read_pj = 0.072, .register_write_pj = 0.072, .static_mw = 0.0062};
  parts.area.vector_lane = 0.000536;
  parts.local_memory = {.bytes = 64 << 10, .width = 32, .read_pj = 20.45, .write_pj = 20.45, .static_mw = 0.46};
  parts.global_memory = {.width = 1, .read_pj = 160, .write_pj = 160, .static_mw = 0};
  parts.network = {.bus_width = 32, .flit_pj = 20.74, .hop_pj = 20.74, .router_static_mw = 0.1025};
  return parts;
}

/// Keeps the chip's sizes and times, and gives it the published energies, static powers and areas.
Chip corrected(Chip chip) {
  chip.format_version = 2;
  chip.rules = chip.strict_rules();
  chip.device.sign_in_slices = false;
  chip.power_gating = true;
  chip.scaling = {.adc_energy_per_bit = Scaling::kByTable,
                  .adc_area_per_bit = Scaling::kByTable,
                  .dac_energy_per_bit = 2,
                  .dac_area_per_bit = 2,
                  .memory_energy_exponent = 0.78,
                  .memory_static_exponent = 0.74,
                  .width_exponent = 1};

  Chip parts = published_parts();
  parts.adc.bits = chip.adc.bits;
  const std::vector<ChipKey> keys = chip_keys(chip);
  const std::vector<ChipKey> published = chip_keys(parts);
  for (size_t index = 0; index < keys.size(); ++index) {
    const Quantity quantity = keys[index].quantity;
    if (quantity == Quantity::Picojoules || quantity == Quantity::Milliwatts || quantity == Quantity::Area)
      *std::get<double*>(keys[index].field) = *std::get<double*>(published[index].field);
  }
  rescale(chip, parts);
  return chip;
}

/// Cores of one array each, whose energy is yet to be given. All around the arrays is the default chip's, as an
/// estimate.
Chip fabricated(const char* name, int64_t cores, int64_t rows, int64_t columns) {
  Chip chip = mesh256();
  chip.name = name;
  chip.cores = cores;
  chip.local_memory.bytes = 128 << 10;
  build_mesh(chip);
  chip = corrected(chip);
  chip.crossbar = {.count = 1, .rows = rows, .columns = columns, .period_ns = 1, .pipelined = false};
  chip.dac = {{{}, 1, rows}};
  chip.adc = {{{}, 8, columns}};
  chip.sample_hold = chip.shift_adder = chip.output_buffer = {.cycles = 0};
  return chip;
}

/// Where a paper gives one figure for an array with its converters. An estimate.
constexpr double kAdcShare = 0.5;

/// Gives the crossbar, with its drivers, what the other parts leave of a core's area.
void fill_core(Chip& chip, double core_mm2) { chip.area.crossbar += core_mm2 - chip.area_mm2() / real(chip.cores); }

/// In its mode of one phase.
Chip hermes64() {
  constexpr double kProductPj = 2 * 256 * 256 / 9.76;
  constexpr double kLongestPulse = 127;
  Chip chip = fabricated("hermes64", 64, 256, 256);
  chip.precision.weight = chip.crossbar.cell_bits = 4;
  chip.crossbar.signed_cells = true;
  chip.device = {.model = CellModel::PcmHermes, .max_conductance_us = 20.7, .drift_compensation = true};
  chip.dac.bits = 8;
  chip.dac.pulse_width = chip.dac.signed_inputs = true;
  chip.crossbar.read_ns = 1;
  chip.adc.cycles = 5;  // with the pulse and the DAC's cycle, 133 ns
  chip.crossbar.read_pj = (1 - kAdcShare) * kProductPj / kLongestPulse;
  chip.adc.use_pj = kAdcShare * kProductPj / 256;
  chip.crossbar.write_ns = 24e6 / 256;  // a core in 24 ms, with verification
  chip.crossbar.write_pj = 1000;
  fill_core(chip, 1.2 * 1.16);
  chip.area.other = 12 * 12 - chip.area_mm2();
  return chip;
}

/// Its two times and two energies are fitted to the published figures for inputs of 2 and of 8 bits.
Chip neurram48() {
  constexpr double kCoreMm2 = 1.161;
  Chip chip = fabricated("neurram48", 48, 128, 256);
  chip.precision.activation = chip.precision.weight = chip.crossbar.cell_bits = 4;
  chip.crossbar.signed_cells = true;
  chip.dac.signed_inputs = true;
  chip.device = {.model = CellModel::Reram, .max_conductance_us = 40, .on_off_ratio = 40};
  chip.dac.cycles = 0;
  chip.adc.integrated_bits = 4;
  chip.crossbar.read_ns = 10;
  chip.sample_hold.cycles = 418;
  chip.adc.cycles = 1326;
  chip.crossbar.read_pj = 1386;
  chip.adc.use_pj = 0.934;
  chip.crossbar.write_ns = 56e3 * 256;  // cell by cell, with verification
  chip.crossbar.write_pj = 500;
  chip.area.adc = 0.00127;
  fill_core(chip, kCoreMm2);
  return chip;
}

Chip princeton16() {
  constexpr double kOperationPj = 304.66;
  constexpr double kArrayMm2 = 0.2626;
  Chip chip = fabricated("princeton16", 16, 1152, 256);
  chip.crossbar.cell_bits = 1;
  chip.crossbar.rewritable = true;
  chip.crossbar.write_ns = chip.period_ns;
  chip.crossbar.write_pj = 0.025;
  chip.crossbar.endurance = 1e16;
  chip.crossbar.read_ns = 24;
  chip.adc.cycles = 25;  // with the read and the DAC's cycle, 50 ns
  chip.crossbar.read_pj = (1 - kAdcShare) * kOperationPj;
  chip.adc.use_pj = kAdcShare * kOperationPj / 256;
  chip.area.crossbar = (1 - kAdcShare) * kArrayMm2;
  chip.area.adc = kAdcShare * kArrayMm2 / 256;
  return chip;
}

}  // namespace

std::vector<Chip> chip_presets(int64_t format_version) {
  if (format_version == 1) return {mesh64(), isaac168(), mesh256()};
  std::vector<Chip> chips = {corrected(mesh64()), corrected(isaac168()), corrected(mesh256()),
                             hermes64(),          neurram48(),           princeton16()};
  for (Chip& chip : chips) {
    chip.format_version = format_version;
    chip.rules = chip.strict_rules();
    chip.scaling.converters_follow_size = format_version > 2;
  }
  return chips;
}

}  // namespace pimcc
