// One self-contained HTML page on a program or a sweep.
#pragma once

#include <string>

#include "ir/base/json.h"
#include "ir/program/program.h"

namespace pimcc {

/// Times the program. `compile_report` is the compiler's, or an empty object.
std::string program_page(const std::string& title, const Program& program, const Chip& chip,
                         const Json& compile_report);

/// From the content of a sweep's results.json.
std::string sweep_page(const std::string& title, const Json& results);

}  // namespace pimcc
