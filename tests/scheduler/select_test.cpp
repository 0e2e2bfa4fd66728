#include "scheduler/map/select.h"

#include <doctest/doctest.h>

#include "tests/scheduler/dense_chain.h"

namespace pimcc::testing {
namespace {

/// Layers that take `ns` on one crossbar, and a quarter of that on four.
Family replicable(double ns, size_t members = 1) {
  return {.members = std::vector<size_t>(members),
          .candidates = {{.crossbars = 1, .span_ns = ns, .delay_ns = ns},
                         {.crossbars = 4, .span_ns = ns / 4, .delay_ns = ns / 4}}};
}

/// The crossbars of each family's choice. Empty if there is none.
std::vector<int64_t> allotted(const std::vector<Family>& families, int64_t crossbars) {
  std::vector<int64_t> sizes;
  for (const Candidate* choice :
       select_for_latency(families, crossbars, chip_with(4, 4), {}).value_or(Allotment{}).choices)
    sizes.push_back(choice->crossbars);
  return sizes;
}

TEST_CASE("spare crossbars go first to the layer that gains most") {
  const std::vector<Family> families{replicable(100), replicable(1000)};
  CHECK(allotted(families, 1).empty());
  CHECK(allotted(families, 2) == std::vector<int64_t>{1, 1});
  CHECK(allotted(families, 4) == std::vector<int64_t>{1, 1});
  CHECK(allotted(families, 5) == std::vector<int64_t>{1, 4});
  CHECK(allotted(families, 8) == std::vector<int64_t>{4, 4});
}

TEST_CASE("every layer of a family takes its crossbars") {
  const std::vector<Family> families{replicable(100), replicable(1000, 3)};
  CHECK(allotted(families, 3).empty());
  CHECK(allotted(families, 12).at(1) == 1);
  CHECK(allotted(families, 13) == std::vector<int64_t>{1, 4});
}

TEST_CASE("an allotment's latency is the longest span, every delay, and the work spread over the cores") {
  std::vector<Family> families{replicable(100), replicable(1000, 2)};
  families[0].candidates[0].work_ns = 40;
  guess::Estimate weights;
  weights.span_weight = weights.delay_weight = weights.work_weight = 1;
  const Allotment allotment = select_for_latency(families, 3, chip_with(4, 4), weights).value_or(Allotment{});
  CHECK(allotment.crossbars == 3);
  CHECK(allotment.latency_ns == 1000 + (100 + 2 * 1000) + 10);
}

}  // namespace
}  // namespace pimcc::testing
