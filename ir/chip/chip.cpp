#include "ir/chip/chip.h"

#include <algorithm>
#include <cmath>

#include "ir/support/arithmetic.h"

namespace pimcc {
namespace {

/// Rounds up, without being misled by the last bit of a quotient.
double whole(double cycles) { return std::ceil(cycles - 1e-9); }

/// Of small numbers, in the simulator's inner loops: a 32-bit division is three times as quick.
int64_t quotient(int64_t a, int64_t b) { return static_cast<int32_t>(a) / static_cast<int32_t>(b); }

double repeats(const Chip& chip, int64_t total, int64_t at_once) {
  return static_cast<double>(chip.rules.round_up_passes ? ceil_div(total, at_once)
                                                        : std::max<int64_t>(total / at_once, 1));
}

double passes(const Chip& chip, int64_t input_bits) {
  return repeats(chip, input_bits, chip.dac.bits) * repeats(chip, chip.crossbar.rows, chip.dac.count);
}

double rounds(const Chip& chip) { return repeats(chip, chip.crossbar.columns, chip.adc.count); }

size_t table_index(const Chip& chip, int64_t from, int64_t to) {
  return (from == kGlobalMemory ? chip.cores : from) * (chip.cores + 1) + (to == kGlobalMemory ? chip.cores : to);
}

}  // namespace

TimingRules Chip::strict_rules() const {
  const bool is_current = format_version > 1;
  return {.pipelined_links = is_current, .link_contention = is_current, .packed_elements = is_current};
}

std::string_view Chip::rules_name() const {
  if (rules == strict_rules()) return "strict";
  return rules == TimingRules::pimsim() ? "pimsim" : "custom";
}

int64_t Chip::weights_per_row(int64_t weight_bits, bool differential) const {
  return quotient(crossbar.columns, quotient(weight_bits + crossbar.cell_bits - 1, crossbar.cell_bits)) >>
         (differential ? 1 : 0);
}

double Chip::array_ns(int64_t input_bits) const {
  const double front = whole(input_buffer.cycles) + whole(dac.cycles) + whole(crossbar.read_ns / crossbar.period_ns) +
                       whole(sample_hold.cycles);
  const double convert = whole(adc.cycles);
  const double collect = whole(shift_adder.cycles) + whole(output_buffer.cycles);
  const double back = convert + collect + (rounds(*this) - 1) * std::max(convert, collect);
  const double count = passes(*this, input_bits);
  const double cycles =
      crossbar.pipelined ? front + back + (count - 1) * std::max(front, back) : count * (front + back);
  return cycles * crossbar.period_ns;
}

Chip::ArrayEnergy Chip::array_pj(int64_t input_bits) const {
  const double count = passes(*this, input_bits);
  const auto energy = [&](const Stage& stage) { return count * crossbar.period_ns * stage.dynamic_mw * stage.cycles; };
  return {count * crossbar.read_mw * crossbar.read_ns, energy(dac) * static_cast<double>(dac.count),
          rounds(*this) * energy(adc) * static_cast<double>(adc.count),
          energy(input_buffer) + energy(sample_hold) * static_cast<double>(crossbar.columns) +
              rounds(*this) * (energy(shift_adder) + energy(output_buffer))};
}

int64_t Chip::mvmul_read_bytes(int64_t input_bits) const {
  return crossbar.rows * bytes_for_bits(input_bits) * (rules.exact_mvmul_read ? 1 : 8);
}

double Chip::vector_ns(int64_t elements) const {
  return static_cast<double>(vector_steps(elements) * vector.cycles) * period_ns;
}

int64_t Chip::global_router() const {
  return network.global_core == Network::kMiddleOfFirstRow ? std::min(network.columns, cores) / 2 : network.global_core;
}

int64_t Chip::hops(int64_t from, int64_t to) const {
  if (from == kGlobalMemory) from = global_router();
  if (to == kGlobalMemory) to = global_router();
  const int64_t rows = quotient(from, network.columns) - quotient(to, network.columns);
  return std::abs(rows) + std::abs(from - to - rows * network.columns);
}

double Chip::flit_ns(int64_t from, int64_t to) const {
  if (network.table) return network.table->latency_ns[table_index(*this, from, to)];
  const bool is_global = from == kGlobalMemory || to == kGlobalMemory;
  if (is_global && !rules.pipelined_links) return network.global_ns;
  return (is_global ? network.global_ns : network.base_ns) + network.hop_ns * real(hops(from, to));
}

double Chip::flit_pj(int64_t from, int64_t to) const {
  if (network.table) return network.table->energy_pj[table_index(*this, from, to)];
  return network.flit_pj + (rules.pipelined_links ? network.hop_pj * real(hops(from, to)) : 0);
}

double Chip::message_ns(int64_t from, int64_t to, int64_t bytes) const {
  const double path_ns = flit_ns(from, to);
  return real(flits(bytes)) * flit_hold_ns(path_ns) + flight_ns(path_ns);
}

double Chip::static_mw(int64_t program_cores) const {
  const double digital = other_static_mw + vector.static_mw + local_memory.static_mw;
  if (!rules.whole_chip_static) return static_cast<double>(program_cores) * digital + global_memory.static_mw;
  const double array = input_buffer.static_mw + dac.static_mw * static_cast<double>(dac.count) + sample_hold.static_mw +
                       (adc.static_mw + shift_adder.static_mw) * static_cast<double>(adc.count) +
                       output_buffer.static_mw;
  return static_cast<double>(cores) * (digital + controller_static_mw + static_cast<double>(crossbar.count) * array) +
         global_memory.static_mw;
}

double Chip::area_mm2() const {
  const auto times = [](int64_t count, double each) { return static_cast<double>(count) * each; };
  const double array = area.crossbar + times(adc.count, area.adc) + times(dac.count, area.dac) +
                       times(crossbar.columns, area.sample_hold) + area.shift_adder;
  return times(cores, times(crossbar.count, array) + times(vector.width, area.vector_lane) +
                          times(local_memory.bytes, area.memory_kib / 1024) + area.router);
}

}  // namespace pimcc
