// The steady interval of a stream, from the times at which each core ends each sample.
//
// While a pipeline fills, its last stage can deliver results evenly and still faster than it will later. So the pace
// counts as settled only once all cores that exchange messages keep the same one.
#pragma once

#include <vector>

#include "sim/timing/path_log.h"

namespace pimcc::timing {

class Pace {
 public:
  /// The length of the stream that is measured. It is fixed, because a core that depends on no other runs through all
  /// its samples at once, and its traffic can tip the others into another rhythm.
  static constexpr int64_t kMostSamples = 256;

  /// Keeps nothing unless `is_stream`.
  Pace(const Program& program, bool is_stream);

  void record(int32_t core, int64_t sample, Time end) {
    if (sample >= kept_samples_) return;
    std::vector<Time>& ends = ends_[core];
    if (sample >= std::ssize(ends)) ends.resize(sample + 1);
    ends[sample] = std::max(ends[sample], end);
  }

  // Of the first `samples`, which every core has ended.
  bool is_settled(int64_t samples) const;
  Time interval(int64_t samples) const;
  /// False if some cores depend on none of the slowest, and run away from them.
  bool is_common(int64_t samples) const;

 private:
  Time interval_of(const std::vector<int32_t>& party, int64_t samples) const;

  int64_t kept_samples_;
  std::vector<std::vector<Time>> ends_;        // by core and sample
  std::vector<std::vector<int32_t>> parties_;  // the cores that messages tie together
};

}  // namespace pimcc::timing
