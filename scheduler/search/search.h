// Searches over plans, and judges each by timing its program.
#pragma once

#include <any>
#include <functional>
#include <limits>

#include "ir/base/limits.h"
#include "scheduler/map/mapping.h"

namespace pimcc {

constexpr double kNever = std::numeric_limits<double>::infinity();

struct Verdict {
  Plan plan;                  // with its final cores
  double cost = kNever;       // under the objective; less is better
  std::vector<double> blame;  // by layer of the graph: its part in that cost
  int64_t instructions = 0;   // on the low side, if the plan was given up
  int64_t spared_work = 0;    // by giving it up
  int64_t work = 0;           // that the verdict took, in the time of lowering and timing one instruction
  double forecast = kNever;   // rises with the latency, and is known as soon as the tasks are scheduled
  double fingerprint = 0;     // of that schedule: another plan with the same gives the same program
  bool spills = false;        // buffers to the global memory
  std::any program;           // whatever the judge wants back if the plan wins
};

/// Beyond these a plan is not worth finishing.
struct Cutoff {
  int64_t instructions = limits::kInstructions;
  double forecast = kNever;
  double fingerprint = -1;  // of a plan that has been timed
};

/// Leaves the cost of a plan beyond the cutoff at kNever, and throws DoesNotFit for one that the chip has no room for.
/// Any other error ends the search. Several threads call it at once.
using Judge = std::function<Verdict(Plan plan, const Cutoff& cutoff)>;

/// The best plan that options.effort finds, from the mapper's own. The work is counted, not timed, and trials go in
/// batches of a fixed size, so the result is the same on any machine and thread count. It ends once a plan's cost
/// is near the `bound`.
Verdict search_plans(const Mapping& first, const Graph& graph, const Chip& chip, const CompileOptions& options,
                     double bound, const Judge& judge);

}  // namespace pimcc
