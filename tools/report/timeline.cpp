#include "tools/report/timeline.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pimcc {
namespace {

constexpr size_t kMostSpans = 200'000;
constexpr size_t kMostCriticalStretches = 20'000;

/// The page's number for a unit.
int32_t lane_of(Unit unit) {
  if (unit == Unit::Transfer) return 2;
  return unit == Unit::Vector ? 1 : 0;
}

}  // namespace

void Timeline::record(const TimedInstruction& timed) {
  const OpcodeInfo& info = program_.cores[timed.core].code[timed.index].info();
  if (info.has(kMeetsCore)) return;  // these mostly wait
  std::vector<Span>& spans = lanes_[{timed.core, lane_of(info.unit()), timed.layer}];
  count_ += append(spans, {timed.start_ns, timed.finish_ns}) ? 1 : 0;
  while (count_ > kMostSpans + lanes_.size()) coarsen();
}

Json Timeline::to_json() const {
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

bool Timeline::append(std::vector<Span>& spans, Span span) const {
  if (spans.empty() || span.start > spans.back().end + gap_ns_) {
    spans.push_back(span);
    return true;
  }
  spans.back().end = std::max(spans.back().end, span.end);
  return false;
}

void Timeline::coarsen() {
  gap_ns_ *= 2;
  count_ = 0;
  for (auto& [lane, spans] : lanes_) {
    for (const Span& span : std::exchange(spans, {})) count_ += append(spans, span) ? 1 : 0;
  }
}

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

}  // namespace pimcc
