// The bar charts of a report. Each is described here once, and drawn by the page and by pimcc/plots.py.
#pragma once

#include <vector>

#include "ir/base/json.h"

namespace pimcc {

/// From a program's other contents.
Json program_bars(const Json& contents);
Json comparison_bars(const std::vector<Json>& programs);
/// These have no values yet, since those follow the filters: each series names its `column` of the rows.
Json sweep_bars();

}  // namespace pimcc
