// Simulates a compiled program: values, time and energy.
#pragma once

#include "tools/driver/chip_choice.h"
#include "tools/studies/check/simulation.h"

namespace pimcc::api {

struct SimRequest {
  std::string folder;                      // a program, or pimsim-nn's single file
  std::shared_ptr<const Program> program;  // is used instead of reading the folder
  std::string conductances;                // a file for those of the cells
  ChipChoice chip;
  SimulationSettings simulation;
};

/// Outputs that differ from the expected ones are no error: see `check`.
struct SimResult : Simulation, Remarks {};

SimResult sim(const SimRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
