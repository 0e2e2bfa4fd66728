// A sweep's rows as a table: the Pareto front, and CSV.
#pragma once

#include <string>
#include <vector>

#include "ir/base/json.h"
#include "sim/timing/timing.h"

namespace pimcc {

/// The columns that split one figure, such as energy_adc_pj.
struct PartColumns {
  std::string_view prefix;
  std::span<const std::string_view> parts;
  std::string_view unit;

  std::string name(size_t part) const;
  void fill(Json& row, std::span<const double> values, double factor = 1) const;
};

inline constexpr PartColumns kEnergyColumns{"energy", kComponentNames, "pj"};
inline constexpr PartColumns kAreaColumns{"area", kChipPartNames, "mm2"};
inline constexpr PartColumns kCriticalColumns{"critical", kCauseNames, "ns"};

/// Sets "pareto" in each row: no other of its model and timing rules is as good in latency, energy, area and
/// accuracy, and better in one.
void mark_pareto_front(std::vector<Json>& rows);

/// The measured columns that hold numbers.
std::vector<std::string> numeric_columns();

/// From the content of results.json.
std::string results_to_csv(const Json& results);

}  // namespace pimcc
