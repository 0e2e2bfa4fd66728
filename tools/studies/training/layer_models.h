// Each layer's tiles, widths and errors, as pimcc.torch imitates them.
#pragma once

#include "ir/plan/options.h"
#include "sim/device/accuracy.h"

namespace pimcc::api {

/// Compiles the model, and calibrates it on the samples. A row for each layer with weights in the plan.
Json describe_layers(const Graph& graph, const Chip& chip, const CompileOptions& options, const DataSet& samples);

}  // namespace pimcc::api
