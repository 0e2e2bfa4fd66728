// A sweep's rows as a table: the Pareto front, and CSV.
#pragma once

#include <string>
#include <vector>

#include "ir/base/json.h"

namespace pimcc {

/// Sets "pareto" in each row: no other of its model and timing rules is as good in latency, energy, area and
/// accuracy, and better in one.
void mark_pareto_front(std::vector<Json>& rows);

/// The measured columns that hold numbers.
std::vector<std::string> numeric_columns();

/// From the content of results.json.
std::string results_to_csv(const Json& results);

}  // namespace pimcc
