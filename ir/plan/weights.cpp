#include "ir/plan/weights.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "ir/base/parallel.h"

namespace pimcc {
namespace {

/// Where a matrix lies among the weights.
struct Stored {
  int64_t start = 0;
  int64_t size = 0;
  size_t hash = 0;
};

/// Closes up the weights over matrices that equal an earlier one. Returns the floats that remain.
int64_t merge_equal(std::vector<Stored>& matrices, float* weights) {
  std::unordered_multimap<size_t, const Stored*> known;
  int64_t end = 0;
  for (Stored& matrix : matrices) {
    const size_t bytes = matrix.size * sizeof(float);
    const auto [first, last] = known.equal_range(matrix.hash);
    const auto equal = std::find_if(first, last, [&](const auto& entry) {
      const Stored& other = *entry.second;
      return other.size == matrix.size && memcmp(weights + other.start, weights + matrix.start, bytes) == 0;
    });
    if (equal != last) {
      matrix.start = equal->second->start;
      continue;
    }
    if (matrix.start != end) memmove(weights + end, weights + matrix.start, bytes);
    matrix.start = end;
    end += matrix.size;
    known.emplace(matrix.hash, &matrix);
  }
  return end;
}

class MatrixSource {
 public:
  explicit MatrixSource(const UnpackedWeights& unpacked) : unpacked_(unpacked) {
    for (const UnpackedWeights::Layer& layer : unpacked.layers)
      integers_as_floats_.emplace_back(layer.weights->ints.begin(), layer.weights->ints.end());
  }

  void fill(const UnpackedWeights::Matrix& matrix, float* values) const {
    const UnpackedWeights::Layer& layer = unpacked_.layers[matrix.layer];
    const std::vector<float>& source =
        is_float(layer.weights->dtype) ? layer.weights->floats : integers_as_floats_[matrix.layer];
    std::fill_n(values, matrix.size(), 0.0F);
    fill_matrix(layer.shape, *matrix.tile, matrix.block, source.data(), values);
  }

 private:
  const UnpackedWeights& unpacked_;
  std::vector<std::vector<float>> integers_as_floats_;  // by layer
};

void pack_kept_matrices(const MatrixSource& source, Program& program) {
  const std::vector<UnpackedWeights::Matrix>& matrices = program.unpacked->matrices;
  std::vector<Stored> stored;
  int64_t total = 0;
  for (const UnpackedWeights::Matrix& matrix : matrices) {
    stored.push_back({total, matrix.stays ? matrix.size() : 0});
    total += stored.back().size;
  }
  // Left uninitialised, so that the threads share the cost of touching it.
  const std::shared_ptr<float[]> weights(new float[total]);
  parallel_for(std::ssize(stored), [&](int64_t index) {
    if (!matrices[index].stays) return;
    float* values = weights.get() + stored[index].start;
    source.fill(matrices[index], values);
    const std::string_view bytes(reinterpret_cast<const char*>(values), stored[index].size * sizeof(float));
    stored[index].hash = std::hash<std::string_view>()(bytes);
  });
  const auto kept = static_cast<size_t>(merge_equal(stored, weights.get()));
  program.weights = FloatBuffer(weights, {weights.get(), kept});
  for (CoreProgram& core : program.cores) {
    for (ArrayGroup& group : core.groups)
      group.offset = group.is_slot() ? 0 : stored[group.offset].start * static_cast<int64_t>(sizeof(float));
  }
}

void pack_written_matrices(const MatrixSource& source, Program& program) {
  const UnpackedWeights& unpacked = *program.unpacked;
  int64_t end = 0;
  for (const UnpackedWeights::Matrix& matrix : unpacked.matrices) {
    if (matrix.address)
      end = std::max(end, *matrix.address + matrix.size() * unpacked.layers[matrix.layer].weight_bytes);
  }
  if (end == 0) return;
  std::vector<float> memory(end);
  std::ranges::copy(program.constants.values(), memory.begin());
  parallel_for(std::ssize(unpacked.matrices), [&](int64_t index) {
    const UnpackedWeights::Matrix& matrix = unpacked.matrices[index];
    if (!matrix.address) return;
    std::vector<float> values(matrix.size());
    source.fill(matrix, values.data());
    const int64_t step = unpacked.layers[matrix.layer].weight_bytes;
    for (int64_t element = 0; element < matrix.size(); ++element)
      memory[*matrix.address + element * step] = values[element];
  });
  program.constants = FloatBuffer(std::move(memory));
}

void drop_weights(Program& program) {
  for (CoreProgram& core : program.cores) {
    for (ArrayGroup& group : core.groups) group.offset = 0;
  }
  program.unpacked.reset();
}

}  // namespace

void pack_weights(Program& program) {
  if (!program.unpacked) return;
  if (program.weights_missing) return drop_weights(program);
  const MatrixSource source(*program.unpacked);
  pack_kept_matrices(source, program);
  pack_written_matrices(source, program);
  program.unpacked.reset();
}

}  // namespace pimcc
