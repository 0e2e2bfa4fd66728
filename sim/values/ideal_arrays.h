// Crossbars that multiply in float32.
#pragma once

#include <deque>
#include <mutex>

#include "ir/program/program.h"
#include "sim/values/arena.h"
#include "sim/values/array_model.h"
#include "sim/values/matrix_product.h"

namespace pimcc::values {

class IdealArrays : public ArrayModel {
 public:
  explicit IdealArrays(const Program& program);
  void multiply(const MvmulBatch& batch) override;

 private:
  struct SharedMatrix {
    explicit SharedMatrix(Matrix weights) : matrix(std::move(weights)) {}
    Matrix matrix;
    int64_t uses = 0;
    std::once_flag packed;
  };

  const Program& program_;
  Arena arena_;
  std::deque<SharedMatrix> matrices_;                 // replicas share one
  std::vector<std::vector<SharedMatrix*>> by_group_;  // by core, then group; null for a slot
};

}  // namespace pimcc::values
