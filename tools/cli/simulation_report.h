// A simulation's outcome, for people.
#pragma once

#include "tools/cli/console.h"
#include "tools/studies/check/simulation.h"

namespace pimcc::cli {

constexpr std::string_view kExpectedOutputs = "the expected outputs";

/// Tables by kind of layer, component, layer and core.
void print_breakdown(const TimingResult& timing, const Program& program, const Console& console);

/// `expected_from` says what the outputs were compared with.
void print_simulation(const Console& console, const api::Simulation& simulation, bool with_breakdown,
                      std::string_view expected_from);

}  // namespace pimcc::cli
