#include "tools/api/calls/compile.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/formats/graph_text.h"
#include "scheduler/order/schedulers.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/model.h"
#include "tools/studies/accuracy/calibrating.h"

namespace pimcc::api {
namespace {

void export_ir(const CompileRequest& request, const Module& ir) {
  const std::filesystem::path folder = request.dot_folder;
  if (const auto* graph = std::get_if<Graph>(&ir); graph != nullptr && !folder.empty())
    write_file(folder / "graph.dot", graph_to_dot(*graph));
  const auto* spatial = std::get_if<SpatialModule>(&ir);
  if (spatial == nullptr || spatial->schedule.empty()) return;
  if (!folder.empty()) write_file(folder / "schedule.dot", schedule_to_dot(*spatial));
  if (!request.tasks_file.empty())
    write_file(request.tasks_file, task_graph_to_json(*spatial, build_task_graph(*spatial)).pretty());
}

PassObserver observe_and_export(const CompileRequest& request, Reporter& reporter) {
  PassObserver dumps = observe_passes(request.compiler, reporter);
  if (request.dot_folder.empty() && request.tasks_file.empty()) return dumps;
  return [&request, dumps](const Pass& pass, const Compilation& compilation, double seconds) {
    dumps(pass, compilation, seconds);
    export_ir(request, compilation.ir);
  };
}

CompileResult keep_ir(Module ir, const std::filesystem::path& file) {
  if (!file.empty()) write_file(file, print_module(ir));
  CompileResult result;
  result.written = file.string();
  result.ir = std::move(ir);
  return result;
}

}  // namespace

std::filesystem::path CompileRequest::ir_file() const {
  if (output.empty() || !stop_after) return {};
  const std::filesystem::path path = output;
  return path.extension() == ".ir" ? path : path / fmt::format("{}.ir", level_name(*stop_after));
}

CompileResult keep_compiled(CompiledProgram compiled, const std::string& model, const std::string& folder,
                            ProgramFormat format) {
  compiled.report.set("model", model_name(model));
  if (!folder.empty()) write_compiled(compiled, folder, format);
  CompileResult result;
  result.program = std::make_shared<const Program>(std::move(compiled.program));
  result.report = std::move(compiled.report);
  result.written = folder;
  return result;
}

CompileResult compile(const CompileRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  reporter.begin("compiling");
  Module ir = read_module(request.model, request.import, reporter);
  const Chip chip = chip_for(ir, request.chip, reporter);
  export_ir(request, ir);
  const CompileOptions options = reporting_options(request.compiler, reporter);
  const PassObserver observer = observe_and_export(request, reporter);

  const bool begins_tiled = level_of(ir) != Level::Graph;
  CompileResult result;
  if (const std::optional<Level> last = request.stop_after) {
    if (comes_before(*last, level_of(ir)))
      fail("{} is already past the {} level; start from an earlier dump", request.model, level_name(*last));
    result = keep_ir(compile_to_level(std::move(ir), *last, chip, options, observer), request.ir_file());
  } else {
    CompiledProgram compiled = pimcc::compile(std::move(ir), chip, options, observer);
    fix_scales(compiled.program, request.calibrate, reporter);
    result = keep_compiled(std::move(compiled), request.model, request.output, request.format);
  }
  result.detailed = request.detailed;
  note_idle_settings(given_settings(request),
                     {.call = Call::Compile,
                      .chip = result.program ? &*result.program->chip : &chip,
                      .program = result.program.get(),
                      .compiler = &options,
                      .begins_tiled = begins_tiled,
                      .ends_untiled = request.stop_after == Level::Graph},
                     reporter);
  return reporter.finish(std::move(result));
}

Json CompileResult::to_json() const {
  if (ir) return Json::object().set("level", level_name(level_of(*ir))).set("file", written);
  Json json = Json::object();
  for (const char* key : {"chips", "cores_used", "crossbars_used", "instructions", "peak_local_bytes",
                          "predicted_latency_ns", "lower_bound_ns", "timing_rules"}) {
    json.set(key, report.at(key));
  }
  // A report that an earlier release stored has none of these.
  for (const char* key : {"lower_bound_limit", "interval_bound_ns", "interval_bound_limit", "energy_bound_pj"}) {
    if (const Json* figure = report.find(key)) json.set(key, *figure);
  }
  if (program->weights_missing) json.set("weights_missing", true);
  if (const Json* candidates = report.find("candidates")) json.set("candidates", *candidates);
  if (detailed) json.merge(report);
  return json;
}

}  // namespace pimcc::api
