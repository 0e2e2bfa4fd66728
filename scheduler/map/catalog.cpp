#include "scheduler/map/catalog.h"

#include "ir/base/parallel.h"

namespace pimcc {

void Catalog::fill(std::vector<Family>& families, const WeightLayers& layers, const Chip& chip,
                   const CompileOptions& options) {
  std::map<Layouts*, std::vector<Family*>> users;
  for (Family& family : families) {
    const WeightLayer& layer = layers.list[family.members[0]];
    const auto& [part_crossbars, lowering, replicas, recipe] = family.limits;
    std::vector<int64_t> figures = layer.signature();
    figures.insert(figures.end(), {layer.uses, replicas, part_crossbars, chip.rob_size, recipe.staged ? 1 : 0,
                                   recipe.keeps_to_loops ? 1 : 0, options.uses(Optimization::Packing) ? 1 : 0,
                                   options.uses(Optimization::Replication) ? 1 : 0});
    users[&layouts_[{lowering, std::move(figures), recipe.estimate.delay_weight}]].push_back(&family);
  }
  const std::vector<std::pair<Layouts*, std::vector<Family*>>> jobs(users.begin(), users.end());
  parallel_for(std::ssize(jobs), [&](int64_t index) {
    const auto& [layouts, alike] = jobs[index];
    Family& first = *alike.front();
    const WeightLayer& layer = layers.list[first.members[0]];
    first.candidates = candidates_among(*layouts, layer, chip, options, first.limits, first.estimates);
    if (first.candidates.empty())
      first.candidates = layer_candidates(layer, chip, options, first.limits, &first.estimates);
    for (Family* family : std::span(alike).subspan(1)) family->candidates = first.candidates;
  });
}

}  // namespace pimcc
