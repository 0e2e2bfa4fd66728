// ADCs that crossbars share. A core's crossbars are numbered in the order of its array groups, and each run of
// adc.shared_by of them has one bank of ADCs.
#pragma once

#include <algorithm>

#include "ir/target/chip.h"

namespace pimcc {

/// The banks that convert for one array group.
class BankSpan {
 public:
  BankSpan(const Chip& chip, int64_t first_crossbar, int64_t crossbars)
      : size_(chip.adc.shared_by), begin_(first_crossbar), end_(first_crossbar + crossbars) {}

  int64_t first() const { return begin_ / size_; }
  int64_t last() const { return (end_ - 1) / size_; }
  /// The group's crossbars that take turns at the bank.
  int64_t sharers(int64_t bank) const { return std::min(end_, (bank + 1) * size_) - std::max(begin_, bank * size_); }
  int64_t most_sharers() const { return std::max(sharers(first()), sharers(std::min(first() + 1, last()))); }

 private:
  int64_t size_, begin_, end_;
};

}  // namespace pimcc
