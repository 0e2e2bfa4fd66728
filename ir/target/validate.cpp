#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/target/chip_keys.h"
#include "ir/target/description.h"
#include "ir/target/technology.h"

namespace pimcc {
namespace {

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
  if (chip.crossbar.phases != 1 && chip.crossbar.phases != 4)
    fail("'crossbar.phases' is {}, but must be 1, or 4 to read each pair of signs by itself", chip.crossbar.phases);
  if (chip.crossbar.digital && chip.crossbar.phases != 1)
    fail("a 'crossbar.digital' array needs no read for each sign; set 'crossbar.phases' to 1");
  for (const auto& [key, factor] : {std::pair{"scaling.adc_energy_per_bit", chip.scaling.adc_energy_per_bit},
                                    {"scaling.adc_area_per_bit", chip.scaling.adc_area_per_bit}}) {
    if (factor != Scaling::kByTable && factor < 1)
      fail("'{}' is {}, but must be at least 1, or 0 to follow the table", key, factor);
  }
}

void validate_parts(const Chip& chip) {
  if (chip.cluster_memory.bytes > 0 && chip.cluster_cores == 0)
    fail("no core reaches the 'cluster_memory'; give 'cluster.cores', or set 'cluster_memory.bytes' to 0");
  if (chip.crossbar.systolic && !chip.crossbar.digital)
    fail("a 'crossbar.systolic' array is digital; set 'crossbar.digital' to true");
  if (chip.crossbar.second_set && !chip.crossbar.rewritable)
    fail("a 'crossbar.second_set' of cells is of use only if it can be written; set 'crossbar.rewritable' to true");
  const int64_t window_bytes = chip.crossbar.rows * bytes_for_bits(chip.precision.activation);
  if (chip.line_buffer.bytes > 0 && chip.line_buffer.bytes < window_bytes) {
    fail(
        "the 'line_buffer' of {} bytes is smaller than a window, the {} bytes that feed one crossbar; raise "
        "'line_buffer.bytes', or set it to 0",
        chip.line_buffer.bytes, window_bytes);
  }
  const int64_t sum_bytes = chip.weights_per_row() * bytes_for_bits(chip.precision.partial_sum);
  if (chip.accumulator.bytes > 0 && chip.accumulator.bytes < sum_bytes) {
    fail(
        "the 'accumulator' of {} bytes does not hold the {} bytes of one crossbar's sums; raise 'accumulator.bytes', "
        "or set it to 0",
        chip.accumulator.bytes, sum_bytes);
  }
}

}  // namespace

void validate_device(const Device& device) {
  if (device.stuck_off + device.stuck_on > 1)
    fail("'device.stuck_off' and 'device.stuck_on' are fractions of all cells, and add up to more than 1");
  constexpr double kLeastRatio = 1.01;
  if (device.on_off_ratio != 0 && device.on_off_ratio < kLeastRatio)
    fail("'device.on_off_ratio' is {}, but must be at least {}, or 0 for infinite", device.on_off_ratio, kLeastRatio);
  if (device.model == CellModel::Table && !device.table)
    fail("'device.model' is table, but the chip has none; give a chip file with a 'cell_table'");
}

void validate_cores(const Chip& chip) {
  law::validate_supply(chip);
  for (const ChipKey& key : chip_keys()) {
    if (const Json value = key.value(chip); value.is_number()) key.range.check(value.as_double(), key.name);
  }
  if (chip.weights_per_row() == 0) {
    fail("a crossbar row of {} {}-bit cells holds no {}-bit{} weight; raise 'crossbar.columns' or 'crossbar.cell_bits'",
         chip.crossbar.columns, chip.crossbar.cell_bits, chip.precision.weight,
         chip.device.differential ? " differential" : "");
  }
  validate_arrays(chip);
  validate_parts(chip);
  validate_device(chip.device);
}

void validate(const Chip& chips) {
  if (chips.chips > 1 && chips.cores > limits::kCores) {
    fail("{} chips have {} cores, over the limit of {}; use fewer 'chips', with more crossbars in a core", chips.chips,
         chips.cores, limits::kCores);
  }
  const Chip chip = chips.with_chips(1);
  validate_cores(chip);
  if (chip.network.rows * chip.network.columns < chip.cores) {
    fail("'network.rows' x 'network.columns' is {} x {}, too few for {} cores", chip.network.rows, chip.network.columns,
         chip.cores);
  }
  if (chip.network.global_core >= chip.cores) {
    fail("'network.global_core' is {}, but the chip has cores 0 to {}", chip.network.global_core, chip.cores - 1);
  }
}

}  // namespace pimcc
