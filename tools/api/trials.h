// Timing a plan without finishing its program, and choosing among plans that way.
#pragma once

#include "passes/compilation.h"
#include "sim/timing.h"

namespace pimcc {

struct Trial {
  Plan plan;  // with its final cores
  int64_t instructions = 0;
  TimingResult timing;
};

/// The compilation has been through the graph passes.
Trial run_trial(Compilation compilation, const TimingOptions& options);

/// The plan with the shortest interval, among several in stages and the one for latency. Stages do not always pay, on
/// a full chip for one, and timing each way keeps the objective from ever losing.
Plan fastest_stream(const Compilation& start);

}  // namespace pimcc
