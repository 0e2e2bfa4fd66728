// Remembers which step each moment waited for, so that the critical path can be read backwards from the end.
#pragma once

#include <vector>

#include "ir/target/mesh.h"
#include "sim/timing/timing.h"

namespace pimcc::timing {

/// Picoseconds in sixteenths, which a double adds exactly.
using Time = double;
constexpr double kPerNs = 1000;

/// A time, and the step that led to it. A time after that step's end was spent issuing.
struct Moment {
  Time time = 0;
  int32_t step = -1;

  Moment operator+(Time delay) const { return {time + delay, step}; }
};

inline Moment later(Moment a, Moment b) { return b.time > a.time ? b : a; }

class PathLog {
 public:
  explicit PathLog(bool enabled) : enabled_(enabled), steps_(kFirstCapacity) {}

  Moment add(Moment start, Time duration, Cause cause, int32_t core, int32_t layer, LinkId link = kNoLink) {
    if (!enabled_) return start + duration;
    steps_[size_] = {start.time + duration, duration, start.step, core, layer, link, cause};
    return {start.time + duration, size_++};
  }

  /// Must be asked after each event, which adds only a few steps.
  bool is_crowded() const { return size_ + kStepsOfAnEvent > std::ssize(steps_); }
  /// For an event that adds more.
  void make_room() { steps_.resize(steps_.size() + kStepsOfAnEvent); }
  /// Drops the steps that lead to none of `live`, folds each run, and renumbers `live`. A run is a chain of steps in
  /// one core and layer that no other path leaves. Only its sums and its end matter, so one step a cause stands for it.
  /// If too many steps are left, it coarsens them.
  void keep_only(const std::vector<Moment*>& live);
  /// Fills in the result's critical path and its sums by cause, layer and link. The result has every link, by its id.
  void explain(Moment end, TimingResult& result) const;

 private:
  struct Step {
    Time end;
    Time duration;
    int32_t previous;
    int32_t core;
    int32_t layer;
    LinkId link : 23;  // that it waited for. A step has to stay small
    Cause cause : 8;
    bool continues_run : 1 = false;  // within keep_only()
  };

  std::vector<uint8_t> count_followers(const std::vector<Moment*>& live) const;
  /// Adds the step to the run that ends at `last`, if the run has one of its cause and link.
  bool fold(const Step& step, int32_t last);

  /// Cuts the time into slices. Within each, a chain that no other path leaves becomes one step for each layer, cause
  /// and link. The sums stay exact, and only the order within the slice is lost.
  void coarsen(const std::vector<Moment*>& live, int64_t slices);
  /// Appends the sums of the steps after `first` up to `last` to `coarse`, behind its step `previous`. Returns the
  /// last.
  int32_t append_sums(int32_t first, int32_t last, int32_t previous, std::vector<Step>& coarse) const;

  static constexpr int32_t kMostFineSteps = 1 << 15;
  static constexpr size_t kFirstCapacity = 1 << 14;
  static constexpr int32_t kStepsOfAnEvent = 16;

  bool enabled_;
  int32_t size_ = 0;
  int32_t coarsen_above_ = kMostFineSteps;
  std::vector<Step> steps_;
};

/// Instructions without a layer count under the last entry.
inline LayerTiming& layer_entry(TimingResult& result, int32_t layer) {
  return layer == kNoLayer ? result.layers.back() : result.layers[layer];
}

}  // namespace pimcc::timing
