// A simulation's outcome, for people.
#pragma once

#include "tools/cli/console.h"
#include "tools/studies/check/simulation.h"

namespace pimcc::cli {

constexpr std::string_view kExpectedOutputs = "the expected outputs";

/// The breakdown is tables by component, layer and core. `expected_from` says what the outputs were compared with.
void print_simulation(const Console& console, const api::Simulation& simulation, bool with_breakdown,
                      std::string_view expected_from);

}  // namespace pimcc::cli
