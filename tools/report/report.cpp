#include "tools/report/report.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "ir/base/text.h"
#include "ir/base/version.h"
#include "ir/program/core_variants.h"
#include "sim/timing/timing.h"
#include "tools/driver/generation.h"
#include "tools/report/page_parts.h"

namespace pimcc {
namespace {

constexpr size_t kMostSpans = 200'000;
constexpr size_t kMostCriticalStretches = 20'000;

/// When each unit of each core worked on each layer. Spans with short gaps between them are joined, and the gap
/// grows until the whole fits a page.
class Timeline {
 public:
  explicit Timeline(const Program& program) : program_(program) {}

  /// The page's number for a unit.
  static int32_t lane_of(Unit unit) {
    if (unit == Unit::Transfer) return 2;
    return unit == Unit::Vector ? 1 : 0;
  }

  void record(const TimedInstruction& timed) {
    const OpcodeInfo& info = program_.cores[timed.core].code[timed.index].info();
    if (info.has(kMeetsCore)) return;  // these mostly wait
    std::vector<Span>& spans = lanes_[{timed.core, lane_of(info.unit()), timed.layer}];
    count_ += append(spans, {timed.start_ns, timed.finish_ns}) ? 1 : 0;
    while (count_ > kMostSpans + lanes_.size()) coarsen();
  }

  /// Each lane is [core, unit, layer, [gap, length, gap, length, ...]], in whole nanoseconds.
  Json to_json() const {
    Json lanes = Json::array();
    for (const auto& [lane, spans] : lanes_) {
      Json steps = Json::array();
      int64_t time = 0;
      for (const Span& span : spans) {
        for (const int64_t next : {std::llround(span.start), std::llround(span.end)})
          steps.push(next - std::exchange(time, next));
      }
      lanes.push(Json::array().push(lane[0]).push(lane[1]).push(lane[2]).push(std::move(steps)));
    }
    return Json::object().set("resolution_ns", gap_ns_).set("lanes", std::move(lanes));
  }

 private:
  struct Span {
    double start;
    double end;
  };

  /// Returns whether the list grew.
  bool append(std::vector<Span>& spans, Span span) const {
    if (spans.empty() || span.start > spans.back().end + gap_ns_) {
      spans.push_back(span);
      return true;
    }
    spans.back().end = std::max(spans.back().end, span.end);
    return false;
  }

  void coarsen() {
    gap_ns_ *= 2;
    count_ = 0;
    for (auto& [lane, spans] : lanes_) {
      for (const Span& span : std::exchange(spans, {})) count_ += append(spans, span) ? 1 : 0;
    }
  }

  const Program& program_;
  std::map<std::array<int32_t, 3>, std::vector<Span>> lanes_;
  size_t count_ = 0;
  double gap_ns_ = 1;
};

/// [core, start, end] of each stretch that is long enough to see.
Json critical_path_to_json(const TimingResult& timing) {
  const double shortest =
      timing.critical_path.size() > kMostCriticalStretches ? timing.total_ns / kMostCriticalStretches : 0;
  Json path = Json::array();
  for (const CriticalStretch& stretch : timing.critical_path) {
    if (stretch.end_ns - stretch.start_ns >= shortest)
      path.push(Json::array().push(stretch.core).push(stretch.start_ns).push(stretch.end_ns));
  }
  return path;
}

/// What a program does over several runs: a stream, or a generation whose prompt fills half of the cache.
Json runs_to_json(const Program& program, const Chip& chip) {
  Json json = Json::object();
  if (program.samples_in_flight > 1) {
    const TimingResult stream =
        run_timing(program, chip, {.samples = 2, .full_pipeline = true, .critical_path = false});
    json.set("samples_in_flight", program.samples_in_flight).set("interval_ns", stream.interval_ns);
  }
  if (program.context > 0) {
    constexpr int64_t kTokens = 8;
    const int64_t prompt = (program.context + 1) / 2;
    const GenerationLengths lengths{prompt, std::min(kTokens, program.context - prompt + 1)};
    json.merge(time_generation(program, chip, std::vector(program.sequences, lengths)).to_json())
        .set("context", program.context)
        .set("prompt_length", prompt);
  }
  return json;
}

/// Users' text reaches the page only as JSON, without a `<` that could end its element; scripts insert it as text.
std::string page(const std::string& title, Json data, const char* script) {
  const std::string json = join(split(data.set("title", title).set("version", version()).dump(), '<'), "\\u003c");
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>pimcc report</title>
<style>{}</style>
</head>
<body>
<main><noscript>This report needs JavaScript.</noscript></main>
<script id="data" type="application/json">{}</script>
<script>{}</script>
<script>{}
{}</script>
</body>
</html>
)",
                     kPageStyle, json, kChartLibrary, kCommonScript, script);
}

}  // namespace

std::string program_page(const std::string& title, const Program& program, const Chip& chip,
                         const Json& compile_report) {
  Timeline timeline(program);
  const TimingResult timing =
      run_timing(program, chip, {.observer = [&](const TimedInstruction& timed) { timeline.record(timed); }});
  Json names = Json::array();
  for (const ProgramLayer& layer : program.layers) names.push(layer.name);
  Json compiled = Json::object();
  for (const char* key : {"lower_bound_ns", "lower_bounds", "mapping", "local_memory"}) {
    if (const Json* value = compile_report.find(key)) compiled.set(key, *value);
  }
  Json data =
      Json::object()
          .set("chip", Json::object()
                           .set("name", chip.name)
                           .set("cores", chip.cores)
                           .set("chips", chip.chips)
                           .set("columns", chip.network.columns)
                           .set("crossbars", chip.crossbar.count)
                           .set("crossbar_size", fmt::format("{}×{}", chip.crossbar.rows, chip.crossbar.columns))
                           .set("area_mm2", area_mm2(program, chip)))
          .set("layer_names", std::move(names))
          .set("timing", timing_to_json(timing, program, chip))
          .set("runs", runs_to_json(program, chip))
          .set("compiled", std::move(compiled))
          .set("timeline", timeline.to_json())
          .set("critical_path", critical_path_to_json(timing));
  return page(title, std::move(data), kProgramScript);
}

std::string sweep_page(const std::string& title, const Json& results) {
  Json data = Json::object()
                  .set("keys", results.at("keys"))
                  .set("points", results.at("points"))
                  .set("rows", results.at("rows"));
  for (const char* key : {"goal", "best_by_model"}) {
    if (const Json* value = results.find(key)) data.set(key, *value);
  }
  return page(title, std::move(data), kSweepScript);
}

}  // namespace pimcc
