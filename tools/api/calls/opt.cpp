#include "tools/api/calls/opt.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/wording.h"
#include "ir/formats/graph_text.h"
#include "scheduler/order/schedulers.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/compiling.h"

namespace pimcc::api {
namespace {

std::string to_dot(const Module& ir) {
  if (const auto* graph = std::get_if<Graph>(&ir)) return graph_to_dot(*graph);
  const auto* spatial = std::get_if<SpatialModule>(&ir);
  if (spatial == nullptr || spatial->schedule.empty())
    fail("{} draws a graph or a schedule; end {} with a graph pass or with 'schedule'", option_ref("dot"),
         option_ref("passes"));
  return schedule_to_dot(*spatial);
}

}  // namespace

OptResult opt(const OptRequest& request, const Listener& listener) {
  check_request(request);
  OptResult result;
  Reporter reporter(listener);
  if (request.list_passes) {
    note_idle_settings(given_settings(request), {.call = Call::Opt}, reporter);
    result.passes.assign(pass_table().begin(), pass_table().end());
    return reporter.finish(std::move(result));
  }
  std::vector<Pass> passes;
  passes.reserve(request.passes.size());
  for (const std::string& name : request.passes) passes.push_back(find_pass(name));
  Compilation compilation{
      read_module(request.file, request.import, reporter), {}, reporting_options(request.compiler, reporter)};
  compilation.chip = chip_for(compilation.ir, request.chip, reporter);
  const Level goal = passes.empty() ? Level::Graph : passes.back().goal();
  check_plan_options(compilation.options, level_of(compilation.ir), goal);
  const bool begins_tiled = level_of(compilation.ir) != Level::Graph;
  run_passes(compilation, passes, observe_passes(request.compiler, reporter));
  export_plan(compilation);

  result.level = level_of(compilation.ir);
  note_idle_settings(given_settings(request),
                     {.call = Call::Opt,
                      .chip = &compilation.chip,
                      .compiler = &request.compiler.options,
                      .begins_tiled = begins_tiled,
                      .ends_untiled = goal == Level::Graph && !begins_tiled,
                      .skips_search = std::ranges::count(request.passes, "search") == 0},
                     reporter);
  result.text = request.dot ? to_dot(compilation.ir) : print_module(compilation.ir);
  result.written = request.output;
  if (!request.output.empty()) write_file(request.output, result.text);
  return reporter.finish(std::move(result));
}

Json OptResult::to_json() const {
  if (!passes.empty()) {
    Json names = Json::array();
    for (const Pass& pass : passes) names.push(pass.name);
    return Json::object().set("passes", std::move(names));
  }
  Json json = Json::object().set("level", level_name(level));
  if (written.empty()) json.set("ir", text);
  return json;
}

}  // namespace pimcc::api
