#include "tools/studies/training/layer_models.h"

#include <cmath>
#include <numeric>

#include "ir/base/levels.h"
#include "ir/plan/layers.h"
#include "sim/device/statistics.h"
#include "tools/driver/compile.h"

namespace pimcc::api {
namespace {

/// For each of a filter's weights: the column that holds it, whose weights share a scale.
struct Columns {
  std::vector<int64_t> numbers;
  std::vector<double> cells;  // for each of its weights. Empty ones add error too
};

Columns columns_of_weights(const WeightLayer& layer, const Lowering& lowering) {
  const int64_t inputs = layer.shape.weights() / layer.shape.filters;
  Columns columns{std::vector<int64_t>(inputs, lowering.on_vector ? 0 : -1), std::vector<double>(inputs, 1)};
  if (lowering.on_vector) return columns;
  const int64_t groups = filter_block(layer.shape, lowering.block_filters, 0).channels / layer.shape.group_channels();
  ConvShape one_filter = layer.shape;
  one_filter.channels = layer.shape.group_channels();
  one_filter.filters = one_filter.window.groups = 1;
  const Block block = filter_block(one_filter, 1, 0);
  std::vector<float> places(inputs);  // from 1, since an empty cell holds 0
  std::iota(places.begin(), places.end(), 1.0F);
  int64_t first_column = 0;
  for (const Tile& tile : cut_tiles(one_filter, lowering.form, block.channels, lowering.tile_rows)) {
    std::vector<float> matrix(tile.rows * tile.pixels());
    fill_matrix(one_filter, tile, block, places.data(), matrix.data());
    for (int64_t pixel = 0; pixel < tile.pixels(); ++pixel) {
      std::vector<int64_t> held;
      for (int64_t row = 0; row < tile.rows; ++row) {
        const auto place = static_cast<int64_t>(matrix[row * tile.pixels() + pixel]);
        if (place > 0) held.push_back(place - 1);
      }
      for (const int64_t input : held) {
        if (columns.numbers[input] >= 0) continue;
        columns.numbers[input] = first_column + pixel;
        columns.cells[input] = real(std::min(tile.rows * groups, lowering.tile_rows)) / real(std::ssize(held));
      }
    }
    first_column += tile.pixels();
  }
  return columns;
}

/// The compiler reorders a layer's inputs, and folds factors into its filters. These figures let a framework find both.
void add_fingerprints(Json& row, const Tensor& weights, int64_t filters) {
  const int64_t inputs = weights.size() / filters;
  std::vector<double> norms(filters);
  for (int64_t index = 0; index < weights.size(); ++index) norms[index % filters] += std::pow(weights.at(index), 2);
  for (double& norm : norms) norm = std::sqrt(norm);
  std::vector<double> shares(inputs);
  for (int64_t index = 0; index < weights.size(); ++index) {
    const double norm = norms[index % filters];
    if (norm > 0) shares[index / filters] += std::abs(weights.at(index)) / norm;
  }
  row.set("filter_norms", norms).set("input_shares", shares);
}

void add_statistics(Json& row, const device::LayerStatistics& layer) {
  row.set("input_step", layer.input_step)
      .set("input_zero", layer.input_zero)
      .set("cell_errors", layer.cell_errors)
      .set("cell_deviations", layer.cell_deviations)
      .set("cell_offset", layer.cell_offset)
      .set("cell_gain", layer.cell_gain)
      .set("wire_variance", layer.wire_variance)
      .set("die_spread", layer.die_spread)
      .set("product_gain", layer.product_gain)
      .set("error_gain", layer.error_gain)
      .set("product_variance", layer.product_variance)
      .set("sum_variance", layer.sum_variance);
}

}  // namespace

Json describe_layers(const Graph& graph, const Chip& chip, const CompileOptions& options, const DataSet& samples) {
  const CompiledProgram compiled = pimcc::compile(graph, chip, options);
  const Program& program = compiled.program;
  const Chip& whole = *program.chip;
  const std::map<std::string, device::LayerStatistics> statistics = device::measure_layers(program, whole, samples);

  const Graph ready = std::get<Graph>(compile_to_level(graph, Level::Graph, chip, {.layers = options.layers}));
  const WeightLayers layers = find_weight_layers(ready, whole);
  Json rows = Json::array();
  for (const LayerPlan& plan : compiled.plan->layers) {
    const auto layer = std::ranges::find(layers.list, plan.name, &WeightLayer::name);
    const auto measured = statistics.find(plan.name);
    if (layer == layers.list.end() || measured == statistics.end()) continue;
    const bool on_vector = plan.lowering.on_vector;
    const bool is_analog = !on_vector && !whole.parts_of_kind(layer->setup.core_kind).crossbar.digital;
    const bool by_offset = on_vector || whole.has_offset(layer->setup.core_kind);
    const int64_t bits = std::min(layer->bits.weight, kFloatBits);
    const Columns columns = columns_of_weights(*layer, plan.lowering);
    Json row = Json::object()
                   .set("layer", plan.name)
                   .set("is_analog", is_analog)
                   .set("largest_level", bits > 1 ? cell_levels(bits, by_offset).highest : 0)
                   .set("replicas", plan.lowering.replicas())
                   .set("columns", columns.numbers)
                   .set("cells_per_weight", columns.cells);
    add_fingerprints(row, *ready[ready[layer->nodes.front()].operands[1]].data, layer->shape.filters);
    add_statistics(row, measured->second);
    rows.push(std::move(row));
  }
  return rows;
}

}  // namespace pimcc::api
