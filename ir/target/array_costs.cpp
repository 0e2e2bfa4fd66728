// The time and the energy of one mvmul in the arrays. docs/chip.md has the formulas.
#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"
#include "ir/target/chip.h"

namespace pimcc {
namespace {

/// Rounds up, without being misled by the last bit of a quotient.
double whole(double cycles) { return std::ceil(cycles - 1e-9); }

int64_t repeats(const Chip& chip, int64_t total, int64_t at_once) {
  return chip.rules.round_up_passes ? ceil_div(total, at_once) : std::max<int64_t>(total / at_once, 1);
}

/// The rows that the DACs drive at once are a band.
double bands(const Chip& chip) { return real(repeats(chip, chip.crossbar.rows, chip.dac.count)); }

double rounds(const Chip& chip) {
  return chip.crossbar.digital ? 1 : real(repeats(chip, chip.crossbar.columns, chip.adc.count));
}

/// What one band goes through for one input.
struct Drive {
  double digits = 0;  // that the DACs put on the rows
  double reads = 0;   // of the cells, each for crossbar.read_time
  double samples = 0;
  double conversions = 0;

  Drive times(double count) const { return {digits * count, reads * count, samples * count, conversions * count}; }
};

double reads_of_digit(const Chip& chip, int64_t bits) {
  return chip.dac.pulse_width ? std::exp2(real(std::min(bits, chip.dac.bits))) - 1 : 1;
}

Drive drive_of_phase(const Chip& chip, int64_t input_bits) {
  const int64_t bits = std::max<int64_t>(input_bits - (chip.dac.signed_inputs ? 1 : 0), 1);
  Drive drive;
  if (chip.adc.integrated_bits == 0) {
    const int64_t digits = repeats(chip, bits, chip.dac.bits);
    for (int64_t digit = 0; digit < digits; ++digit) drive.reads += reads_of_digit(chip, bits - digit * chip.dac.bits);
    drive.digits = drive.samples = drive.conversions = real(digits);
    return drive;
  }
  const int64_t conversions = std::clamp<int64_t>(ceil_div(input_bits, chip.adc.integrated_bits), 1, bits);
  for (int64_t conversion = 0; conversion < conversions; ++conversion) {
    const int64_t share = (bits + conversion) / conversions;
    for (int64_t place = 0; place < share; place += chip.dac.bits) {
      drive.digits += 1;
      drive.reads += reads_of_digit(chip, share - place);
      drive.samples += std::exp2(real(place));  // that is how a digit gets its weight
    }
  }
  drive.conversions = real(conversions);
  return drive;
}

Drive drive_of(const Chip& chip, int64_t input_bits) {
  return drive_of_phase(chip, input_bits).times(real(chip.crossbar.phases));
}

/// The two stages that lead to each conversion, in cycles. The front's is a mean.
struct Pipeline {
  double passes, front, back;
};

/// The lines of the banks that are switched on.
Chip::ArrayUse in_whole_banks(const Chip& chip, const Chip::ArrayUse& use) {
  const auto lines = [](double used, int64_t bank, int64_t all) {
    return bank == 0 ? all : std::min(all, round_up(static_cast<int64_t>(whole(used)), bank));
  };
  return {lines(real(use.rows), chip.crossbar.bank_rows, chip.crossbar.rows),
          real(lines(use.columns, chip.crossbar.bank_columns, chip.crossbar.columns))};
}

Pipeline pipeline_of(const Chip& chip, int64_t input_bits, const Chip::ArrayUse& use) {
  const Drive drive = drive_of(chip, input_bits);
  const Chip::ArrayUse on = in_whole_banks(chip, use);
  const double passes = drive.conversions * real(repeats(chip, on.rows, chip.dac.count));
  const double read = whole(chip.crossbar.read_ns / chip.crossbar.period_ns);
  const auto in_round = [&](const Stage& stage) {
    return chip.rules.fractional_cycles ? stage.cycles : whole(stage.cycles);
  };
  const double collect = in_round(chip.shift_adder) + in_round(chip.output_buffer);
  if (chip.crossbar.systolic) return {passes, whole(chip.input_buffer.cycles) + read, whole(collect)};
  if (chip.crossbar.digital) {
    const double levels = whole(std::log2(real(std::min(chip.crossbar.rows, chip.dac.count))));
    const double tree = whole(levels * chip.adder_tree.level_ns / chip.crossbar.period_ns);
    return {passes, whole(chip.input_buffer.cycles) + read, tree + whole(collect)};
  }
  const double fronts = drive.digits * (whole(chip.input_buffer.cycles) + whole(chip.dac.cycles)) + drive.reads * read +
                        drive.samples * whole(chip.sample_hold.cycles);
  const double convert = in_round(chip.adc);
  const double turns = real(repeats(chip, static_cast<int64_t>(on.columns), chip.adc.count));
  const double back = convert + collect + (turns - 1) * std::max(convert, collect);
  return {passes, fronts / drive.conversions, whole(back)};
}

/// The share of each kind of work that a tile pays for.
struct Shares {
  double cells = 1, rows = 1, columns = 1, rounds = 1, bands = 1;
};

Shares shares_of(const Chip& chip, Chip::ArrayUse use) {
  if (!chip.rules.skip_unused_lines) {
    if (chip.crossbar.bank_rows == 0 && chip.crossbar.bank_columns == 0) return {};
    use = in_whole_banks(chip, use);
  }
  const double used_bands = real(repeats(chip, use.rows, chip.dac.count)) / bands(chip);
  const double columns = use.columns / real(chip.crossbar.columns);
  return {.cells = real(use.rows) / real(chip.crossbar.rows) * columns / bands(chip),
          .rows = real(use.rows) / (bands(chip) * real(chip.dac.count)),
          .columns = used_bands * columns,
          .rounds = used_bands * use.columns / (rounds(chip) * real(chip.adc.count)),
          .bands = used_bands};
}

}  // namespace

double Chip::array_ns(int64_t input_bits, int64_t sharers, const ArrayUse& use) const {
  const auto [passes, front, own_back] = pipeline_of(*this, input_bits, use);
  const double back = own_back * real(sharers);
  const double cycles =
      crossbar.pipelined ? front + back + (passes - 1) * std::max(front, back) : passes * (front + back);
  // The last column's sum has come along a row and down a column.
  const ArrayUse on = in_whole_banks(*this, use);
  const double skew = crossbar.systolic ? real(on.rows) + on.columns - 2 : 0;
  return (cycles + skew) * crossbar.period_ns;
}

double Chip::array_interval_ns(int64_t input_bits, int64_t sharers, const ArrayUse& use) const {
  const auto [passes, front, own_back] = pipeline_of(*this, input_bits, use);
  const double back = own_back * real(sharers);
  return passes * (crossbar.pipelined ? std::max(front, back) : front + back) * crossbar.period_ns;
}

double Chip::least_array_ns(int64_t input_bits) const {
  const ArrayUse one_bank{1, 1};
  return has_product_loops() ? array_interval_ns(input_bits, 1, one_bank) : array_ns(input_bits, 1, one_bank);
}

double Chip::conversion_ns(int64_t input_bits) const {
  const Pipeline pipeline = pipeline_of(*this, input_bits, whole_array());
  return pipeline.passes * pipeline.back * crossbar.period_ns;
}

double Chip::adders_per_cell() const { return real(crossbar.cell_bits * dac.bits + 1); }

Chip::ArrayEnergy Chip::array_pj(int64_t input_bits, const ArrayUse& use) const {
  const Drive drive = drive_of(*this, input_bits).times(bands(*this));
  const Shares share = shares_of(*this, use);
  const auto by_power = [&](const Stage& stage, double uses) {
    return uses * crossbar.period_ns * stage.dynamic_mw * stage.cycles;
  };
  const auto energy = [&](const Stage& stage, double uses) { return by_power(stage, uses) + uses * stage.use_pj; };
  const double columns = real(crossbar.columns);

  ArrayEnergy pj{};
  pj.crossbar = (drive.reads * crossbar.read_mw * crossbar.read_ns + drive.reads * crossbar.read_pj) * share.cells +
                crossbar.product_pj;
  const double inputs = energy(input_buffer, drive.digits) * share.bands;
  // A power is that of the one unit which serves a whole round, and an energy is that of one column's result.
  const double collect_round = by_power(shift_adder, drive.conversions) + by_power(output_buffer, drive.conversions);
  const double results = drive.conversions * columns * share.columns * (shift_adder.use_pj + output_buffer.use_pj);
  if (crossbar.digital) {
    const double band_cells = real(std::min(crossbar.rows, dac.count)) * columns;
    const double cells = rules.skip_unused_lines ? real(use.rows) * use.columns / bands(*this) : band_cells;
    pj.periphery = inputs + drive.digits * cells * adders_per_cell() * adder_tree.adder_pj +
                   collect_round * share.columns + results;
    return pj;
  }
  pj.dac = energy(dac, drive.digits) * real(dac.count) * share.rows;
  pj.adc = rounds(*this) * energy(adc, drive.conversions) * real(adc.count) * share.rounds;
  pj.periphery = inputs + energy(sample_hold, drive.samples) * columns * share.columns +
                 rounds(*this) * collect_round * share.rounds + results;
  return pj;
}

Chip::ArrayUse Chip::array_use(int64_t rows, int64_t weights, int64_t crossbars, int64_t weight_bits,
                               bool differential) const {
  return {rows, real(cells_for(weights, weight_bits, differential)) / real(crossbars)};
}

}  // namespace pimcc
