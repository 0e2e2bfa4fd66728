#include <algorithm>
#include <numeric>

#include "backend/weights/idle_groups.h"

namespace pimcc {
namespace {

constexpr int32_t kDropped = -1;

/// Moves the slots down over the crossbars that none of them has.
void close_up_slots(std::vector<ArrayGroup>& groups) {
  int32_t kept = 0;
  std::vector<int32_t> is_taken;
  for (const ArrayGroup& group : groups) {
    if (!group.is_slot()) {
      kept += group.crossbars;
      continue;
    }
    is_taken.resize(std::max<size_t>(is_taken.size(), group.slot + group.crossbars));
    std::fill_n(is_taken.begin() + group.slot, group.crossbars, 1);
  }
  std::vector<int32_t> places(is_taken.size());
  std::exclusive_scan(is_taken.begin(), is_taken.end(), places.begin(), kept);
  for (ArrayGroup& group : groups) {
    if (group.is_slot()) group.slot = places[group.slot];
  }
}

void drop_from_core(std::vector<ArrayGroup>& groups, std::vector<Op>& ops, const std::vector<LoopNest>& nests) {
  std::vector<bool> multiplies(groups.size());
  for (const Op& op : ops) {
    if (op.multiplies())
      std::fill_n(multiplies.begin() + op.group(), op.code == Opcode::Mloop ? nests[op.nest].groups() : 1, true);
  }
  std::vector<ArrayGroup> kept;
  std::vector<int32_t> numbers(groups.size(), kDropped);
  for (size_t index = 0; index < groups.size(); ++index) {
    if (!multiplies[index]) continue;
    numbers[index] = static_cast<int32_t>(kept.size());
    kept.push_back(groups[index]);
  }
  close_up_slots(kept);
  groups = std::move(kept);
  if (groups.size() == numbers.size()) return;
  std::erase_if(ops, [&](const Op& op) { return op.code == Opcode::Mwrite && !multiplies[op.group()]; });
  for (Op& op : ops) {
    if (op.unit() == Unit::Matrix) op.group() = numbers[op.group()];
  }
}

}  // namespace

void drop_idle_groups(CoreModule& module) {
  // A language model's two programs have the same groups, though its prefill does not use them all.
  if (module.image.context > 0) return;
  for (size_t core = 0; core < module.cores.size(); ++core)
    drop_from_core(module.image.cores[core].groups, module.cores[core].ops, module.image.nests);
}

}  // namespace pimcc
