// What a report shows, as JSON. The page's scripts and pimcc/plots.py both draw from it.
#pragma once

#include <vector>

#include "ir/base/json.h"
#include "ir/program/program.h"

namespace pimcc {

/// Times the program. The compiler's report and the measurements may be empty objects.
Json program_contents(const Program& program, const Chip& chip, const Json& compile_report, const Json& measurements);

/// From the contents of programs, each with a `name`. The first is the baseline.
Json comparison_contents(std::vector<Json> programs);

/// From a sweep's results.json.
Json sweep_contents(const Json& results);

}  // namespace pimcc
