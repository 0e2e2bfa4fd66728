#include "tests/random/figure_checks.h"

#include <cmath>
#include <map>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "sim/energy/layer_places.h"
#include "sim/energy/merit.h"
#include "tools/report/contents.h"

namespace pimcc::testing {
namespace {

constexpr double kSummingError = 1e-9;

void require_equal(double got, double expected, std::string_view what) {
  if (!(std::abs(got - expected) <= kSummingError * std::abs(expected))) bug("{}: {} is not {}", what, got, expected);
}

void require_share(double part, double whole, std::string_view what) {
  if (!(part >= 0 && part <= whole * (1 + kSummingError))) bug("{}: {} is no share of {}", what, part, whole);
}

template <typename Range, typename Projection = std::identity>
double sum_of(const Range& range, Projection projection = {}) {
  double sum = 0;
  for (const auto& item : range) sum += static_cast<double>(std::invoke(projection, item));
  return sum;
}

void check_parts(const TimingResult& timing, const Merit& merit, const Program& program) {
  const double static_pj = timing.component_pj[static_cast<size_t>(Component::Static)];
  const double dynamic_pj = sum_of(timing.cores, &CoreTiming::energy_pj);
  require_equal(sum_of(timing.component_pj), timing.energy_pj, "the components' energy");
  require_equal(sum_of(timing.static_pj), static_pj, "the parts' leakage");
  require_equal(sum_of(timing.layers, &LayerTiming::energy_pj), dynamic_pj, "the layers' energy");
  for (const LayerTiming& layer : timing.layers)
    require_equal(sum_of(layer.component_pj), layer.energy_pj, "a layer's components");
  if (program.macs) require_equal(sum_of(program.layers, &ProgramLayer::macs), real(*program.macs), "the layers' MACs");
  require_equal(timing.per_sample(dynamic_pj) + static_pj, timing.energy_pj, "the cores' energy");
  require_equal(sum_of(timing.area_mm2_by_part), merit.area_mm2, "the parts' area");
  require_equal(sum_of(timing.cores, &CoreTiming::crossbars), real(program.crossbars_used()), "the cores' crossbars");
  require_equal(sum_of(timing.critical_ns), timing.total_ns, "the causes of the critical path");
  require_equal(sum_of(timing.layers, [](const LayerTiming& layer) { return sum_of(layer.critical_ns); }),
                timing.total_ns, "the layers of the critical path");
}

void check_shares(const TimingResult& timing, const Merit& merit) {
  require_share(timing.crossbar_utilisation, 1, "crossbar_utilisation");
  require_share(merit.cell_occupancy.value_or(0), 1, "cell_occupancy");
  require_share(timing.latency_ns, timing.total_ns, "the latency");
  require_share(timing.global_port_busy_ns, timing.total_ns, "the global memory's port");
  for (const double part : timing.component_pj) require_share(part, timing.energy_pj, "a component's energy");
  for (const LinkTiming& link : timing.links) require_share(link.busy_ns, timing.total_ns, "a link");
  for (const CoreTiming& core : timing.cores) {
    require_share(core.port_busy_ns, timing.total_ns, "a local memory's port");
    for (const UnitTime& unit : {core.front_end, core.matrix, core.vector, core.transfer, core.receiver})
      require_share(unit.busy_ns + unit.stalled_ns, timing.total_ns, "a unit");
  }
}

void check_rates(const TimingResult& timing, const Merit& merit) {
  constexpr double kMilliwattsPerWatt = 1e3;
  constexpr double kNsPerSecond = 1e9;
  const double sample_ns = timing.samples > 1 ? timing.interval_ns : timing.latency_ns;
  if (sample_ns == 0) return;  // a program without instructions
  require_equal(merit.power_w.value() * kMilliwattsPerWatt * sample_ns, timing.energy_pj, "power times time");
  const double batch = real(merit.batch.value());
  require_equal(merit.inputs_per_s.value() * sample_ns, batch * kNsPerSecond, "the inputs of an interval");
  require_equal(merit.energy_pj_per_input.value() * batch, timing.energy_pj, "the energy of a batch");
  if (merit.tops_per_w) require_equal(*merit.tops_per_w * *merit.power_w, merit.tops.value(), "TOPS/W times power");
}

void check_every_group_multiplies(const Program& program) {
  for (const CoreProgram& core : program.cores) {
    std::vector<bool> multiplies(core.groups.size());
    for (const Instruction& instruction : core.code) {
      if (instruction.info().multiplies())
        std::fill_n(multiplies.begin() + instruction.c, program.groups_multiplied(instruction), true);
    }
    if (std::ranges::count(multiplies, false) > 0) bug("a mapped crossbar never multiplies");
  }
}

}  // namespace

void check_figures(const TimingResult& timing, const Program& program, const Chip& chip) {
  const Merit merit = merit_of(timing, program, chip);
  check_parts(timing, merit, program);
  check_shares(timing, merit);
  const std::vector<LayerPlace> places = layer_places(program, chip);
  for (size_t layer = 0; layer < places.size(); ++layer)
    require_share(places[layer].utilisation(timing.layers[layer], timing), 1, "a layer's utilisation");
  check_rates(timing, merit);
  check_every_group_multiplies(program);
}

void check_report(const Program& program, const Chip& chip, const Json& compile_report) {
  const Json contents = program_contents(program, chip, compile_report, Json::object());
  const TimingResult timing = run_timing(program, chip, {.critical_path = false});
  const std::map<std::string, double> totals = {{"time_by_cause", timing.total_ns},
                                                {"time_by_kind", timing.total_ns},
                                                {"energy_by_component", timing.energy_pj},
                                                {"area_by_component", sum_of(timing.area_mm2_by_part)}};
  for (const Json& chart : contents.at("bars").items()) {
    const auto total = totals.find(chart.at("name").as_string());
    if (total == totals.end()) continue;
    const Json& values = chart.at("series").items().front().at("values");
    require_equal(sum_of(values.items(), &Json::as_double), total->second, total->first);
  }
}

double check_energy_on_data(const DataMeter& meter, const TimingResult& timing, const Program& program,
                            const Chip& chip) {
  using enum Component;
  const EnergyOnData energy = meter.energy(timing);
  require_equal(sum_of(energy.component_pj), energy.total_pj, "the components' energy on data");
  require_equal(sum_of(energy.layer_pj) + timing.component_pj[static_cast<size_t>(Static)], energy.total_pj,
                "the layers' energy on data");
  // No activity is above 2, and a wire's is not above 1.
  std::array<double, kComponentNames.size()> least{};
  std::array<double, kComponentNames.size()> most{};
  const auto widen = [&](Component component, double lowest, double highest) {
    const auto index = static_cast<size_t>(component);
    least[index] = std::min(least[index], lowest - 1);
    most[index] = std::max(most[index], highest - 1);
  };
  for (const Chip& kind : chip.by_kind()) {
    const double inputs = kind.crossbar.input_share;
    const double weights = kind.crossbar.weight_share;
    for (const Component part : {Crossbar, kind.crossbar.digital ? Periphery : Crossbar})
      widen(part, (1 - inputs) * (1 - weights), (1 + inputs) * (1 + weights));
    widen(Dac, 1 - kind.dac.data_share, 1 + kind.dac.data_share);
    widen(Adc, 1 - kind.adc.data_share, 1 + kind.adc.data_share);
  }
  // An expert may be chosen always or never.
  double rarest = 1;
  for (const CoreProgram& core : program.cores) {
    for (const ArrayGroup& group : core.groups) rarest = std::min(rarest, group.setup.chosen_share());
  }
  for (const Component part : {Crossbar, Dac, Adc, Periphery}) {
    if (rarest < 1) widen(part, 0, (1 + most[static_cast<size_t>(part)]) / rarest);
  }
  for (const Component part : {Network, ChipLink}) widen(part, 1 - chip.network.data_share, 1);
  constexpr double kFixedPointError = 1e-6;
  for (size_t i = 0; i < kComponentNames.size(); ++i) {
    const double stated = timing.component_pj[i];
    const double change = energy.component_pj[i] - stated;
    if (!(change >= least[i] * stated * (1 + kFixedPointError) && change <= most[i] * stated * (1 + kFixedPointError)))
      bug("{}: {} on data is further from {} than its shares allow", kComponentNames[i], stated + change, stated);
  }
  return energy.total_pj;
}

}  // namespace pimcc::testing
