// The library: one call for each command in pimcc::api, and the steps that those are made of in pimcc.
// docs/library.md lists what stays stable. Wrong input throws pimcc::UserError.
#pragma once

#include "ir/base/compare.h"
#include "ir/base/error.h"
#include "ir/base/npy.h"
#include "ir/base/version.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/plan_file.h"
#include "sim/timing/timing.h"
#include "sim/values/engine.h"
#include "tools/api/calls/accuracy.h"
#include "tools/api/calls/advise.h"
#include "tools/api/calls/chip.h"
#include "tools/api/calls/compile.h"
#include "tools/api/calls/disasm.h"
#include "tools/api/calls/generate.h"
#include "tools/api/calls/inspect.h"
#include "tools/api/calls/layer_models.h"
#include "tools/api/calls/opt.h"
#include "tools/api/calls/protect.h"
#include "tools/api/calls/report.h"
#include "tools/api/calls/run.h"
#include "tools/api/calls/sim.h"
#include "tools/api/calls/sweep.h"
#include "tools/api/calls/vectors.h"
#include "tools/api/option_table.h"
#include "tools/driver/compile.h"
#include "tools/driver/model.h"

namespace pimcc {

/// An ONNX file, or the graph level's text.
inline Graph load_model(const std::filesystem::path& file, const ImportOptions& options = {}) {
  std::vector<std::string> notes;
  return load_graph(file, options, notes);
}

}  // namespace pimcc
