#include "scheduler/map/draft.h"

#include "ir/plan/cut.h"

namespace pimcc {

Draft make_draft(const WeightLayers& layers, const std::vector<Family>& families, const Choices& choices,
                 const Chip& chip) {
  Draft draft;
  draft.layers.resize(layers.list.size());
  for (size_t family = 0; family < families.size(); ++family) {
    const std::vector<size_t>& members = families[family].members;
    const Candidate& choice = *choices[family];
    const DraftLayer layer{choice, part_crossbars(layers.list[members[0]], choice.lowering, chip)};
    for (const size_t member : members) draft.layers[member] = layer;
  }
  return draft;
}

}  // namespace pimcc
