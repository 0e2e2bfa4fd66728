#include "sim/timing/path_log.h"

#include <algorithm>

namespace pimcc::timing {
namespace {

constexpr uint8_t kSeveral = 2;
/// The log's room for each step or moment that a compaction has to visit again.
constexpr size_t kRoomPerSurvivor = 3;

}  // namespace

/// For each step, how many steps that are still needed follow it: 0, 1 or kSeveral. A live moment counts as several.
std::vector<uint8_t> PathLog::count_followers(const std::vector<Moment*>& live) const {
  std::vector<uint8_t> followers(size_);
  for (const Moment* moment : live) {
    if (moment->step >= 0) followers[moment->step] = kSeveral;
  }
  for (int32_t index = size_; index-- > 0;) {
    if (followers[index] == 0 || steps_[index].previous < 0) continue;
    uint8_t& count = followers[steps_[index].previous];
    count = count == 0 ? 1 : kSeveral;
  }
  return followers;
}

[[gnu::always_inline]] inline bool PathLog::fold(const Step& step, int32_t last) {
  Step* member = &steps_[last];
  while (member->cause != step.cause || member->link != step.link) {
    if (!member->continues_run) return false;
    member = &steps_[member->previous];
  }
  member->duration += step.duration;
  steps_[last].end = step.end;
  return true;
}

void PathLog::keep_only(const std::vector<Moment*>& live) {
  const std::vector<uint8_t> followers = count_followers(live);
  std::vector<int32_t> renumbered(size_);
  int32_t kept = 0;
  for (int32_t index = 0; index < size_; ++index) {
    if (followers[index] == 0) continue;
    const Step& step = steps_[index];
    const int32_t previous = step.previous >= 0 ? renumbered[step.previous] : step.previous;
    const bool continues_run = previous >= 0 && followers[step.previous] == 1 && steps_[previous].core == step.core &&
                               steps_[previous].layer == step.layer;
    if (continues_run && fold(step, previous)) {
      renumbered[index] = previous;
      continue;
    }
    renumbered[index] = kept;
    Step& moved = steps_[kept++] = step;
    moved.previous = previous;
    moved.continues_run = continues_run;
  }
  for (Moment* moment : live) {
    if (moment->step >= 0) moment->step = renumbered[moment->step];
  }
  size_ = kept;
  const size_t survivors = kept + live.size();
  if (2 * survivors > steps_.size()) steps_.resize(kRoomPerSurvivor * survivors);
}

void PathLog::explain(Moment end, TimingResult& result) const {
  if (!enabled_) return;
  std::vector<CriticalStretch>& path = result.critical_path;
  // Summed in picoseconds, which is exact, so that the sums do not depend on what was folded.
  const auto spend = [&](const Step& step, Cause cause, Time time) {
    result.critical_ns[static_cast<size_t>(cause)] += time;
    layer_entry(result, step.layer).critical_ns[static_cast<size_t>(cause)] += time;
  };
  if (end.step < 0) spend({.layer = kNoLayer}, Cause::Issue, end.time);
  for (int32_t index = end.step; index >= 0; index = steps_[index].previous) {
    const Step& step = steps_[index];
    const Time from = step.previous >= 0 ? steps_[step.previous].end : 0;
    const Time to = index == end.step ? end.time : step.end;
    spend(step, step.cause, step.duration);
    if (step.link != kNoLink) result.links[step.link].critical_ns += step.duration;
    spend(step, Cause::Issue, to - from - step.duration);
    if (path.empty() || path.back().core != step.core || path.back().layer != step.layer) {
      path.push_back({step.core, step.layer, 0, to / kPerNs});
    }
    path.back().start_ns = from / kPerNs;
  }
  std::reverse(path.begin(), path.end());
  for (double& time : result.critical_ns) time /= kPerNs;
  for (LinkTiming& link : result.links) link.critical_ns /= kPerNs;
  for (LayerTiming& layer : result.layers) {
    for (double& time : layer.critical_ns) time /= kPerNs;
  }
}

}  // namespace pimcc::timing
