// The global memory as a stream of samples sees it: the host buffers the inputs and outputs, and all else is shared.
#pragma once

#include <algorithm>
#include <deque>

#include "sim/values/memory.h"

namespace pimcc::values {

/// The addresses of the inputs and outputs, each from its first element to its last.
class HostRanges {
 public:
  explicit HostRanges(const Program& program);

  /// Calls `visit(address, count, is_hosts)` for each part of the range, in order.
  template <typename Visit>
  void split(int64_t address, int64_t count, Visit visit) const {
    const int64_t end = address + count;
    for (int64_t edge = std::ranges::upper_bound(edges_, address) - edges_.begin(); address < end; ++edge) {
      const int64_t stop = edge == std::ssize(edges_) ? end : std::min(edges_[edge], end);
      visit(address, stop - address, edge % 2 == 1);
      address = stop;
    }
  }

 private:
  std::vector<int64_t> edges_;  // the begin and the end of each range, ascending
};

/// A round is one pass of the cores through their code, for one sample. Threads may use it as a GlobalMemory.
class StreamMemory {
 public:
  /// Places the inputs of each round.
  StreamMemory(const Program& program, std::span<const float> constants, std::span<const std::vector<Tensor>> samples);

  int64_t rounds() const { return std::ssize(buffers_); }
  /// Holds the round's inputs and outputs. The first round's holds all that the rounds share, too.
  GlobalMemory& buffers(int64_t round) { return buffers_[round]; }

  void read(int64_t round, int64_t address, int64_t count, float* target);
  void write(int64_t round, int64_t address, int64_t count, const float* source);
  /// As the last round sees it, with NaN where nothing was written.
  std::vector<float> dump(int64_t address, int64_t count);

 private:
  HostRanges host_;
  std::deque<GlobalMemory> buffers_;
};

}  // namespace pimcc::values
