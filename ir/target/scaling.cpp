#include "ir/target/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/base/arithmetic.h"
#include "ir/target/technology.h"

namespace pimcc::law {
namespace {

/// An ADC at 4 to 10 bits. These are estimates; docs/costs.md says where they come from.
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

/// A part that is said to take no time costs as one that takes this long.
constexpr double kQuickestNs = 0.05;

/// How much quicker a circuit is built. What a higher supply gains comes at no area.
template <typename Time>
double speedup(const Chip& chip, const Chip& base, const Time& ns_of, double slowest_ns = HUGE_VAL) {
  const auto built_ns = [&](const Chip& of) {
    return std::clamp(ns_of(of) / gate_delay(of.technology, chip.scaling), kQuickestNs, slowest_ns);
  };
  constexpr double kRounding = 1e-12;
  const double gain = built_ns(base) / built_ns(chip);
  return std::abs(gain - 1) < kRounding ? 1 : gain;
}

template <typename Time>
double by_speed(const Chip& chip, const Chip& base, const Time& ns_of) {
  return std::pow(speedup(chip, base, ns_of), chip.scaling.speed_exponent);
}

/// For a part of which there are so many, side by side.
template <typename Count>
double by_count(const Chip& chip, const Chip& base, const Count& count_of) {
  return std::pow(count_of(chip) / count_of(base), chip.scaling.width_area_exponent);
}

/// Even a latency of 0 hides so much in the time of an access, so that it has a finite cost.
constexpr double kHiddenLatencyNs = 10;

template <typename Time>
double by_latency(const Chip& chip, const Chip& base, const Time& ns_of) {
  return std::pow((ns_of(base) + kHiddenLatencyNs) / (ns_of(chip) + kHiddenLatencyNs), chip.scaling.speed_exponent);
}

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

/// Of an ADC that is built alike, but has the bits for which the rate's laws were fitted.
double adc_speedup(const Chip& chip, const Chip& base, double slowest_ns) {
  constexpr int64_t kFittedBits = 8;
  const auto conversion_ns = [&](const Chip& of) {
    return of.adc.cycles * of.crossbar.period_ns *
           std::pow(ratio(kFittedBits, of.adc.bits), chip.scaling.adc_time_exponent);
  };
  return speedup(chip, base, conversion_ns, slowest_ns);
}
double adc_rate_energy(const Chip& chip, const Chip& base) {
  constexpr double kCornerNs = 1 / 1.2;  // a slower ADC saves no energy
  return std::pow(adc_speedup(chip, base, kCornerNs), chip.scaling.adc_rate_energy_exponent);
}
double adc_rate_area(const Chip& chip, const Chip& base) {
  constexpr double kEnergyExponent = 0.3;
  return std::pow(adc_speedup(chip, base, HUGE_VAL), chip.scaling.adc_rate_area_exponent) *
         std::pow(adc_rate_energy(chip, base), kEnergyExponent);
}

double dac_energy(const Chip& chip, const Chip& base) {
  return by_dac_bits(chip.scaling.dac_energy_per_bit, chip, base);
}
double dac_area(const Chip& chip, const Chip& base) { return by_dac_bits(chip.scaling.dac_area_per_bit, chip, base); }
double dac_count(const Chip& chip, const Chip& base) {
  return chip.scaling.converters_follow_size ? rows(chip, base) : 1;
}

double dac_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.dac.cycles * of.crossbar.period_ns; });
}
double dac_levels(const Chip& chip, const Chip& base) {
  return by_count(chip, base, [](const Chip& of) { return of.dac.signed_inputs ? 2.0 : 1.0; });
}

double hold_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.sample_hold.cycles * of.crossbar.period_ns; });
}
double held_values(const Chip& chip, const Chip& base) {
  return by_count(chip, base,
                  [](const Chip& of) { return real((of.crossbar.pipelined ? 2 : 1) * (1 + of.adc.integrated_bits)); });
}
double collect_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) {
    const double cycles = 1 + of.input_buffer.cycles + of.shift_adder.cycles + of.output_buffer.cycles;
    return cycles * of.crossbar.period_ns + of.scaler.time_ns;
  });
}
double shift_adders(const Chip& chip, const Chip& base) {
  return by_count(chip, base, [](const Chip& of) {
    if (of.crossbar.digital) return real(of.crossbar.columns * (of.crossbar.pipelined ? 2 : 1));
    const int64_t crossbars = std::max<int64_t>(of.crossbar.count, 1);
    return real(of.adc.count) * ratio(ceil_div(crossbars, of.adc.shared_by), crossbars);
  });
}
double tree_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.adder_tree.level_ns; });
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

double cell_bits(const Chip& chip, const Chip& base) {
  return std::pow(ratio(chip.crossbar.cell_bits, base.crossbar.cell_bits), chip.scaling.cell_exponent);
}
double cell_devices(const Chip& chip, const Chip& base) {
  constexpr double kWithWriteDrivers = 1.25;
  const auto devices = [](const pimcc::Crossbar& array) {
    return (array.signed_cells ? 2 : 1) * (array.rewritable ? kWithWriteDrivers : 1);
  };
  return std::pow(devices(chip.crossbar) / devices(base.crossbar), chip.scaling.cell_exponent);
}
double read_speed(const Chip& chip, const Chip& base) {
  // What fewer rows gain comes at no area.
  return by_speed(chip, base, [&](const Chip& of) {
    constexpr int64_t kUsualRows = 128;
    return of.crossbar.read_ns * std::pow(ratio(kUsualRows, of.crossbar.rows), chip.scaling.crossbar_time_exponent);
  });
}
double write_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.crossbar.write_ns; });
}

double bus_width(const Chip& chip, const Chip& base) {
  return by_width(chip, chip.network.bus_width, base.network.bus_width);
}
double router_width(const Chip& chip, const Chip& base) {
  return by_count(chip, base, [](const Chip& of) { return real(of.network.bus_width); });
}
double router_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.period_ns + of.network.base_ns + of.network.hop_ns; });
}
double link_bandwidth(const Chip& chip, const Chip& base) {
  return by_count(chip, base, [](const Chip& of) { return of.link.bytes_per_ns; });
}
double link_latency(const Chip& chip, const Chip& base) {
  return by_latency(chip, base, [](const Chip& of) { return of.link.latency_ns; });
}

double vector_width(const Chip& chip, const Chip& base) { return by_width(chip, chip.vector.width, base.vector.width); }
double vector_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return real(of.vector.cycles) * of.period_ns; });
}
double function_units(const Chip& chip, const Chip& base) {
  return by_count(chip, base, [](const Chip& of) { return 1 + ratio(1, of.vector.function_steps); });
}
double stage_speed(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return real(1 + of.stages.cycles) * of.period_ns; });
}
double clock(const Chip& chip, const Chip& base) {
  return by_speed(chip, base, [](const Chip& of) { return of.period_ns; });
}

template <Memory Chip::*kOwn>
struct OfMemory {
  static constexpr bool kIsOnChip = kOwn != &Chip::global_memory;

  /// An absent memory keeps the costs of one of the usual size, for the day that it is given bytes.
  static int64_t bytes_of(const Chip& chip) {
    constexpr int64_t kUsualBytes = int64_t{kOwn == &Chip::shared_memory ? 16 : 2} << 20;
    return (chip.*kOwn).bytes > 0 ? (chip.*kOwn).bytes : kUsualBytes;
  }
  static double delay_of(const Chip& of, const Chip& chip) {
    return kIsOnChip ? gate_delay(of.technology, chip.scaling) : 1;
  }

  static double words(const Chip& chip, const Chip& base) {
    const double words = ratio(bytes_of(chip), bytes_of(base)) / ratio((chip.*kOwn).width, (base.*kOwn).width);
    return std::pow(words, chip.scaling.memory_energy_exponent);
  }
  static double leakage(const Chip& chip, const Chip& base) {
    return std::pow(ratio(bytes_of(chip), bytes_of(base)), chip.scaling.memory_static_exponent);
  }
  static double width(const Chip& chip, const Chip& base) {
    return by_width(chip, (chip.*kOwn).width, (base.*kOwn).width);
  }
  static double bandwidth(const Chip& chip, const Chip& base) {
    return by_count(chip, base, [&](const Chip& of) {
      const Memory& memory = of.*kOwn;
      const auto rate = [&](double ns) { return 1 / std::max(ns / delay_of(of, chip), kQuickestNs); };
      return real(memory.width * memory.banks) * (rate(memory.read_ns(1)) + rate(memory.write_ns(1)));
    });
  }
  static double latency(const Chip& chip, const Chip& base) {
    return by_latency(chip, base, [&](const Chip& of) {
      if (kIsOnChip) return (of.*kOwn).latency_ns / delay_of(of, chip);
      return (of.*kOwn).latency_ns + of.network.global_ns / gate_delay(of.technology, chip.scaling);
    });
  }
};

constexpr std::string_view kEstimate = "an estimate";
constexpr std::string_view kIsaac = "ISAAC, as hwcomponents-library scales it";
constexpr std::string_view kZigZag = "the array models of ZigZag";
constexpr std::string_view kAdcSurvey = "the fit of accelergy-adc-plug-in to Murmann's survey of ADCs";
constexpr std::string_view kAdcTable = "an estimate, from a table that hwcomponents-library does not use itself";

template <Memory Chip::*kOwn>
constexpr MemoryLaws laws_of() {
  using Own = OfMemory<kOwn>;
  return {{Own::words, "(bytes / width)^memory_energy_exponent", "the fit to CACTI that ISAAC uses"},
          {Own::leakage, "bytes^memory_static_exponent", "PUMA's simulator, from 64 to 128 KiB"},
          {Own::width, "width^width_exponent", kIsaac},
          {Own::bandwidth, "(width x banks / an access's time)^width_area_exponent", kEstimate},
          {Own::latency, "(latency + 10 ns)^-speed_exponent", kEstimate}};
}

}  // namespace

const Law kAdcTime = {adc_time, "adc.bits^adc_time_exponent", "one step a bit, as in ZigZag"};
const Law kAdcEnergy = {adc_energy, "the table by adc.bits, or adc_energy_per_bit^bits", kAdcTable};
const Law kAdcPower = {adc_power, "a conversion's energy / its time, by adc.bits", kAdcTable};
const Law kAdcArea = {adc_area, "the table by adc.bits, or adc_area_per_bit^bits", kAdcTable};
const Law kAdcCount = {adc_count, "crossbar.columns", kEstimate};
const Law kAdcRateEnergy = {adc_rate_energy, "rate^adc_rate_energy_exponent, above 1.2 GS/s", kAdcSurvey};
const Law kAdcRateArea = {adc_rate_area, "rate^adc_rate_area_exponent x the energy for that rate^0.3", kAdcSurvey};

const Law kDacEnergy = {dac_energy, "dac_energy_per_bit^dac.bits", kIsaac};
const Law kDacArea = {dac_area, "dac_area_per_bit^dac.bits", kIsaac};
const Law kDacCount = {dac_count, "crossbar.rows", kEstimate};
const Law kDacSpeed = {dac_speed, "the DAC's time^-speed_exponent", kEstimate};
const Law kDacLevels = {dac_levels, "2 with dac.signed_inputs", kEstimate};

const Law kHoldSpeed = {hold_speed, "a sample's time^-speed_exponent", kEstimate};
const Law kHeldValues = {held_values, "1 + adc.integrated_bits, and twice that if pipelined", kEstimate};
const Law kCollectSpeed = {collect_speed, "the time of buffers, shift-adder and scaler^-speed_exponent", kEstimate};
const Law kShiftAdders = {shift_adders, "a crossbar's ADCs, or a digital array's columns", kEstimate};
const Law kTreeSpeed = {tree_speed, "adder_tree.level_time^-speed_exponent", kEstimate};

const Law kCells = {cells, "rows x columns", kEstimate};
const Law kReadTime = {read_time, "rows^crossbar_time_exponent", kEstimate};
const Law kReadEnergy = {read_energy, "(rows x columns)^crossbar_energy_exponent", kZigZag};
const Law kReadPower = {read_power, "a read's energy / its time, by rows and columns", kZigZag};
const Law kCrossbarArea = {crossbar_area, "(rows x columns)^crossbar_area_exponent", kZigZag};
const Law kCellBits = {cell_bits, "cell_bits^cell_exponent", "an estimate: as that many cells of one bit"};
const Law kCellDevices = {cell_devices, "2 if signed, and 1.25 if rewritable", kEstimate};
const Law kReadSpeed = {read_speed, "(read_time for its rows)^-speed_exponent", kEstimate};
const Law kWriteSpeed = {write_speed, "write_time^-speed_exponent", kEstimate};

const Law kBusWidth = {bus_width, "bus_width^width_exponent", kIsaac};
const Law kRouterWidth = {router_width, "bus_width^width_area_exponent", kIsaac};
const Law kRouterSpeed = {router_speed, "(core.period + base_time + hop_time)^-speed_exponent", kEstimate};
const Law kLinkBandwidth = {link_bandwidth, "bandwidth^width_area_exponent", kEstimate};
const Law kLinkLatency = {link_latency, "(latency + 10 ns)^-speed_exponent", kEstimate};

const Law kVectorWidth = {vector_width, "vector.width^width_exponent", "one lane for each element"};
const Law kVectorSpeed = {vector_speed, "a step's time^-speed_exponent", kEstimate};
const Law kFunctionUnits = {function_units, "1 + 1 / function_steps", kEstimate};
const Law kStageSpeed = {stage_speed, "((1 + stages.cycles) x core.period)^-speed_exponent", kEstimate};
const Law kClock = {clock, "core.period^-speed_exponent", kEstimate};

const MemoryLaws kLocal = laws_of<&Chip::local_memory>();
const MemoryLaws kCluster = laws_of<&Chip::cluster_memory>();
const MemoryLaws kShared = laws_of<&Chip::shared_memory>();
const MemoryLaws kGlobal = laws_of<&Chip::global_memory>();

}  // namespace pimcc::law
