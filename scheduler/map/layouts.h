// A layout is a lowering without its box. Few of a layer's thousands come near being a candidate, and they are much
// the same whatever the weights of the estimate, the buffers or the region.
#pragma once

#include "scheduler/map/forms.h"

namespace pimcc {

struct Layouts {
  struct Layout {
    Lowering lowering;
    size_t cut = 0;
    bool operator==(const Layout&) const = default;
  };

  std::vector<WeightCut> cuts;
  std::vector<Layout> list;
};

/// As layer_candidates(), but looks only at those layouts. If there are none yet, it looks at all and keeps the few.
std::vector<Candidate> candidates_among(Layouts& layouts, const WeightLayer& layer, const Chip& chip,
                                        const CompileOptions& options, const CandidateLimits& limits,
                                        int64_t& estimates);

}  // namespace pimcc
