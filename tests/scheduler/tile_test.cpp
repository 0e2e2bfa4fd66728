#include "ir/plan/tile.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "ir/formats/chip_file.h"
#include "scheduler/map/candidates.h"

using namespace pimcc;

namespace {

ConvShape three_by_three(int64_t channels, int64_t filters, int64_t stride = 1) {
  return {1, {28, 28}, {28 / stride, 28 / stride}, channels, filters, {{3, 3}, {stride, stride}, {1, 1}, {1, 1}}};
}

}  // namespace

TEST_CASE("im2col, kernel rows and kn2row are instances of one tile") {
  const ConvShape shape = three_by_three(64, 64);
  const std::vector<Tile> im2col = cut_tiles(shape, {}, 64, 128);
  CHECK(im2col.size() == 5);  // 576 rows
  CHECK(im2col.back().rows == 64);
  CHECK(im2col[0].pixels() == 1);

  CHECK(cut_tiles(shape, {.in_place = true}, 64, 128).size() == 6);  // 3 x 192 rows

  const std::vector<Tile> packed = cut_tiles(shape, {{true, true}, {1, 2}}, 64, 128);
  REQUIRE(packed.size() == 1);
  CHECK(packed[0].rows == 128);
  CHECK(packed[0].first == Extent{-2, -2});
  CHECK(packed[0].size == Extent{3, 4});
}

TEST_CASE("a step's tiles hold every weight once for each packed output") {
  for (const int64_t stride : {1, 2}) {
    const ConvShape shape = three_by_three(5, 3, stride);
    std::vector<float> weights(shape.weights());
    std::iota(weights.begin(), weights.end(), 1.0F);
    for (int bits = 0; bits < 8; ++bits) {
      const TileForm form{{(bits & 1) != 0, (bits & 2) != 0}, {2, 3}, (bits & 4) != 0};
      std::vector<int> uses(weights.size() + 1);
      for (const Tile& tile : cut_tiles(shape, form, 5, 7)) {
        std::vector<float> matrix(tile.rows * tile.pixels() * 3);
        fill_matrix(shape, tile, filter_block(shape, 3, 0), weights.data(), matrix.data());
        for (const float weight : matrix) ++uses[static_cast<size_t>(weight)];
      }
      CHECK(std::all_of(uses.begin() + 1, uses.end(), [](int count) { return count == 6; }));
    }
  }
}

TEST_CASE("the fewest crossbars follow the crossbar's size and the cell width") {
  const ConvShape shape = three_by_three(256, 256);
  CHECK(fewest_crossbars({shape}, load_chip("mesh64")) == 18 * 2);
  CHECK(fewest_crossbars({shape}, load_chip("isaac168")) == 18 * 8);
}

TEST_CASE("candidates respect the limits and the switches") {
  const ConvShape shape = three_by_three(64, 64);
  const Chip chip = load_chip("isaac168");
  CompileOptions options;
  const auto all = [&](const CandidateLimits& limits, auto holds) {
    const std::vector<Candidate> candidates = layer_candidates({shape}, chip, options, limits);
    return !candidates.empty() && std::all_of(candidates.begin(), candidates.end(), holds);
  };
  CHECK(all({.part_crossbars = 5}, [](const Candidate& c) { return c.largest_part <= 5; }));
  CHECK(all({96, "kn2row:1x2", 6},
            [](const Candidate& c) { return c.lowering.name() == "kn2row:1x2" && c.lowering.replicas() == 6; }));
  CHECK_FALSE(all({96}, [](const Candidate& c) { return c.lowering.replicas() == 1; }));
  options.disable(Optimization::Replication);
  options.disable(Optimization::Packing);
  CHECK(all({96}, [](const Candidate& c) {
    return c.lowering.replicas() == 1 && c.lowering.form.pack == Extent{1, 1};
  }));
}

TEST_CASE("a layer has a candidate when local memory holds only one output pixel") {
  Chip chip = load_chip("mesh256");
  apply_settings(chip, {{"crossbar.rows", "1024"}, {"local_memory.bytes", "296"}, {"precision.partial_sum", "16"}});
  const ConvShape shape{1, {1, 1}, {1, 2}, 1, 10, {{5, 3}, {1, 1}, {3, 2}, {0, 0}}};
  CHECK_FALSE(layer_candidates({shape, Widths::of(chip)}, chip, {}, {.part_crossbars = 8}).empty());
}
