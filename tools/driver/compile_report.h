// The parts of a compilation's report, each made where its facts are at hand. docs/mapping.md lists the keys.
#pragma once

#include "tools/driver/compilation.h"

namespace pimcc {

// Each of these needs the IR at its level, and adds to the compilation's report.
void report_candidates(Compilation& compilation);
void report_schedule(Compilation& compilation);
/// Before coalescing.
void report_memory_demand(Compilation& compilation);
/// With the final plan, if there is one.
void report_program(Compilation& compilation, const Program& program);

}  // namespace pimcc
