#include "scheduler/map/placement.h"

#include <doctest/doctest.h>

#include "tests/scheduler/dense_chain.h"

namespace pimcc::testing {
namespace {

/// A chain of layers, each of one part with so many crossbars.
Draft parts_of(const std::vector<int64_t>& sizes) {
  Draft draft;
  for (const int64_t size : sizes) {
    const Candidate choice{
        .crossbars = size, .parts = 1, .largest_part = size, .span_ns = 1e5, .delay_ns = 1e5, .work_ns = 1e5};
    draft.layers.push_back({choice, {size}});
  }
  return draft;
}

/// The core of each layer. Empty if they do not fit.
std::vector<int32_t> placed(Draft draft, const Chip& chip, bool by_distance = true) {
  const Graph graph = dense_chain(std::ssize(draft.layers));
  if (!place_parts(draft, graph, find_weight_layers(graph, chip), chip, by_distance)) return {};
  CHECK_FALSE(draft.loaders.empty());
  std::vector<int32_t> cores;
  for (const DraftLayer& layer : draft.layers) cores.push_back(layer.cores.at(0));
  return cores;
}

TEST_CASE("parts are packed into cores with no crossbar to spare, or refused") {
  const Chip chip = chip_with(2, 4);
  const std::vector<int32_t> cores = placed(parts_of({3, 3, 1, 1}), chip);
  REQUIRE(cores.size() == 4);
  CHECK(cores[0] != cores[1]);
  CHECK(cores[2] != cores[3]);
  CHECK(placed(parts_of({3, 3, 2}), chip).empty());
}

TEST_CASE("a part goes next to its reader, which keeps the core that it was given") {
  const Chip chip = chip_with(64, 1);
  Draft draft = parts_of({1, 1, 1, 1});
  draft.layers.back().cores = {63};
  const std::vector<int32_t> cores = placed(draft, chip);
  REQUIRE(cores.size() == 4);
  CHECK(cores.back() == 63);
  for (size_t layer = 0; layer < 3; ++layer) CHECK(chip.flit_ns(cores[layer], cores[layer + 1]) == chip.flit_ns(0, 1));
  CHECK(placed(draft, chip, false) == std::vector<int32_t>{2, 1, 0, 63});
}

TEST_CASE("layers that are busy at once get cores of their own") {
  Draft draft = parts_of({1, 1, 1, 1});
  draft.overlaps_samples = true;
  std::vector<int32_t> cores = placed(draft, chip_with(4, 4));
  std::ranges::sort(cores);
  CHECK(cores == std::vector<int32_t>{0, 1, 2, 3});
}

}  // namespace
}  // namespace pimcc::testing
