#include "ir/target/chip.h"

#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

/// Of small numbers, in the simulator's inner loops: a 32-bit division is three times as quick.
int64_t quotient(int64_t a, int64_t b) { return static_cast<int32_t>(a) / static_cast<int32_t>(b); }

size_t table_index(const Chip& chip, int64_t from, int64_t to) {
  const int64_t cores = chip.cores_per_chip();
  return (from == kGlobalMemory ? cores : from) * (cores + 1) + (to == kGlobalMemory ? cores : to);
}

double ns_on_one_chip(const Chip& chip, int64_t from, int64_t to) {
  const Network& network = chip.network;
  if (network.table) return network.table->latency_ns[table_index(chip, from, to)];
  const bool is_global = from == kGlobalMemory || to == kGlobalMemory;
  if (is_global && !chip.rules.pipelined_links) return network.global_ns;
  return (is_global ? network.global_ns : network.base_ns) + network.hop_ns * real(chip.hops(from, to));
}

double pj_on_one_chip(const Chip& chip, int64_t from, int64_t to) {
  const Network& network = chip.network;
  if (network.table) return network.table->energy_pj[table_index(chip, from, to)];
  return network.flit_pj + (chip.rules.pipelined_links ? network.hop_pj * real(chip.hops(from, to)) : 0);
}

/// The sum of a cost over the stretches of a path, one on each chip.
template <double (*kCost)(const Chip&, int64_t, int64_t)>
double along_path(const Chip& chip, int64_t from, int64_t to) {
  if (chip.chips == 1) return kCost(chip, from, to);
  const auto place = [&](int64_t end) { return end == kGlobalMemory ? end : end % chip.cores_per_chip(); };
  const int64_t crossings = chip.crossings(from, to);
  if (crossings == 0) return kCost(chip, place(from), place(to));
  const int64_t leaves = from < to ? chip.exit_router() : chip.entry_router();
  const int64_t enters = from < to ? chip.entry_router() : chip.exit_router();
  return kCost(chip, place(from), leaves) + real(crossings - 1) * kCost(chip, enters, leaves) +
         kCost(chip, enters, place(to));
}

}  // namespace

Chip Chip::with_chips(int64_t count) const {
  Chip several = *this;
  several.cores = cores_per_chip() * count;
  several.chips = count;
  several.chips_as_needed = false;
  return several;
}

int64_t Chip::cells_for(int64_t weights, int64_t weight_bits, bool differential) const {
  return weights * ceil_div(stored_bits(weight_bits, differential), crossbar.cell_bits) * (differential ? 2 : 1);
}

void Chip::build_mesh() {
  // A full rectangle if one is no more than twice as wide as high; otherwise a square with its last row partly empty.
  const auto side = static_cast<int64_t>(std::sqrt(real(cores)));
  int64_t rows = side;
  while (cores % rows != 0) --rows;
  network.columns = cores / rows <= 2 * rows ? cores / rows : side + 1;
  network.rows = ceil_div(cores, network.columns);
  network.table.reset();
}

std::string_view Chip::rules_name() const {
  if (rules == strict_rules) return "strict";
  return rules == TimingRules::pimsim() ? "pimsim" : "custom";
}

int64_t Chip::weights_per_row(int64_t weight_bits, bool differential, int32_t kind) const {
  const Crossbar& array = parts_of_kind(kind).crossbar;
  const int64_t slices = quotient(stored_bits(weight_bits, differential) + array.cell_bits - 1, array.cell_bits);
  return quotient(array.columns, slices) >> (differential ? 1 : 0);
}

int64_t Chip::mvmul_read_bytes(int64_t input_bits) const {
  return crossbar.rows * bytes_for_bits(input_bits) * (rules.exact_mvmul_read ? 1 : 8);
}

double Chip::vector_ns(int64_t elements) const {
  return static_cast<double>(vector_steps(elements) * vector.cycles) * period_ns;
}

int64_t Chip::global_router() const {
  return network.global_core == Network::kMiddleOfFirstRow ? entry_router() : network.global_core;
}

int64_t Chip::entry_router() const { return std::min(network.columns, cores_per_chip()) / 2; }

int64_t Chip::exit_router() const {
  const int64_t last = cores_per_chip() - 1;
  return std::min(last, last - last % network.columns + network.columns / 2);
}

int64_t Chip::hops(int64_t from, int64_t to) const {
  if (from == kGlobalMemory) from = global_router();
  if (to == kGlobalMemory) to = global_router();
  const int64_t rows = quotient(from, network.columns) - quotient(to, network.columns);
  return std::abs(rows) + std::abs(from - to - rows * network.columns);
}

double Chip::flit_ns(int64_t from, int64_t to) const { return along_path<ns_on_one_chip>(*this, from, to); }

double Chip::flit_pj(int64_t from, int64_t to) const { return along_path<pj_on_one_chip>(*this, from, to); }

double Chip::message_ns(int64_t from, int64_t to, int64_t bytes) const {
  const double path_ns = flit_ns(from, to);
  return real(flits(bytes)) * flit_hold_ns(path_ns) + flight_ns(path_ns) +
         real(crossings(from, to)) * crossing_ns(bytes);
}

}  // namespace pimcc
