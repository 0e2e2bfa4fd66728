#include "scheduler/map/draft.h"

#include "ir/plan/cut.h"

namespace pimcc {

Draft make_draft(const WeightLayers& layers, const std::vector<Kind>& kinds, const Choices& choices, const Chip& chip) {
  Draft draft;
  draft.layers.resize(layers.list.size());
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    const std::vector<size_t>& members = kinds[kind].members;
    const Candidate& choice = *choices[kind];
    const DraftLayer layer{choice, part_crossbars(layers.list[members[0]], choice.lowering, chip)};
    for (const size_t member : members) draft.layers[member] = layer;
  }
  return draft;
}

}  // namespace pimcc
