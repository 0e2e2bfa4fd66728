// pimcc run
#include "tools/api/calls/run.h"
#include "tools/cli/command.h"
#include "tools/cli/compile_report.h"
#include "tools/cli/simulation_report.h"

namespace pimcc::cli {
namespace {

constexpr std::string_view kEvaluation = "pimcc's own evaluation of the imported graph";

int run_and_print(const api::RunRequest& given, Console& console) {
  api::RunRequest request = given;
  request.on_compiled = [&](const api::CompileResult& compiled) {
    print_compile_summary(console, compiled);
    console.write("\n");
  };
  const api::RunResult result = console.call(api::run, request);
  const bool was_evaluated = result.checked_against == api::CheckedAgainst::Evaluator;
  print_simulation(console, result.simulation, request.simulation.breakdown,
                   was_evaluated ? kEvaluation : kExpectedOutputs);
  if (const std::optional<WrongLayer>& wrong = result.first_wrong_layer) {
    console.print("\nThe first wrong layer, after {} right ones: {}", wrong->layers_before, wrong->comparison.message);
  } else if (result.compared_layers) {
    console.print("\nWith ideal numerics, every layer matches {}.", kEvaluation);
  } else if (!result.match() && request.simulation.numerics != api::Numerics::Device) {
    Console::note("--find-wrong-layer names the first layer whose values go wrong");
  }
  if (result.simulation.timing) console.print("\nLimit: {}. `pimcc advise` tries remedies.", result.limit());
  return result.match() ? kExitSuccess : kExitMismatch;
}

}  // namespace

std::unique_ptr<Command> make_run_command() { return make_command(run_and_print); }

}  // namespace pimcc::cli
