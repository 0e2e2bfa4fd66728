// Where a run of a language model stands: for each sequence, the number of tokens before the run's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace pimcc {

class Positions {
 public:
  /// The same for every sequence.
  Positions(int64_t all = 0) : all_(all) {}  // NOLINT(google-explicit-constructor)
  explicit Positions(std::vector<int64_t> by_sequence) : by_sequence_(std::move(by_sequence)) {}

  int64_t of(int64_t sequence) const { return sequence < std::ssize(by_sequence_) ? by_sequence_[sequence] : all_; }
  int64_t sum() const { return std::accumulate(by_sequence_.begin(), by_sequence_.end(), all_); }
  bool has_negative() const {
    return all_ < 0 || std::ranges::any_of(by_sequence_, [](int64_t position) { return position < 0; });
  }

 private:
  int64_t all_ = 0;  // of the sequences that are not listed
  std::vector<int64_t> by_sequence_;
};

}  // namespace pimcc
