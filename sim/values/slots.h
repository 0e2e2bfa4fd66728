// What the slots of one core hold.
#pragma once

#include <map>

#include "ir/program/program.h"
#include "sim/values/array_model.h"

namespace pimcc::values {

class Slots {
 public:
  explicit Slots(const CoreProgram& core) : groups_(&core.groups) {}

  /// Where the rows of an mwrite go. Other slots on the same crossbars lose all that they hold.
  float* write(const Instruction& mwrite, MvmulId id);
  /// Throws a UserError unless every row has been written, at the mvmul's width, since the slot last lost its matrix.
  const WrittenMatrix& read(const Instruction& mvmul) const;

 private:
  struct Held {
    WrittenMatrix matrix;
    std::vector<int32_t> row_bits;  // 0: unwritten
  };

  const std::vector<ArrayGroup>* groups_;
  std::map<int32_t, Held> held_;  // by group
};

}  // namespace pimcc::values
