// Searches over plans, and judges each by timing its program.
#pragma once

#include <functional>

#include "scheduler/map/mapping.h"

namespace pimcc {

struct Verdict {
  Plan plan;                  // with its final cores
  double cost = 0;            // under the objective; less is better
  std::vector<double> blame;  // by layer of the graph: its part in that cost
  int64_t instructions = 0;
  int64_t work = 0;  // that the verdict took, in the time of lowering and timing one instruction
};

/// Throws DoesNotFit for a plan that the chip has no room for, or that has far more than `most_instructions`. Any other
/// error ends the search. Several threads call it at once.
using Judge = std::function<Verdict(Plan plan, int64_t most_instructions)>;

/// The best plan that options.effort finds, from the mapper's own. The work is counted, not timed, and trials go in
/// batches of a fixed size, so the result is the same on any machine and thread count.
Verdict search_plans(Mapping first, const Graph& graph, const Chip& chip, const CompileOptions& options,
                     const Judge& judge);

}  // namespace pimcc
