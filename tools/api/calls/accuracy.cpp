#include "tools/api/calls/accuracy.h"

#include "ir/graph/missing.h"
#include "ir/support/error.h"
#include "ir/support/wording.h"
#include "tools/api/calibration_store.h"
#include "tools/api/calls/compile.h"
#include "tools/api/option_table.h"

namespace pimcc::api {
namespace {

std::shared_ptr<const Program> compile_for_data(const AccuracyRequest& request, const DataSet& data,
                                                Reporter& reporter) {
  const Chip chip = request.chip.resolve();
  Graph graph = read_graph(request.model, request.import, reporter);
  require_weights(graph);
  check_images(graph, data, reporter);
  const PassObserver observer = observe_passes(request.compiler, reporter);
  CompiledProgram compiled = pimcc::compile(std::move(graph), chip, request.compiler.options, observer);
  return keep_compiled(std::move(compiled), request.output, ProgramFormat::Binary).program;
}

}  // namespace

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener) {
  check_ranges(request);
  const bool is_compiled = std::filesystem::is_directory(request.model);
  if (is_compiled && !request.output.empty())
    fail("'{}' is compiled already; leave out {}", request.model, option_ref("output"));
  if (!request.output.empty()) check_program_folder(request.output);
  const DataSet data = request.data.load();
  Reporter reporter(listener);
  reporter.begin("measuring");
  AccuracyResult result;
  result.program = is_compiled ? std::make_shared<const Program>(read_program(request.model))
                               : compile_for_data(request, data, reporter);
  const Program& program = *result.program;
  result.chip = is_compiled ? request.chip.resolve(program.chip) : request.chip.resolve();

  AccuracyOptions options = accuracy_options(request.scoring, result.chip);
  if (is_compiled && options.device && !request.scoring.calibration_samples)
    options.calibration = stored_calibration(request.model, program, result.chip, reporter);
  // Ranges that a simulation took from its one input are too narrow for a data set.
  if (options.calibration && options.calibration->samples < 2) options.calibration.reset();
  options.progress = reporter.progress();
  result.scores = measure_accuracy(program, result.chip, data, options);
  const std::string& folder = is_compiled && program.chip ? request.model : request.output;
  if (options.device && !options.calibration && !folder.empty())
    store_calibration(folder, result.scores.calibration, reporter);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
