// What the steps of the mapper hand to each other on the way to a plan.
#pragma once

#include "scheduler/map/candidates.h"

namespace pimcc {

/// Layers with the same shape, widths and overrides, which get the same candidate.
struct Family {
  std::vector<size_t> members;  // into WeightLayers::list
  CandidateLimits limits;
  std::vector<Candidate> candidates;
  int64_t estimates = 0;  // that finding them took
};

/// For each family, one of its candidates.
using Choices = std::vector<const Candidate*>;

struct DraftLayer {
  Candidate choice;
  std::vector<int64_t> part_crossbars;  // of one lane
  std::vector<int32_t> cores;           // as in LayerPlan
  std::vector<int32_t> phases;          // likewise
  std::vector<int32_t> chips;           // that the parts should go to. Empty: any

  int64_t crossbars_of(int64_t part) const { return part_crossbars[part % std::ssize(part_crossbars)]; }
};

/// The layers of a plan, with the estimates that placing them needs.
struct Draft {
  std::vector<DraftLayer> layers;
  std::vector<int32_t> loaders;
  bool overlaps_samples = false;  // all layers are busy at once
  double loader_factor = 1;       // as in the recipe
};

/// With no part placed yet.
Draft make_draft(const WeightLayers& layers, const std::vector<Family>& families, const Choices& choices,
                 const Chip& chip);

}  // namespace pimcc
