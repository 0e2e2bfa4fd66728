// A rough picture of what each core has to do as a language model's step goes by.
#pragma once

#include <algorithm>
#include <vector>

#include "ir/base/arithmetic.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// A core works in order, so new work is best where nothing else is due at its time. Times count in slots: a sequence
/// takes kModelSlots through the model, and each follows one slot behind the one before. The constants are guesses,
/// which were tried on GPT-2.
class Timetable {
 public:
  Timetable(int64_t nodes, int64_t sequences, int64_t cores)
      : nodes_(nodes), cores_(cores), slots_(kModelSlots + std::min(sequences, kModelSlots)), busy_(slots_ * cores) {}

  int64_t slot_of(ValueId node, int64_t sequence) const { return (node * kModelSlots / nodes_ + sequence) % slots_; }
  double busy_ns(int32_t core, int64_t slot) const { return busy_[slot * cores_ + core]; }

  void book(int32_t core, int64_t slot, double ns) {
    for (int64_t other = 0; other < slots_; ++other) {
      const double nearness = std::max(0.0, 1 - real(std::abs(other - slot)) / kNearSlots);
      busy_[other * cores_ + core] += ns * (kAtAnyTime + nearness);
    }
  }

 private:
  static constexpr int64_t kModelSlots = 64;
  static constexpr double kNearSlots = 6;
  /// In a prefill all layers work at once.
  static constexpr double kAtAnyTime = 0.2;

  int64_t nodes_;
  int64_t cores_;
  int64_t slots_;
  std::vector<double> busy_;  // by slot, then by core
};

}  // namespace pimcc
