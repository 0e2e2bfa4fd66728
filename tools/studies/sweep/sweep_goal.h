// What a search of a sweep's grid looks for: the best value of one column, within limits on others.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/base/json.h"

namespace pimcc {

constexpr const char* kAreaKey = "area_mm2";

/// A column, and which way is better.
struct Criterion {
  std::string key;
  bool higher_is_better = false;

  /// The row's value, with a sign that makes less better. Nothing if the row has no such number.
  std::optional<double> cost(const Json& row) const;
};

struct Requirement : Criterion {
  double limit = 0;

  /// A row without the number does not violate it.
  bool is_violated_by(const Json& row) const;
  std::string text() const;
};

/// Reads "KEY<=X" or "KEY>=X".
Requirement parse_requirement(const std::string& text);

struct SweepGoal {
  Criterion objective;  // without a key there is no search, and every point is measured
  std::vector<Requirement> requirements;
  std::optional<int64_t> budget;  // the most points to measure

  bool given() const { return !objective.key.empty(); }
  /// Refuses a key that is no numeric column, and limits without an objective.
  void check() const;
  /// Refuses a measured row that lacks one of the keys, since the sweep does not measure that.
  void check_measured(const Json& row) const;

  /// Its status is ok, and it meets every requirement.
  bool admits(const Json& row) const;
  /// Of the rows that it admits; the first of equals. Null if there is none.
  const Json* best_of(const std::vector<Json>& rows) const;
  Json to_json() const;
};

}  // namespace pimcc
