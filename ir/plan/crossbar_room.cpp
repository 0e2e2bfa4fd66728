#include "ir/plan/crossbar_room.h"

namespace pimcc {

int64_t CrossbarRoom::free(int32_t core, int32_t phase) const {
  return cores_[core].count - cores_[core].for_good - (phase == kForGood ? largest_phase(core) : taken(core, phase));
}

void CrossbarRoom::take(int32_t core, int32_t phase, int64_t crossbars) {
  (phase == kForGood ? cores_[core].for_good : cores_[core].by_phase[phase]) += crossbars;
}

int64_t CrossbarRoom::taken(int32_t core, int32_t phase) const {
  if (phase == kForGood) return cores_[core].for_good;
  const auto found = cores_[core].by_phase.find(phase);
  return found == cores_[core].by_phase.end() ? 0 : found->second;
}

int64_t CrossbarRoom::largest_phase(int32_t core) const {
  int64_t largest = 0;
  for (const auto& [phase, crossbars] : cores_[core].by_phase) largest = std::max(largest, crossbars);
  return largest;
}

}  // namespace pimcc
