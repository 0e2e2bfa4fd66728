// One point of a sweep: what identifies it, and its measurement.
#pragma once

#include "tools/studies/sweep/sweep.h"

namespace pimcc {

/// The content of plan.json. Points are ordered by model, then by setting.
Json roster_of(const Sweep& sweep);

/// Seeded inputs, and the graph's own outputs for them.
struct Reference {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};
Reference make_reference(const Graph& graph, const StatePorts& states);

/// What is known without mapping: the area, and lower bounds on the times. Nothing if the point would be refused.
std::optional<Json> foresee_point(const SweepModel& model, const SweepSetting& setting);

/// A row without its keys. A refusal or a bug is a row too, with a status and a reason.
Json measure_point(const Sweep& sweep, const SweepModel& model, const SweepSetting& setting,
                   const Reference& reference);

}  // namespace pimcc
