#include "tools/report/contents.h"

#include <fmt/core.h>
#include <algorithm>

#include "ir/base/text.h"
#include "ir/base/version.h"
#include "ir/formats/chip_file.h"
#include "sim/energy/layer_kinds.h"
#include "tools/driver/chip_choice.h"
#include "tools/driver/generation.h"
#include "tools/driver/measurements.h"
#include "tools/report/bar_charts.h"
#include "tools/report/colours.h"
#include "tools/report/core_users.h"
#include "tools/report/timeline.h"
#include "tools/studies/advise/limits.h"

namespace pimcc {
namespace {

Json begin_contents(const char* subject) {
  return Json::object()
      .set("subject", subject)
      .set("version", version())
      .set("palette", std::vector(kPalette.begin(), kPalette.end()));
}

Json members_of(const Json& object, std::initializer_list<const char*> keys) {
  Json kept = Json::object();
  for (const char* key : keys) {
    if (const Json* value = object.find(key)) kept.set(key, *value);
  }
  return kept;
}

Json chip_contents(const Chip& chip) {
  Json kinds = Json::array();
  for (int64_t core = 0; core < chip.cores_per_chip(); ++core) kinds.push(chip.kind_name(chip.kind_of(core)));
  return Json::object()
      .set("name", chip.name)
      .set("description", api::describe_chip(chip))
      .set("cores", chip.cores)
      .set("chips", chip.chips)
      .set("columns", chip.network.columns)
      .set("cluster_cores", chip.cluster_cores)
      .set("kind_by_place", std::move(kinds))
      .set("crossbars", chip.crossbar_total());
}

Json chip_links_to_json(const TimingResult& timing) {
  double busiest_ns = 0;
  double critical_ns = timing.critical_ns[static_cast<size_t>(Cause::ChipLink)];
  for (const LinkTiming& link : timing.links) {
    if (!link.joins_chips) continue;
    busiest_ns = std::max(busiest_ns, link.busy_ns);
    critical_ns += link.critical_ns;
  }
  return Json::object().set("busiest_ns", busiest_ns).set("critical_ns", critical_ns);
}

/// Of a generation whose prompt fills half of the cache. `full` is the step that fills all of it.
Json generation_to_json(const Program& program, const Chip& chip, const TimingResult& full) {
  constexpr int64_t kTokens = 8;
  const int64_t prompt = (program.context + 1) / 2;
  const GenerationLengths lengths{prompt, std::min(kTokens, program.context - prompt + 1)};
  Json by_kind = Json::object();
  if (const Program* prefill = program.prefill.get()) {
    const TimingResult first = run_timing(*prefill, chip, {.position = Positions(0)});
    by_kind.set("prefill of " + counted(prefill->tokens_per_run, "token"),
                totals_to_json(totals_by_kind(first, *prefill)));
  }
  const TimingResult empty = run_timing(program, chip, {.position = Positions(0)});
  by_kind.set("token, cache empty", totals_to_json(totals_by_kind(empty, program)))
      .set("token, cache full", totals_to_json(totals_by_kind(full, program)));
  const int64_t shared = program.shared_state_bytes();
  return time_generation(program, chip, std::vector(program.sequences, lengths))
      .to_json()
      .set("context", program.context)
      .set("prompt_length", prompt)
      .set("by_kind", std::move(by_kind))
      .set("cache_bytes", Json::object()
                              .set("local", program.local_state_bytes())
                              .set("shared", shared)
                              .set("global", program.global_state.bytes - shared));
}

/// What a program does over several runs: a stream, or a generation.
Json runs_to_json(const Program& program, const Chip& chip, const TimingResult& timing) {
  Json json = program.context > 0 ? generation_to_json(program, chip, timing) : Json::object();
  if (program.samples_in_flight > 1) {
    const TimingResult stream =
        run_timing(program, chip, {.samples = 2, .full_pipeline = true, .critical_path = false});
    json.set("samples_in_flight", program.samples_in_flight).set("interval_ns", stream.interval_ns);
  }
  return json;
}

/// The compiler's bounds hold for the chip that it compiled for.
Json compiled_contents(const Program& program, const Chip& chip, const Json& report, const TimingResult& timing) {
  Json compiled = members_of(report, {"model", "mapping", "local_memory"});
  if (!program.chip || chip_to_line(*program.chip) != chip_to_line(chip)) return compiled;
  compiled.merge(members_of(report, {"lower_bound_ns", "lower_bounds"}));
  if (report.find("lower_bound_limit") != nullptr) compiled.set("limit", api::describe_limit(timing, program, report));
  return compiled;
}

}  // namespace

Json program_contents(const Program& program, const Chip& chip, const Json& compile_report, const Json& measurements) {
  Timeline timeline(program);
  CoreUsers users(program);
  const auto record = [&](const TimedInstruction& timed) {
    timeline.record(timed);
    users.record(timed);
  };
  const TimingResult timing = run_timing(program, chip, {.observer = record});
  Json names = Json::array();
  for (const ProgramLayer& layer : program.layers) names.push(layer.name);
  names.push(program.layer_name(kNoLayer));
  Json contents = begin_contents("program")
                      .set("chip", chip_contents(chip))
                      .set("layer_names", std::move(names))
                      .set("layer_colours", layer_colours(timing, chip))
                      .set("timing", timing_to_json(timing, program, chip))
                      .set("by_kind", totals_to_json(totals_by_kind(timing, program)))
                      .set("chip_links", chip_links_to_json(timing))
                      .set("runs", runs_to_json(program, chip, timing))
                      .set("compiled", compiled_contents(program, chip, compile_report, timing))
                      .set("measured", api::measured_on(chip, measurements))
                      .set("users", users.to_json())
                      .set("timeline", timeline.to_json())
                      .set("critical_path", critical_path_to_json(timing));
  contents.set("bars", program_bars(contents));
  return contents;
}

Json comparison_contents(std::vector<Json> programs) {
  for (Json& program : programs)
    program = members_of(program, {"name", "chip", "timing", "by_kind", "runs", "compiled", "measured"});
  return begin_contents("comparison").set("bars", comparison_bars(programs)).set("programs", programs);
}

Json sweep_contents(const Json& results) {
  Json contents = begin_contents("sweep").set("bars", sweep_bars());
  for (const char* key : {"keys", "points", "rows"}) contents.set(key, results.at(key));
  contents.merge(members_of(results, {"goal", "best_by_model"}));
  return contents;
}

}  // namespace pimcc
