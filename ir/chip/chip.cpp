#include "ir/chip/chip.h"

#include <algorithm>
#include <cmath>

#include "ir/support/arithmetic.h"

namespace pimcc {
namespace {

/// Of small numbers, in the simulator's inner loops: a 32-bit division is three times as quick.
int64_t quotient(int64_t a, int64_t b) { return static_cast<int32_t>(a) / static_cast<int32_t>(b); }

size_t table_index(const Chip& chip, int64_t from, int64_t to) {
  return (from == kGlobalMemory ? chip.cores : from) * (chip.cores + 1) + (to == kGlobalMemory ? chip.cores : to);
}

}  // namespace

TimingRules Chip::strict_rules() const {
  const bool is_current = format_version > 1;
  return {.pipelined_links = is_current,
          .link_contention = is_current,
          .packed_elements = is_current,
          .skip_unused_lines = is_current};
}

std::string_view Chip::rules_name() const {
  if (rules == strict_rules()) return "strict";
  return rules == TimingRules::pimsim() ? "pimsim" : "custom";
}

int64_t Chip::weights_per_row(int64_t weight_bits, bool differential) const {
  return quotient(crossbar.columns, quotient(weight_bits + crossbar.cell_bits - 1, crossbar.cell_bits)) >>
         (differential ? 1 : 0);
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

}  // namespace pimcc
