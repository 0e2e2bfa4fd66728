#include "ir/target/parts.h"

#include <algorithm>
#include <optional>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

using enum ChipPart;

/// Lets the costs of one part through, or those of all. So one formula gives both the parts and their sum.
struct Filter {
  std::optional<ChipPart> only;

  double operator()(ChipPart part, double cost) const { return only.value_or(part) == part ? cost : 0; }
};

/// On average, where crossbars share them.
double adcs_per_crossbar(const Chip& chip) {
  return real(chip.adc.count) * (real(chip.adc_banks()) / real(std::max<int64_t>(chip.crossbar.count, 1)));
}

double array_static_mw(const Chip& chip, Filter of) {
  const double own = of(Crossbar, chip.crossbar.static_mw) + of(Periphery, chip.input_buffer.static_mw);
  if (chip.crossbar.digital) return own + of(Periphery, chip.shift_adder.static_mw + chip.output_buffer.static_mw);
  return own + of(Dac, chip.dac.static_mw) * real(chip.dac.count) + of(Periphery, chip.sample_hold.static_mw) +
         (of(Adc, chip.adc.static_mw) + of(Periphery, chip.shift_adder.static_mw)) * adcs_per_crossbar(chip) +
         of(Periphery, chip.output_buffer.static_mw);
}

/// Of a chip of one kind, without what lies between its cores.
double cores_static_mw(const Chip& chip, const Chip::CoreUse& cores, Filter of) {
  const double digital = of(Other, chip.other_static_mw) + of(Vector, chip.vector.static_mw) +
                         of(LocalMemory, chip.local_memory.static_mw);
  if (!chip.rules.whole_chip_static) return real(cores.listed) * digital;
  const double core =
      digital + of(Other, chip.controller_static_mw) + real(chip.crossbar.count) * array_static_mw(chip, of);
  return real(chip.power_gating ? cores.working : chip.cores) * core;
}

double static_mw_of(const Chip& chip, const std::vector<Chip::CoreUse>& by_kind, Filter of) {
  double cores = 0;
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind)
    cores += cores_static_mw(chip.of_kind(kind), by_kind[kind], of);
  const double clusters = chip.cluster_memory.bytes > 0 ? real(chip.clusters_per_chip()) : 0;
  const double near =
      clusters * chip.cluster_memory.static_mw + (chip.shared_memory.bytes > 0 ? chip.shared_memory.static_mw : 0);
  const double global = real(chip.chips) * (of(GlobalMemory, chip.global_memory.static_mw) + of(SharedMemory, near));
  // A router passes on other cores' messages, so it stays on.
  const double routers =
      chip.rules.whole_chip_static ? real(chip.cores) * of(Network, chip.network.router_static_mw) : 0;
  return cores + global + routers;
}

double array_mm2(const Chip& chip, Filter of) {
  const Areas& area = chip.area;
  if (chip.crossbar.digital) {
    const double adders =
        real(std::min(chip.crossbar.rows, chip.dac.count) * chip.crossbar.columns) * chip.adders_per_cell();
    return of(Crossbar, area.crossbar) + of(Periphery, adders * area.adder + area.shift_adder);
  }
  return of(Crossbar, area.crossbar) + adcs_per_crossbar(chip) * of(Adc, area.adc) +
         real(chip.dac.count) * of(Dac, area.dac) + real(chip.crossbar.columns) * of(Periphery, area.sample_hold) +
         of(Periphery, area.shift_adder);
}

/// Of the parts that a core may lack.
double optional_mm2(const Chip& chip, Filter of) {
  const Areas& area = chip.area;
  const pimcc::Crossbar& array = chip.crossbar;
  const auto banks_of = [](int64_t lines, int64_t bank) { return bank == 0 ? 1 : ceil_div(lines, bank); };
  const int64_t banks = banks_of(array.rows, array.bank_rows) * banks_of(array.columns, array.bank_columns);
  const double in_array = (array.second_set ? area.crossbar : 0) + (banks > 1 ? real(banks) * area.bank : 0);
  const int64_t buffer_bytes = array.count > 0 ? chip.line_buffer.bytes + chip.accumulator.bytes : 0;
  const double buffers = real(buffer_bytes) / 1024 * area.buffer_kib;
  // Chaining has an adder, as large as a stage. The lanes that feed the arrays are the line buffer's, up to a stage's
  // width.
  const Stages& stages = chip.stages;
  const int64_t stage_count = std::ranges::count(stages.has, true) + (stages.chaining ? 1 : 0);
  const int64_t feed_lanes = array.count > 0 ? std::max<int64_t>(stages.feed_width - stages.width, 0) : 0;
  const double lanes = real(stage_count * stages.width + feed_lanes);
  return of(Crossbar, real(array.count) * in_array) + of(Periphery, buffers) + of(Vector, lanes * area.stage_lane) +
         of(Network, (chip.duplex ? area.duplex : 0) + (chip.network.multicast ? area.multicast : 0)) +
         of(Other, real(chip.instruction_bytes) / 1024 * area.memory_kib);
}

/// Of a chip of one kind.
double cores_mm2(const Chip& chip, Filter of) {
  const Areas& area = chip.area;
  const double core =
      real(chip.crossbar.count) * array_mm2(chip, of) + real(chip.vector.width) * of(Vector, area.vector_lane) +
      real(chip.local_memory.bytes) * of(LocalMemory, area.memory_kib / 1024) + of(Network, area.router);
  const double control = real(chip.rob_size) * area.rob_entry + (chip.loops ? area.loops : 0);
  const double port = of(LocalMemory, chip.local_memory.port_mm2);
  return real(chip.cores) * (core + port + of(Other, control) + optional_mm2(chip, of));
}

double area_mm2_of(const Chip& chip, Filter of) {
  double cores = 0;
  for (const Chip& kind : chip.by_kind()) cores += cores_mm2(kind, of);
  const auto near_mm2 = [&](const Memory& memory) {
    return memory.bytes > 0 ? real(memory.bytes) / 1024 * chip.area.memory_kib + memory.port_mm2 : 0;
  };
  const double near = real(chip.clusters_per_chip()) * near_mm2(chip.cluster_memory) + near_mm2(chip.shared_memory);
  const double edge = of(GlobalMemory, chip.global_memory.port_mm2) + of(Network, chip.link.mm2);
  return cores + real(chip.chips) * (of(Other, chip.area.other) + of(SharedMemory, near) + edge);
}

template <typename Cost>
ByChipPart by_part(const Cost& cost) {
  ByChipPart costs{};
  for (size_t part = 0; part < costs.size(); ++part) costs[part] = cost(Filter{static_cast<ChipPart>(part)});
  return costs;
}

}  // namespace

int64_t Chip::adc_banks() const { return ceil_div(crossbar.count, adc.shared_by); }

double Chip::static_mw(const std::vector<CoreUse>& by_kind) const { return static_mw_of(*this, by_kind, {}); }

double Chip::area_mm2() const { return area_mm2_of(*this, {}); }

ByChipPart static_mw_by_part(const Chip& chip, const std::vector<Chip::CoreUse>& by_kind) {
  return by_part([&](Filter filter) { return static_mw_of(chip, by_kind, filter); });
}

ByChipPart area_mm2_by_part(const Chip& chip) {
  return by_part([&](Filter filter) { return area_mm2_of(chip, filter); });
}

}  // namespace pimcc
