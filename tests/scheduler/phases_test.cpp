#include <doctest/doctest.h>

#include <set>

#include "ir/plan/verify.h"
#include "scheduler/map/mapping.h"
#include "tests/scheduler/dense_chain.h"

namespace pimcc::testing {
namespace {

/// How many parts each phase has, on two cores of two crossbars. Each part is one crossbar.
std::map<int32_t, int64_t> parts_by_phase(const Graph& graph, int64_t working_crossbars, CompileOptions options = {}) {
  Chip chip = chip_with(2, 2);
  set_chip_key(chip, "crossbar.rewritable", "true");
  options.disable(Optimization::Replication);
  const Plan plan = map_layers(graph, chip, options, {.working_crossbars = working_crossbars}).plan;
  CHECK_NOTHROW(verify_plan(plan, find_weight_layers(graph, chip), chip));
  std::map<int32_t, int64_t> parts;
  int32_t latest = kForGood;
  for (const LayerPlan& layer : plan.layers) {
    const int32_t of_earlier_layers = latest;
    for (size_t part = 0; part < layer.cores.size(); ++part) {
      const int32_t phase = layer.phase_of(part);
      CHECK((phase == kForGood || phase >= of_earlier_layers));
      latest = std::max(latest, phase);
      ++parts[phase];
    }
  }
  return parts;
}

using PartsByPhase = std::map<int32_t, int64_t>;

TEST_CASE("layers share a phase as long as they fit the chip together") {
  CHECK(parts_by_phase(dense_chain(8), 2) == PartsByPhase{{1, 4}, {2, 4}});
}

TEST_CASE("without shared phases each layer has its own") {
  CompileOptions options;
  options.disable(Optimization::SharedPhases);
  CHECK(parts_by_phase(dense_chain(3), 2, options) == PartsByPhase{{1, 1}, {2, 1}, {3, 1}});
}

TEST_CASE("the crossbars that no phase needs keep their parts for good") {
  CHECK(parts_by_phase(dense_chain(6), 1) == PartsByPhase{{kForGood, 2}, {1, 2}, {2, 2}});
}

TEST_CASE("a layer that exceeds the chip takes several phases") {
  const PartsByPhase parts = parts_by_phase(dense_chain(1, 512), 1);  // 16 crossbars, of which 2 stay
  CHECK(parts.at(kForGood) == 2);
  CHECK(parts.size() == 1 + 7);
}

}  // namespace
}  // namespace pimcc::testing
