// A language model's second program, which takes several tokens of a prompt in a run.
#pragma once

#include "tools/driver/compile.h"

namespace pimcc {

/// Gives `compiled`, the program of the `step`, its prefill. The two have the same weights in the same crossbars, so if
/// spare ones make the prefill quicker, the step is compiled again with those. A prefill that cannot be made is a
/// UserError.
void add_prefill(CompiledProgram& compiled, const Graph& step, Graph prefill, const CompileOptions& options);

}  // namespace pimcc
