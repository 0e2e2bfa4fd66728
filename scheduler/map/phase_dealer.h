// Gives the parts of a plan with phases their cores.
#pragma once

#include <map>

#include "ir/plan/crossbar_room.h"
#include "scheduler/map/draft.h"

namespace pimcc {

/// Within a phase, work is spread evenly. Where that leaves a choice, a layer's parts go along the cores in order, so
/// that the same strip of consecutive layers tends to stay on one core.
class PhaseDealer {
 public:
  explicit PhaseDealer(const Chip& chip) : chip_(chip), room_(chip) {}

  /// Notes the parts of a layer that has its cores.
  void occupy(const DraftLayer& layer);
  /// Into that phase, and what does not fit into the next ones. Returns the last, or nothing if a part fits no phase.
  std::optional<int32_t> deal(DraftLayer& layer, int32_t phase);

 private:
  std::optional<int32_t> best_core(int64_t crossbars, int32_t phase, double position);
  void take(const DraftLayer& layer, int64_t part);
  std::vector<double>& load_of(int32_t phase);

  const Chip& chip_;
  CrossbarRoom room_;
  std::map<int32_t, std::vector<double>> loads_;  // by phase and core
};

/// Places the layers that have no cores, from the phase that each names, and chooses the loaders if there are none.
/// Returns false if a part fits nowhere.
bool deal_open_layers(Draft& draft, const Chip& chip);

}  // namespace pimcc
