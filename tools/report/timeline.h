// When each unit of each core worked on each layer.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc {

/// Spans with short gaps between them are joined, and the gap grows until the whole fits a page.
class Timeline {
 public:
  explicit Timeline(const Program& program) : program_(program) {}

  void record(const TimedInstruction& timed);
  /// Each lane is [core, unit, layer, [gap, length, gap, length, ...]], in whole nanoseconds.
  Json to_json() const;

 private:
  struct Span {
    double start;
    double end;
  };

  /// Returns whether the list grew.
  bool append(std::vector<Span>& spans, Span span) const;
  void coarsen();

  const Program& program_;
  std::map<std::array<int32_t, 3>, std::vector<Span>> lanes_;
  size_t count_ = 0;
  double gap_ns_ = 1;
};

/// [core, start, end] of each stretch that is long enough to see.
Json critical_path_to_json(const TimingResult& timing);

}  // namespace pimcc
