#include <cmath>
#include <map>

#include "sim/energy/merit.h"

#include "ir/base/arithmetic.h"
#include "ir/program/core_variants.h"

namespace pimcc {
namespace {

constexpr double kOperationsPerMac = 2;
constexpr double kNsPerSecond = 1e9;
constexpr double kGigaPerTera = 1e3;   // operations a ns are GOPS
constexpr double kMilliPerUnit = 1e3;  // pJ a ns are mW

std::optional<double> ratio(std::optional<double> dividend, double divisor) {
  if (!dividend || divisor <= 0) return std::nullopt;
  return *dividend / divisor;
}

/// By group: the width at which it is multiplied. One that never is has its layer's.
std::vector<int64_t> weight_bits(const Program& program, const CoreProgram& core,
                                 const std::map<int32_t, int64_t>& by_layer, const Chip& chip) {
  std::vector<int64_t> bits;
  for (const ArrayGroup& group : core.groups)
    bits.push_back(by_layer.contains(group.layer) ? by_layer.at(group.layer) : chip.precision.weight);
  for (const Instruction& instruction : core.code) {
    if (instruction.info().multiplies())
      std::fill_n(&bits[instruction.c], program.groups_multiplied(instruction), instruction.a);
  }
  return bits;
}

double filled_cells(const Program& program, const CoreVariants& variants) {
  std::map<int32_t, int64_t> by_layer;
  for (const CoreProgram& core : program.cores) {
    for (const Instruction& instruction : core.code) {
      if (instruction.info().multiplies()) by_layer[core.groups[instruction.c].layer] = instruction.a;
    }
  }
  double cells = 0;
  for (int64_t id = 0; id < std::ssize(program.cores); ++id) {
    const CoreProgram& core = program.cores[id];
    const Chip& chip = variants.of_core(id);
    const std::vector<int64_t> bits = weight_bits(program, core, by_layer, chip);
    for (size_t index = 0; index < bits.size(); ++index) {
      const ArrayGroup& group = core.groups[index];
      cells += real(group.rows) * real(group.cols) * real(chip.cells_for(1, bits[index], program.differential));
    }
  }
  return cells;
}

std::optional<double> cell_occupancy(const Program& program, const CoreVariants& variants) {
  if (program.timing_only) return std::nullopt;  // its groups have no sizes
  double cells = 0;                              // each slot counts, though it shares them
  for (int64_t id = 0; id < std::ssize(program.cores); ++id) {
    const Crossbar& array = variants.of_core(id).crossbar;
    for (const ArrayGroup& group : program.cores[id].groups)
      cells += real(group.crossbars * array.rows * array.columns);
  }
  return ratio(filled_cells(program, variants), cells).value_or(0);
}

/// Every write covers a crossbar's first column, so the most-written cell is in the most-written row.
void add_wear(const Program& program, const CoreVariants& variants, Merit& merit) {
  for (int64_t id = 0; id < std::ssize(program.cores); ++id) {
    const CoreProgram& core = program.cores[id];
    const Chip& chip = variants.of_core(id);
    std::map<std::pair<int64_t, int64_t>, int64_t> changes;  // of the count, by crossbar and row
    for (const Instruction& mwrite : core.code) {
      if (mwrite.code != Opcode::Mwrite) continue;
      const ArrayGroup& group = core.groups[mwrite.c];
      merit.cell_writes += chip.cells_for(int64_t{mwrite.d} * group.cols, mwrite.a, program.differential);
      for (int64_t crossbar = group.slot; crossbar < group.slot + group.crossbars; ++crossbar) {
        ++changes[{crossbar, mwrite.b}];
        --changes[{crossbar, mwrite.b + mwrite.d}];
      }
    }
    int64_t writes = 0;
    int64_t most = 0;
    for (const auto& [row, change] : changes) most = std::max(most, writes += change);
    if (most == 0) continue;
    const double runs = std::floor(chip.crossbar.endurance / real(most));
    merit.lifetime_runs = std::min(merit.lifetime_runs.value_or(runs), runs);
  }
}

}  // namespace

Merit merit_of(const TimingResult& timing, const Program& program, const Chip& chip) {
  const double sample_ns = timing.sample_ns();
  const CoreVariants variants(program, chip);
  Merit merit{.macs = program.macs,
              .batch = program.batch,
              .power_w = ratio(timing.energy_pj, sample_ns * kMilliPerUnit),
              .area_mm2 = variants.as_built().area_mm2(),
              .cell_occupancy = cell_occupancy(program, variants),
              .chips = chip.chips};
  if (program.has_slots()) add_wear(program, variants, merit);
  if (program.batch) {
    merit.inputs_per_s = ratio(real(*program.batch) * kNsPerSecond, sample_ns);
    merit.energy_pj_per_input = timing.energy_pj / real(*program.batch);
  }
  if (!program.macs) return merit;
  const double operations = kOperationsPerMac * real(*program.macs);
  merit.tops = ratio(operations, sample_ns * kGigaPerTera);
  merit.tops_per_w = ratio(operations, timing.energy_pj);
  merit.tops_per_mm2 = ratio(merit.tops, merit.area_mm2);
  return merit;
}

Json Merit::to_json() const {
  Json json = Json::object();
  const auto set = [&](const char* key, const auto& figure) {
    if (figure) json.set(key, *figure);
  };
  set("macs", macs);
  set("batch", batch);
  set("inputs_per_s", inputs_per_s);
  set("energy_pj_per_input", energy_pj_per_input);
  set("tops", tops);
  set("power_w", power_w);
  set("tops_per_w", tops_per_w);
  json.set("area_mm2", area_mm2);
  set("tops_per_mm2", tops_per_mm2);
  set("cell_occupancy", cell_occupancy);
  json.set("chips", chips)
      .set("cell_writes", cell_writes)
      .set("lifetime_runs", lifetime_runs ? Json(*lifetime_runs) : Json());
  return json;
}

}  // namespace pimcc
