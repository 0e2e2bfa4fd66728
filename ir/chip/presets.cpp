#include "ir/chip/presets.h"

#include "ir/chip/chip_keys.h"

namespace pimcc {
namespace {

// Version 1. Stored programs name these and state only what differs, so they never change.

Chip mesh64() {
  Chip chip;
  chip.name = "mesh64";
  chip.format_version = 1;
  chip.rules = chip.strict_rules();
  chip.cores = 64;
  chip.crossbar = {.count = 64, .cell_bits = 8, .period_ns = 1, .read_ns = 30, .read_mw = 22.24};
  chip.adc = {{.cycles = 10, .static_mw = 0.322, .dynamic_mw = 1.135}, 8, 2};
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

// Version 2.

Chip corrected(Chip chip) {
  chip.format_version = 2;
  chip.rules = chip.strict_rules();
  return chip;
}

}  // namespace

std::vector<Chip> chip_presets(int64_t format_version) {
  if (format_version == 1) return {mesh64(), isaac168(), mesh256()};
  return {corrected(mesh64()), corrected(isaac168()), corrected(mesh256())};
}

}  // namespace pimcc
