#include "sim/values/ideal_arrays.h"

#include <map>
#include <tuple>

namespace pimcc::values {

IdealArrays::IdealArrays(const Program& program) : program_(program) {
  std::map<std::tuple<int64_t, int32_t, int32_t>, SharedMatrix*> known;
  for (const CoreProgram& core : program.cores) {
    std::vector<SharedMatrix*>& groups = by_group_.emplace_back();
    for (const ArrayGroup& group : core.groups) {
      if (group.is_slot()) {
        groups.push_back(nullptr);
        continue;
      }
      SharedMatrix*& shared = known[{group.offset, group.rows, group.cols}];
      if (shared == nullptr) {
        shared = &matrices_.emplace_back(Matrix(&program.weights.values()[group.offset / 4], group.rows, group.cols));
      }
      groups.push_back(shared);
    }
    for (const Instruction& instruction : core.code) {
      const int64_t steps = instruction.code == Opcode::Mloop ? program.nests[instruction.b].step_count() : 1;
      for (int64_t group = instruction.c; group < instruction.c + program.groups_multiplied(instruction); ++group) {
        if (groups[group] != nullptr) groups[group]->uses += steps;
      }
    }
  }
}

void IdealArrays::multiply(const MvmulBatch& batch) {
  if (batch.written != nullptr) {
    const ArrayGroup& group = program_.cores[batch.core].groups[batch.group];
    return Matrix(batch.written->values.data(), group.rows, group.cols).multiply(batch.inputs, batch.outputs);
  }
  SharedMatrix& shared = *by_group_[batch.core][batch.group];
  // Packing reads and writes the whole matrix, which a few products cannot repay.
  constexpr int64_t kUsesWorthPacking = 32;
  if (shared.uses >= kUsesWorthPacking) std::call_once(shared.packed, [&] { shared.matrix.pack(arena_); });
  shared.matrix.multiply(batch.inputs, batch.outputs);
}

}  // namespace pimcc::values
