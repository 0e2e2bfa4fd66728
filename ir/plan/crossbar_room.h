// Counts the crossbars that parts take, on each core and in each phase.
#pragma once

#include <map>
#include <vector>

#include "ir/plan/plan.h"
#include "ir/target/chip.h"

namespace pimcc {

class CrossbarRoom {
 public:
  explicit CrossbarRoom(const Chip& chip) : cores_(chip.cores) {
    for (int64_t core = 0; core < chip.cores; ++core) cores_[core].count = chip.parts_of_core(core).crossbar.count;
  }

  /// What stays for good has to leave room for the core's largest phase.
  int64_t free(int32_t core, int32_t phase) const;
  /// A negative number gives crossbars back.
  void take(int32_t core, int32_t phase, int64_t crossbars);

  int64_t taken(int32_t core, int32_t phase) const;
  int64_t largest_phase(int32_t core) const;

 private:
  struct Core {
    int64_t count = 0;
    int64_t for_good = 0;
    std::map<int32_t, int64_t> by_phase;
  };

  std::vector<Core> cores_;
};

}  // namespace pimcc
