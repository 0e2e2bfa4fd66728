#include "tools/api/calls/sim.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/wording.h"
#include "ir/formats/program_file.h"
#include "ir/graph/missing.h"
#include "sim/device/conductances.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/program_chip.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {
namespace {

bool has_data(const SimulationSettings& settings) {
  return !settings.data.empty() || !settings.input_files.empty() || !settings.inputs.empty();
}

bool wants_values(const SimulationSettings& settings) {
  return has_data(settings) || settings.no_timing || settings.numerics != Numerics::Ideal ||
         !settings.output_dir.empty() || !settings.dumps.empty() || !settings.text_trace.empty();
}

void load_inputs(const Program& program, const SimulationSettings& settings, SimulationInputs& given) {
  SimulationData data = load_simulation_data(settings, names_of(program.inputs));
  given.inputs = all_inputs(program, std::move(data.inputs));
  given.expected = std::move(data.expected);
  // Without the model there is no reference for other inputs, so a stream repeats these.
  check_stream_size(program, settings.samples);
  SimulationInputs first = given;
  if (program.has_state()) first.expected.clear();  // the same input gives other outputs later
  given.later.assign(settings.samples - 1, first);
}

void write_conductances(const Program& program, const Chip& chip, const std::string& file, Reporter& reporter) {
  if (program.weights_missing || program.timing_only) refuse_values_without_weights();
  const NamedArrays arrays = programmed_conductances(program, chip);
  if (arrays.empty()) {
    fail("no analog crossbar of this program keeps its weights, so it has no conductances; leave out {}",
         option_ref("conductances"));
  }
  if (program.has_slots())
    reporter.note("crossbars that are written as the program runs are not among the conductances");
  write_file(file, to_npz(arrays));
}

}  // namespace

SimResult sim(const SimRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  std::shared_ptr<const Program> program = request.program;
  if (!program) {
    reporter.begin("reading the program");
    program = std::make_shared<const Program>(read_program(request.folder));
  }
  const Chip chip = chip_for_program(*program, request.chip, reporter);
  SimulationSettings settings = request.simulation;
  if (program->timing_only && has_data(settings) && !settings.timing_only) {
    fail("'{}' has no weights, so it can only be timed; leave out {} and {}", request.folder, option_ref("data"),
         option_ref("input"));
  }
  if (program->weights_missing && wants_values(settings) && !settings.timing_only) refuse_values_without_weights();
  if (program->weights_missing) settings.timing_only = true;
  if (program->context > 0) {
    if (wants_values(settings) && !settings.timing_only)
      fail("the values of a language model come from {}", command_ref("generate"));
    reporter.note(fmt::format("this is the run for one token, with the cache of {} full", program->context));
    settings.timing_only = true;
  }
  if (!wants_values(settings) && !settings.timing_only && !program->inputs.empty()) {
    reporter.note(fmt::format("without inputs only time and energy are simulated; give {} or {} for values",
                              option_ref("data", "DIR"), option_ref("input", "NAME=FILE")));
    settings.timing_only = true;
  }
  SimulationInputs given{.program_folder = request.folder};
  if (!settings.timing_only && !program->timing_only) load_inputs(*program, settings, given);
  if (!request.conductances.empty()) write_conductances(*program, chip, request.conductances, reporter);
  const bool runs_device = !settings.timing_only && settings.numerics != Numerics::Ideal;
  note_idle_settings(given_settings(request),
                     {.call = Call::Sim,
                      .chip = &chip,
                      .program = program.get(),
                      .has_device_numerics = runs_device || !request.conductances.empty(),
                      .checks_outputs = !given.expected.empty()},
                     reporter);
  return reporter.finish(SimResult{simulate(program, chip, settings, given, reporter)});
}

}  // namespace pimcc::api
