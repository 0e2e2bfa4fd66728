// The throughput objective. A core starts the next sample only when it has finished this one, so it must not serve both
// early and late layers: consecutive layers get consecutive cores, each of which is one stage of a pipeline.
#pragma once

#include <optional>

#include "scheduler/map/draft.h"

namespace pimcc {

/// For each layer with weights, the time of the nodes without weights that follow it, and so run on its cores.
std::vector<double> following_vector_ns(const Graph& graph, const WeightLayers& layers, const Chip& chip,
                                        double weight);

/// With the shortest stage that fits, if any does. One layer may lag its input by `delay_share` of a stage.
std::optional<Draft> map_in_stages(const WeightLayers& layers, const std::vector<Family>& families,
                                   const std::vector<double>& vector_ns, const Chip& chip,
                                   const guess::StageGuesses& guesses);

}  // namespace pimcc
