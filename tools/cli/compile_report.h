// A compilation's report, for people.
#pragma once

#include "tools/api/calls/compile.h"
#include "tools/cli/console.h"

namespace pimcc::cli {

/// The headline figures, and what --explain asked for.
void print_compile_summary(const Console& console, const api::CompileResult& compiled);
/// Where each layer went, the schedule, local memory and the lower bound.
void print_compile_details(const Console& console, const Json& report);

}  // namespace pimcc::cli
