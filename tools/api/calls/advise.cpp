#include "tools/api/calls/advise.h"

#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"

namespace pimcc::api {
namespace {

Json suggestions_to_json(const std::vector<Suggestion>& suggestions, const char* settings_key) {
  Json list = Json::array();
  for (const Suggestion& suggestion : suggestions) {
    Json entry = Json::object().set(settings_key, suggestion.settings);
    entry.merge(suggestion.figures.to_json());
    list.push(entry.set("gain", suggestion.gain).set("area_growth", suggestion.area_growth));
  }
  return list;
}

}  // namespace

Json AdviseResult::to_json() const {
  Json layers = Json::array();
  for (const auto& [name, share, cause] : advice.layers)
    layers.push(
        Json::object().set("name", name).set("share", share).set("cause", kCauseNames[static_cast<size_t>(cause)]));
  return advice.present.to_json()
      .set("limit", advice.limit)
      .set("layers", std::move(layers))
      .set("changes", suggestions_to_json(advice.changes, "set"))
      .set("compiler", suggestions_to_json(advice.compiler, "options"))
      .set("trials", advice.trials);
}

AdviseResult advise(const AdviseRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  const Graph graph = read_graph(request.model, request.import, reporter);
  const Chip chip = request.chip.resolve(reporter);
  note_idle_settings(given_settings(request),
                     {.call = Call::Advise, .chip = &chip, .compiler = &request.compiler.options}, reporter);
  const CompileOptions options = reporting_options(request.compiler, reporter);
  return reporter.finish(AdviseResult{.advice = find_advice(graph, request.chip, options, reporter)});
}

}  // namespace pimcc::api
