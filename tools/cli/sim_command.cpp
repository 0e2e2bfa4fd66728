// pimcc sim
#include "tools/api/calls/sim.h"
#include "tools/cli/command.h"
#include "tools/cli/simulation_report.h"

namespace pimcc::cli {
namespace {

int sim_and_print(const api::SimRequest& request, Console& console) {
  const api::SimResult result = console.call(api::sim, request);
  print_simulation(console, result, request.simulation.breakdown, kExpectedOutputs);
  return result.check.match() ? kExitSuccess : kExitMismatch;
}

}  // namespace

std::unique_ptr<Command> make_sim_command() { return make_command(sim_and_print); }

}  // namespace pimcc::cli
