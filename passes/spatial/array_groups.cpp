// The matrices of all tiles, stored once however many replicas and layers hold them, and the groups that use them.

#include <cstring>
#include <string_view>
#include <utility>

#include "ir/support/arithmetic.h"
#include "ir/support/parallel.h"
#include "passes/spatial/tiler.h"

namespace pimcc {
namespace {

struct Matrix {
  const MappedLayer* layer;
  const Block& block;
  const Tile& tile;
  int64_t start = 0;  // in the weights
  size_t hash = 0;

  int64_t columns() const { return tile.pixels() * block.filters; }
  int64_t size() const { return tile.rows * columns(); }
};

/// Closes up the weights over matrices that equal an earlier one. Returns the floats that remain.
int64_t merge_equal(std::vector<Matrix>& matrices, float* weights) {
  std::unordered_multimap<size_t, const Matrix*> known;
  int64_t end = 0;
  for (Matrix& matrix : matrices) {
    const size_t bytes = matrix.size() * sizeof(float);
    const auto [first, last] = known.equal_range(matrix.hash);
    const auto equal = std::find_if(first, last, [&](const auto& entry) {
      return entry.second->size() == matrix.size() &&
             memcmp(weights + entry.second->start, weights + matrix.start, bytes) == 0;
    });
    if (equal != last) {
      matrix.start = equal->second->start;
      continue;
    }
    if (matrix.start != end) memmove(weights + end, weights + matrix.start, bytes);
    matrix.start = std::exchange(end, end + matrix.size());
    known.emplace(matrix.hash, &matrix);
  }
  return end;
}

FloatBuffer build_weights(const Graph& graph, std::vector<Matrix>& matrices) {
  int64_t size = 0;
  for (Matrix& matrix : matrices) matrix.start = std::exchange(size, size + matrix.size());
  // Left uninitialised, so that the threads share the cost of touching it.
  const std::shared_ptr<float[]> weights(new float[size]);
  parallel_for(std::ssize(matrices), [&](int64_t index) {
    Matrix& matrix = matrices[index];
    const Tensor& source = *graph[graph[matrix.layer->nodes[0]].operands[1]].data;
    const std::vector<float> converted(source.ints.begin(), source.ints.end());
    float* values = weights.get() + matrix.start;
    std::fill_n(values, matrix.size(), 0.0F);
    fill_matrix(matrix.layer->shape, matrix.tile, matrix.block,
                (is_float(source.dtype) ? source.floats : converted).data(), values);
    matrix.hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(values), matrix.size() * sizeof(float)});
  });
  return {weights, {weights.get(), static_cast<size_t>(merge_equal(matrices, weights.get()))}};
}

}  // namespace

std::vector<PartId> create_parts(const Graph& graph, const Mapping& mapping, SpatialModule& module) {
  Program& image = module.image;
  const Chip& chip = *image.chip;
  std::vector<Matrix> matrices;
  std::vector<std::vector<size_t>> part_starts;  // for each layer, the first matrix of each part of a lane, and the end
  for (const MappedLayer& layer : mapping.layers) {
    const Lowering& lowering = layer.choice.lowering;
    std::vector<size_t>& starts = part_starts.emplace_back();
    for (const auto& [block, tiles] : *layer.blocks) {
      for (int64_t split = 0; split < lowering.splits; ++split) {
        starts.push_back(matrices.size() + split_start(std::ssize(tiles), lowering.splits, split));
      }
      for (const Tile& tile : tiles) matrices.push_back({&layer, block, tile});
    }
    starts.push_back(matrices.size());
  }
  image.weights = build_weights(graph, matrices);

  std::vector<PartId> first_parts;
  for (size_t index = 0; index < mapping.layers.size(); ++index) {
    const MappedLayer& layer = mapping.layers[index];
    const std::vector<size_t>& starts = part_starts[index];
    const int64_t copies = layer.choice.lowering.copies;
    first_parts.push_back(static_cast<PartId>(module.parts.size()));
    for (size_t placed = 0; placed < layer.cores.size(); ++placed) {
      std::vector<ArrayGroup>& groups = image.cores[layer.cores[placed]].groups;

      const size_t lane = placed / layer.part_crossbars.size();
      const size_t part = placed % layer.part_crossbars.size();
      module.parts.push_back({layer.cores[placed], static_cast<int32_t>(groups.size()),
                              static_cast<int32_t>((starts[part + 1] - starts[part]) * copies)});
      for (size_t tile = starts[part]; tile < starts[part + 1]; ++tile) {
        const Matrix& matrix = matrices[tile];
        for (int64_t copy = 0; copy < copies; ++copy) {
          groups.push_back({static_cast<int32_t>(ceil_div(matrix.columns(), chip.weights_per_row())),
                            static_cast<int32_t>(matrix.tile.rows), static_cast<int32_t>(matrix.columns()),
                            matrix.start * static_cast<int64_t>(sizeof(float)), graph[layer.nodes[0]].layer,
                            static_cast<int32_t>(tile - starts[0]), static_cast<int32_t>(lane * copies + copy)});
        }
      }
    }
  }
  return first_parts;
}

}  // namespace pimcc
