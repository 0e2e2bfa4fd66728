#include "sim/timing/path_log.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace pimcc::timing {
namespace {

constexpr uint8_t kSeveral = 2;
/// The log's room for each step or moment that a compaction has to visit again.
constexpr size_t kRoomPerSurvivor = 3;
/// A path is coarsened to so many slices, and then to fewer and fewer until it is short enough.
constexpr int64_t kMostSlices = 1024;
constexpr int64_t kFewerSlices = 4;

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
  if (size_ > coarsen_above_ + std::ssize(live)) {
    for (int64_t slices = kMostSlices; slices > 0 && size_ > kMostFineSteps / 2 + std::ssize(live);
         slices /= kFewerSlices)
      coarsen(live, slices);
    coarsen_above_ = std::max(kMostFineSteps, 2 * size_);
  }
  const size_t survivors = size_ + live.size();
  if (2 * survivors > steps_.size()) steps_.resize(kRoomPerSurvivor * survivors);
}

int32_t PathLog::append_sums(int32_t first, int32_t last, int32_t previous, std::vector<Step>& coarse) const {
  std::map<std::tuple<int32_t, Cause, LinkId>, Time> sums;
  std::map<int32_t, const Step*> longest;  // of each layer; its core stands for the others
  for (int32_t index = last; index != first; index = steps_[index].previous) {
    const Step& step = steps_[index];
    const Time issuing = step.end - step.duration - (step.previous >= 0 ? steps_[step.previous].end : 0);
    sums[{step.layer, Cause{step.cause}, LinkId{step.link}}] += step.duration;
    if (issuing != 0) sums[{step.layer, Cause::Issue, kNoLink}] += issuing;
    const Step*& champion = longest[step.layer];
    if (champion == nullptr || step.duration > champion->duration) champion = &step;
  }
  Time end = first >= 0 ? steps_[first].end : 0;
  for (const auto& [key, duration] : sums) {
    const auto [layer, cause, link] = key;
    end += duration;
    coarse.push_back({end, duration, previous, longest[layer]->core, layer, link, cause});
    previous = static_cast<int32_t>(coarse.size()) - 1;
  }
  return previous;
}

void PathLog::coarsen(const std::vector<Moment*>& live, int64_t slices) {
  // A step stays as it is where paths part, and at the end of a slice.
  const std::vector<uint8_t> followers = count_followers(live);
  Time latest = 1;
  for (int32_t index = 0; index < size_; ++index) latest = std::max(latest, steps_[index].end);
  const auto slice_of = [&](const Step& step) { return std::ceil(step.end / latest * static_cast<double>(slices)); };
  std::vector<bool> stays(size_);
  for (int32_t index = 0; index < size_; ++index) {
    const Step& step = steps_[index];
    stays[index] = followers[index] == kSeveral;
    if (step.previous >= 0 && slice_of(steps_[step.previous]) != slice_of(step)) stays[step.previous] = true;
  }

  std::vector<Step> coarse;
  std::vector<int32_t> renumbered(size_);
  for (int32_t index = 0; index < size_; ++index) {
    if (!stays[index]) continue;
    Step step = steps_[index];
    int32_t first = step.previous;
    while (first >= 0 && !stays[first]) first = steps_[first].previous;
    step.previous = append_sums(first, step.previous, first >= 0 ? renumbered[first] : first, coarse);
    renumbered[index] = static_cast<int32_t>(coarse.size());
    coarse.push_back(step);
  }
  for (Moment* moment : live) {
    if (moment->step >= 0) moment->step = renumbered[moment->step];
  }
  size_ = static_cast<int32_t>(coarse.size());
  if (coarse.size() > steps_.size()) steps_.resize(coarse.size());
  std::ranges::copy(coarse, steps_.begin());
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
