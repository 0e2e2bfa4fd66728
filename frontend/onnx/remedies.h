// What to tell a user whose model cannot be imported as it is. An option is suggested only if it would work.
#pragma once

#include "frontend/onnx/graph_importer.h"

namespace pimcc {

/// Lists the nodes that cannot be imported, with the remedies. Empty if there is none.
std::string describe_problems(const OnnxModel& model, const ImportAttempt& attempt);

/// For a model whose inputs have open axes: shapes with which it imports, found by trying.
std::string remedy_for_open_shapes(const OnnxModel& model, const ImportOptions& options,
                                   const std::vector<OnnxPort>& outputs);

}  // namespace pimcc
