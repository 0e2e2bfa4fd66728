// A timing run as Chrome trace events, which Perfetto opens: a track for each core and unit, messages as flows.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc {

struct TraceLimits {
  std::vector<int64_t> cores;  // empty: all
  double from_ns = 0;
  double to_ns = std::numeric_limits<double>::infinity();
  size_t most_slices = 1'000'000;
};

class PerfettoTrace {
 public:
  PerfettoTrace(const Program& program, TraceLimits limits);

  /// For TimingOptions::observer.
  void record(const TimedInstruction& timed);
  /// Where the trace stops for having reached most_slices, if it did.
  std::optional<double> cut_at_ns() const { return cut_at_ns_; }
  /// Gives the JSON text to `write`, in pieces.
  void write(const std::function<void(std::string_view)>& write) const;

 private:
  struct Slice {
    TimedInstruction timed;
    int64_t message;  // the same number at both ends of a message
  };

  const Program& program_;
  TraceLimits limits_;
  std::vector<bool> shown_;
  std::vector<int64_t> last_message_to_;
  int64_t messages_ = 0;
  std::vector<Slice> slices_;
  std::optional<double> cut_at_ns_;
};

}  // namespace pimcc
