// The seam between the value engine and the arithmetic of crossbars and vector units.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sim/values/vector_unit.h"

namespace pimcc {

struct MvmulId {
  int64_t sample = 0;
  int32_t instruction = 0;
  int32_t product = 0;  // counted from 1 within an mloop
};

/// What mwrites have put into a slot.
struct WrittenMatrix {
  std::vector<float> values;
  MvmulId last_write;
  /// What an ArrayModel has made of the values, such as programmed cells. The next write drops it.
  mutable std::shared_ptr<void> programmed;
};

/// The whole numbers of mvmuls in the chip's arithmetic, one mvmul after the other.
struct ProductLog {
  std::vector<int32_t> codes;
  std::vector<int64_t> products;  // as they enter the scaler
  std::vector<float> factors;     // the scaler's, by column; none without number formats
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
  ProductLog* log = nullptr;               // device numerics append to it
};

class ArrayModel {
 public:
  virtual ~ArrayModel() = default;
  /// Called from many threads. The results must not depend on how mvmuls are batched.
  virtual void multiply(const MvmulBatch& batch) = 0;

  /// If not, the copies of a loop's tile need not take turns, and one batch serves all its steps.
  virtual bool tells_copies_apart() const { return false; }

  /// Called from many threads too.
  virtual void compute(const values::VectorWork& work) { values::compute_ideally(work); }

  /// The global memory from address 0, with the vector unit's weights as the chip holds them. Empty: the program's own.
  virtual std::span<const float> constants() const { return {}; }
  /// Of Program::formats.
  virtual double step_of(int32_t /*format*/) const { return 1; }
  /// The values so far that lay beyond their format's range.
  virtual int64_t saturated() const { return 0; }
};

}  // namespace pimcc
