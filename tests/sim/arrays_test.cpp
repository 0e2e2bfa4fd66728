// Figures worked out by hand from docs/chip.md, on mesh64: a read takes 32 ns, and each of 8 conversions 642.
#include <numeric>

#include "sim/timing/timing.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;

/// One mvmul on each group, all at once.
TimingResult run_groups(const std::vector<int32_t>& crossbars, const std::string& shared_by) {
  Assembler code;
  for (int32_t group = 0; group < std::ssize(crossbars); ++group) {
    code.add_group(0, crossbars[group], 1, {1});
    code.mvmul(0, group, 4096 * (group + 1), 0);
  }
  return run_timing(code.program, mesh64({{"core.rob_size", "8"}, {"adc.shared_by", shared_by}}));
}

double energy_of(const TimingResult& result, Component component) {
  return result.component_pj[static_cast<size_t>(component)];
}

TEST_CASE("crossbars wait for the ADCs that they share") {
  constexpr double kTurn = 8 * 642;
  // The second mvmul would start 3 ns after the first.
  const TimingResult queued = run_groups({1, 1}, "2");
  CHECK(queued.latency_ns == run_groups({1, 1}, "1").latency_ns - 3 + kTurn);
  CHECK(std::accumulate(queued.critical_ns.begin(), queued.critical_ns.end(), 0.0) == Approx(queued.total_ns));
  CHECK(run_groups({1}, "2").latency_ns == run_groups({1}, "1").latency_ns);
  CHECK(run_groups({7}, "3").latency_ns == run_groups({7}, "1").latency_ns + 2 * kTurn);
  // Groups on banks of their own do not wait for each other.
  CHECK(run_groups({2, 2}, "2").latency_ns == run_groups({2, 2}, "1").latency_ns + kTurn);
}

TEST_CASE("skip_unused_lines") {
  Assembler code;
  code.add_group(0, 1, 10, std::vector<float>(size_t{32} * 10, 1));
  code.mvmul(0, 0, 1024, 0);
  const TimingResult used = run_timing(code.program, mesh64());
  CHECK(energy_of(used, Component::Adc) == Approx(8 * 10 * 1.67));
  CHECK(energy_of(used, Component::Dac) == Approx(8 * 32 * 0.04));
  CHECK(energy_of(used, Component::Crossbar) == Approx(8 * 30.0 * 32 * 10 / (128 * 128)));
  const TimingResult all = run_timing(code.program, mesh64({{"rules.skip_unused_lines", "false"}}));
  CHECK(energy_of(all, Component::Adc) == Approx(8 * 128 * 1.67));
  CHECK(all.latency_ns == used.latency_ns);
}

TEST_CASE("a core without instructions is switched off, but not its router") {
  Assembler code(3);
  code.fill(2, 0, 0, 64);  // 7 ns
  const auto static_pj = [&](const char* gating, ChipPart part) {
    const Chip chip = mesh64(
        {{"core.power_gating", gating}, {"local_memory.static_power", "2"}, {"network.router_static_power", "1"}});
    return run_timing(code.program, chip).static_pj[static_cast<size_t>(part)];
  };
  CHECK(static_pj("true", ChipPart::LocalMemory) == 7 * 2);
  CHECK(static_pj("false", ChipPart::LocalMemory) == 7 * 2 * 64);
  CHECK(static_pj("true", ChipPart::Network) == 7 * 64);
}

}  // namespace
}  // namespace pimcc::testing
