#include "tools/api/calls/accuracy.h"

#include "ir/graph/missing.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "ir/support/wording.h"
#include "tools/api/calibration_store.h"
#include "tools/api/calls/compile.h"
#include "tools/api/option_table.h"
#include "tools/api/program_chip.h"

namespace pimcc::api {
namespace {

std::shared_ptr<const Program> compile_for_data(const AccuracyRequest& request, const DataSet& data,
                                                Reporter& reporter) {
  const Chip chip = request.chip.resolve(reporter);
  Graph graph = read_graph(request.model, request.import, reporter);
  require_weights(graph);
  check_images(graph, data, reporter);
  const PassObserver observer = observe_passes(request.compiler, reporter);
  CompiledProgram compiled =
      pimcc::compile(std::move(graph), chip, reporting_options(request.compiler, reporter), observer);
  return keep_compiled(std::move(compiled), request.output, ProgramFormat::Binary).program;
}

void refuse_compiler_options(const AccuracyRequest& request) {
  std::set<std::string> names = request.named_compiler_options;
  // A caller of the library sets the fields without naming them.
  const CompileOptions& options = request.compiler.options;
  const CompileOptions usual;
  const std::pair<const char*, bool> fields[] = {
      {"output", !request.output.empty()},
      {"shape", !request.import.shapes.empty()},
      {"constant", !request.import.constants.empty()},
      {"weights", !request.import.weights.empty()},
      {"batch", request.import.batch.has_value()},
      {"cut", !request.import.cut.empty()},
      {"ignore-attributes", !request.import.ignored_attributes.empty()},
      {"effort", options.effort != usual.effort},
      {"plan", options.plan.has_value()},
      {"export-plan", !options.export_plan.empty()},
      {"scheduler", !options.plan && options.scheduler != usual.scheduler},
      {"dcp-window", !options.plan && options.dcp_window != usual.dcp_window},
      {"disable", !options.plan && options.disabled.any()},
      {"objective", options.objective != usual.objective},
      {"lowering", !options.lowerings.empty()},
      {"replicas", !options.replicas.empty()},
      {"schedule", !options.schedule_file.empty()},
  };
  for (const auto& [name, is_given] : fields) {
    if (is_given) names.insert(name);
  }
  if (names.empty()) return;
  std::vector<std::string> references;
  references.reserve(names.size());
  for (const std::string& name : names) references.push_back(option_ref(name));
  fail("'{}' is compiled already; leave out {}, or give the model instead", request.model, join(references, ", "));
}

}  // namespace

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener) {
  check_ranges(request);
  const bool is_compiled = std::filesystem::is_directory(request.model);
  if (is_compiled) refuse_compiler_options(request);
  if (!request.output.empty()) check_program_folder(request.output);
  const DataSet data = request.data.load();
  Reporter reporter(listener);
  reporter.begin("measuring");
  AccuracyResult result;
  result.program = is_compiled ? std::make_shared<const Program>(read_program(request.model))
                               : compile_for_data(request, data, reporter);
  const Program& program = *result.program;
  result.chip = is_compiled ? chip_for_program(program, request.chip, reporter) : *program.chip;

  AccuracyOptions options = accuracy_options(request.scoring, result.chip);
  if (is_compiled) check_images(program, data, reporter);
  options.progress = reporter.progress();
  result.scores = measure_accuracy(program, result.chip, data, options);
  const std::string& folder = is_compiled && program.chip ? request.model : request.output;
  if (options.device && !folder.empty()) store_calibration(folder, result.scores.calibration, reporter);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
