#include "tools/api/calls/vectors.h"

#include "ir/formats/program_file.h"
#include "ir/graph/missing.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/program_chip.h"
#include "tools/studies/accuracy/calibrating.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {

VectorsResult vectors(const VectorsRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  const std::shared_ptr<const Program> kept =
      request.program ? request.program : std::make_shared<const Program>(read_program(request.folder));
  const Program& program = *kept;
  if (program.weights_missing || program.timing_only) refuse_values_without_weights();
  const Chip chip = chip_for_program(program, request.chip, reporter);
  const std::vector<Tensor> inputs =
      all_inputs(program, load_simulation_data(request.data, names_of(program.inputs)).inputs);
  note_idle_settings(given_settings(request),
                     {.call = Call::Vectors, .chip = &chip, .program = &program, .has_device_numerics = true},
                     reporter);
  const auto on_own_input = [&] { return calibrate(program, chip, ValueEngine(program, chip), {inputs}); };
  const Calibration calibration =
      request.data.calibrate.empty()
          ? stored_or_own(request.folder, program, chip, "this input alone", on_own_input, reporter)
          : calibrate_on_file(program, chip, request.data.calibrate, reporter);
  reporter.begin("writing the vectors");
  VectorsResult result;
  result.counts = write_test_vectors(program, chip, calibration, inputs, request.limit, request.output);
  result.written = request.output;
  return reporter.finish(std::move(result));
}

Json VectorsResult::to_json() const {
  return Json::object().set("folder", written).set("groups", counts.groups).set("products", counts.products);
}

}  // namespace pimcc::api
