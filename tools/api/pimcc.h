// The library: one call for each command in pimcc::api, and the steps that those are made of in pimcc.
// docs/library.md lists what stays stable. Wrong input throws pimcc::UserError.
#pragma once

#include "ir/chip/chip_file.h"
#include "ir/plan/plan_file.h"
#include "ir/support/compare.h"
#include "ir/support/error.h"
#include "ir/support/npy.h"
#include "ir/support/version.h"
#include "sim/timing.h"
#include "sim/values.h"
#include "tools/api/calls/accuracy.h"
#include "tools/api/calls/chip.h"
#include "tools/api/calls/compile.h"
#include "tools/api/calls/disasm.h"
#include "tools/api/calls/generate.h"
#include "tools/api/calls/inspect.h"
#include "tools/api/calls/opt.h"
#include "tools/api/calls/protect.h"
#include "tools/api/calls/report.h"
#include "tools/api/calls/run.h"
#include "tools/api/calls/sim.h"
#include "tools/api/calls/sweep.h"
#include "tools/api/compile.h"
#include "tools/api/model.h"
#include "tools/api/option_table.h"

namespace pimcc {

/// An ONNX file, or the graph level's text.
inline Graph load_model(const std::filesystem::path& file, const ImportOptions& options = {}) {
  std::vector<std::string> notes;
  return load_graph(file, options, notes);
}

}  // namespace pimcc
