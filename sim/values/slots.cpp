#include "sim/values/slots.h"

#include <algorithm>

#include "ir/base/error.h"

namespace pimcc::values {

float* Slots::write(const Instruction& mwrite, MvmulId id) {
  const ArrayGroup& group = (*groups_)[mwrite.c];
  std::erase_if(held_, [&](const auto& entry) {
    const ArrayGroup& other = (*groups_)[entry.first];
    return entry.first != mwrite.c && other.slot < group.slot + group.crossbars &&
           group.slot < other.slot + other.crossbars;
  });
  Held& held = held_[mwrite.c];
  held.row_bits.resize(group.rows);
  std::fill_n(&held.row_bits[mwrite.b], mwrite.d, mwrite.a);
  held.matrix.values.resize(int64_t{group.rows} * group.cols);
  held.matrix.last_write = id;
  held.matrix.programmed.reset();
  return &held.matrix.values[int64_t{mwrite.b} * group.cols];
}

const WrittenMatrix& Slots::read(const Instruction& mvmul) const {
  const auto found = held_.find(mvmul.c);
  if (found == held_.end())
    fail("multiplies with group {}, a slot that is unwritten, or whose crossbars another has taken", mvmul.c);
  const std::vector<int32_t>& row_bits = found->second.row_bits;
  const auto odd = std::ranges::find_if(row_bits, [&](int32_t bits) { return bits != mvmul.a; });
  if (odd == row_bits.end()) return found->second.matrix;
  if (*odd == 0) fail("multiplies with group {}, a slot whose row {} is unwritten", mvmul.c, odd - row_bits.begin());
  fail("reads {}-bit weights from a slot that holds {}-bit ones", mvmul.a, *odd);
}

}  // namespace pimcc::values
