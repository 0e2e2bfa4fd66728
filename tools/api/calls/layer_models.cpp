#include "tools/api/calls/layer_models.h"

#include "ir/graph/missing.h"
#include "tools/api/option_table.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/check/simulation_data.h"
#include "tools/studies/training/layer_models.h"

namespace pimcc::api {

LayerModelsResult layer_models(const LayerModelsRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  const Chip chip = request.chip.resolve(reporter);
  const Graph graph = read_graph(request.model, {}, reporter);
  require_weights(graph);
  const DataSet samples = read_calibration_samples(request.samples, names_of(graph.inputs));
  check_images(graph, samples, reporter);
  LayerModelsResult result;
  result.layers = describe_layers(graph, chip, reporting_options(request.compiler, reporter), samples);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
