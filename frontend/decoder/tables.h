// The constants of a language model's step that follow the position, as tables with a row for each position.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/builder.h"

namespace pimcc {

/// A place where a constant meets a run-time value.
struct Site {
  std::string tensor;
  int64_t use = 0;  // how many such places the tensor has had before
  auto operator<=>(const Site&) const = default;
};

/// Those of one step.
using SiteValues = std::map<Site, Value>;

/// Whether that operator would compute the same if the constant came at run time. Shapes and bounds would not.
bool may_come_at_run_time(std::string_view op_type, const Value& constant);

class PositionTables {
 public:
  PositionTables() = default;
  /// `last` is of one token at the last position. `buffer` is the length of a cache that is written in place, or 0.
  PositionTables(const SiteValues& last, int64_t context, int64_t buffer);

  /// Takes in another step of one token. True if that changes which sites have tables.
  bool learn(const SiteValues& step);
  /// Of a step from which there is nothing to learn: the values that the tables need.
  SiteValues rows_of(SiteValues step) const;
  /// From rows_of() at each position. Until then the tables have no values.
  void fill(const std::vector<SiteValues>& rows);

  /// What takes the place of a site's constant, in a step whose tokens are at these run-time positions.
  Value read(const Site& site, const Value& constant, const Value& positions) const;

  /// A tensor that has other values in this step of several tokens than when they come one by one.
  std::optional<std::string> find_difference(const SiteValues& step, int64_t position, int64_t tokens) const;
  /// Takes the first rows from a step that began at position 0. Changes nothing and returns false unless that removes
  /// every difference.
  bool adopt(const SiteValues& step, int64_t tokens);

 private:
  struct Entry {
    Value last;
    uint64_t digest = 0;      // of `last`
    Value rows;               // [context, elements], if the constant follows the position
    bool spans_keys = false;  // a mask or a bias, which attention deals with
  };

  bool is_mask(const Value& constant) const;

  std::map<Site, Entry> entries_;
  int64_t context_ = 0;
  int64_t buffer_ = 0;
};

}  // namespace pimcc
