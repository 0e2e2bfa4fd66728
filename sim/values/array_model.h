// The seam between the value engine and what crossbars compute.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace pimcc {

struct MvmulId {
  int64_t sample = 0;
  int32_t instruction = 0;
};

/// What mwrites have put into a slot.
struct WrittenMatrix {
  std::vector<float> values;
  MvmulId last_write;
  /// What an ArrayModel has made of the values, such as programmed cells. The next write drops it.
  mutable std::shared_ptr<void> programmed;
};

/// Several mvmuls of one array group.
struct MvmulBatch {
  int64_t core = 0;
  int64_t group = 0;
  int32_t input_bits = 8;
  int32_t weight_bits = 8;
  int32_t output_bits = 8;
  std::span<const MvmulId> ids;
  std::span<const float* const> inputs;    // `rows` adjacent values each
  float* outputs = nullptr;                // `cols` values each, one after the other
  const WrittenMatrix* written = nullptr;  // if the group is a slot
};

class ArrayModel {
 public:
  virtual ~ArrayModel() = default;
  /// Called from many threads. The results must not depend on how mvmuls are batched.
  virtual void multiply(const MvmulBatch& batch) = 0;

  // For the layers that the vector unit multiplies.
  /// The global memory from address 0, with their weights as the chip holds them. Empty: the program's own.
  virtual std::span<const float> constants() const { return {}; }
  /// May change the values, which such a layer is about to multiply by its weights. Called from many threads.
  virtual void take_inputs(int32_t /*layer*/, std::span<float> /*values*/) {}
};

}  // namespace pimcc
