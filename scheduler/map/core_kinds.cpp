#include "scheduler/map/core_kinds.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "scheduler/map/candidates.h"

namespace pimcc {
namespace {

/// What a layer takes of one kind. The times are those of a plain im2col.
struct KindNeed {
  bool can_run = false;
  int64_t crossbars = 0;  // at least
  double compute_ns = 0;  // if all the kind's crossbars work on it
  double write_ns = 0;
};

KindNeed need_of(WeightLayer layer, int64_t weight_bits, const Chip& chip) {
  layer.bits = Widths::of(chip);
  layer.bits.weight = weight_bits;
  // Formats come later. In a small memory, wide results cut a layer into narrower blocks, which take more crossbars.
  if (chip.rules.number_formats) layer.bits.output = kFullFloatBits;
  const int64_t per_row = chip.weights_per_row(weight_bits, chip.device.differential);
  if (chip.crossbar.count == 0 || per_row == 0) return {};
  const ConvShape& shape = layer.shape;
  const int64_t rows = std::max<int64_t>(shape.weights() / std::max<int64_t>(shape.filters, 1), 1);
  const int64_t tiles_down = ceil_div(rows, chip.crossbar.rows);
  const int64_t crossbars = tiles_down * std::max<int64_t>(ceil_div(shape.filters, per_row), 1);
  const Chip::ArrayUse use = chip.array_use(ceil_div(rows, tiles_down), std::min(shape.filters, per_row), 1,
                                            weight_bits, chip.device.differential);
  const int64_t input_bits = chip.precision.activation;
  const double product_ns =
      chip.has_product_loops() ? chip.array_interval_ns(input_bits, 1, use) : chip.array_ns(input_bits, 1, use);
  const double steps = real(layer.uses) * real(shape.batch) * real(shape.out[0] * shape.out[1]);
  const double turns = real(crossbars) / real(chip.crossbar_total());
  return {true, fewest_crossbars(layer, chip), std::max(steps * turns, 1.0) * product_ns,
          std::max(turns, 1.0) * real(use.rows) * chip.crossbar.write_ns};
}

class KindChooser {
 public:
  KindChooser(const Graph& graph, const LayerRules& rules, const Chip& chip)
      : layers_(find_weight_layers(graph, chip).list),
        chip_(chip),
        kinds_(chip.by_kind()),
        taken_(chip.kind_count()),
        wanted_(chip.kind_count()),
        busy_ns_(chip.kind_count()) {
    for (const WeightLayer& layer : layers_) {
      const LayerSettings& settings = settings_.emplace_back(settings_for(rules, layer.name));
      const int64_t own_bits =
          settings.weight != 0 ? settings.weight : graph[graph[layer.nodes[0]].operands[1]].data->quantised.bits;
      std::vector<KindNeed>& needs = needs_.emplace_back();
      for (const Chip& kind : kinds_) {
        needs.push_back(need_of(layer, own_bits != 0 ? own_bits : kind.precision.weight, kind));
        wanted_[needs.size() - 1] += needs.back().crossbars;
      }
    }
  }

  void choose(Graph& graph) {
    std::vector<size_t> order(layers_.size());
    std::iota(order.begin(), order.end(), 0);
    // Those whose kind is given go first, and then those that use each weight most often.
    std::ranges::stable_sort(order, std::greater<>(), [&](size_t index) {
      const ConvShape& shape = layers_[index].shape;
      return std::pair(given_kind(index).has_value(), layers_[index].uses * shape.out[0] * shape.out[1]);
    });
    for (const size_t index : order) {
      const std::optional<int32_t> given = given_kind(index);
      const int32_t kind = given ? *given : best_kind(index);
      taken_[kind] += needs_[index][kind].crossbars;
      busy_ns_[kind] += needs_[index][kind].compute_ns;
      for (const ValueId node : layers_[index].nodes) graph.nodes[node].setup.core_kind = kind;
    }
  }

 private:
  std::optional<int32_t> given_kind(size_t index) const {
    const WeightLayer& layer = layers_[index];
    const std::string& name = settings_[index].core;
    const bool is_from_ir_text = layer.bits.weight != 0 || layer.setup.core_kind != 0;
    if (name.empty()) return is_from_ir_text ? std::optional(layer.setup.core_kind) : std::nullopt;
    std::vector<std::string> names;
    names.reserve(kinds_.size());
    for (const Chip& own : kinds_) names.emplace_back(own.kind_name(0));
    const auto kind = static_cast<int32_t>(std::ranges::find(names, name) - names.begin());
    if (kind == chip_.kind_count())
      fail("layer '{}': chip '{}' has no 'core' of the kind '{}'; choose among {}", layer.name, chip_.name, name,
           join(names, ", "));
    if (kinds_[kind].crossbar.count == 0)
      fail(
          "layer '{}': '{}' cores have no arrays; choose another 'core', or give it 'unit=digital' to use the vector "
          "units",
          layer.name, name);
    return kind;
  }

  int32_t best_kind(size_t index) const {
    std::optional<std::pair<double, double>> least;  // how far the kind overflows, and then the time
    int32_t best = 0;
    for (int32_t kind = 0; kind < chip_.kind_count(); ++kind) {
      const KindNeed& need = needs_[index][kind];
      if (!need.can_run) continue;
      const Chip& own = kinds_[kind];
      const double fill = real(taken_[kind] + need.crossbars) / real(own.crossbar_total());
      const bool rewrites = own.crossbar.rewritable && wanted_[kind] > own.crossbar_total() && !own.resident.weights;
      // Layers that stay in place run side by side, and so share the kind's crossbars.
      const double beside_ns = rewrites ? need.write_ns : busy_ns_[kind];
      const std::pair cost(own.crossbar.rewritable ? 1 : std::max(fill, 1.0), need.compute_ns + beside_ns);
      if (least && cost >= *least) continue;
      least = cost;
      best = kind;
    }
    if (!least && chip_.kind_count() > 1) {
      fail(
          "layer '{}': no kind of core can run it, since no crossbar's row holds one of its weights; give it a "
          "narrower "
          "'weight', or 'unit=digital', with {}",
          layers_[index].name, option_ref("layer"));
    }
    return best;
  }

  std::vector<WeightLayer> layers_;
  const Chip& chip_;
  std::vector<Chip> kinds_;
  std::vector<LayerSettings> settings_;       // by layer
  std::vector<std::vector<KindNeed>> needs_;  // by layer and kind
  std::vector<int64_t> taken_;                // crossbars, by kind
  std::vector<int64_t> wanted_;               // the same, if it had all layers
  std::vector<double> busy_ns_;               // by kind
};

}  // namespace

void choose_core_kinds(Graph& graph, const LayerRules& rules, const Chip& chip) {
  const bool names_kinds =
      std::ranges::any_of(rules, [](const LayerRule& rule) { return !rule.settings.core.empty(); });
  if (chip.kind_count() > 1 || names_kinds) KindChooser(graph, rules, chip).choose(graph);
}

std::vector<KindShare> share_by_kind(const WeightLayers& layers, const Chip& chip) {
  std::vector<KindShare> shares;
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
    KindShare share{chip.of_kind(kind), {{}, std::vector(layers.index_of.size(), kNoWeights)}, {}, {}};
    for (size_t index = 0; index < layers.list.size(); ++index) {
      const WeightLayer& layer = layers.list[index];
      if (layer.setup.core_kind != kind) continue;
      for (const ValueId node : layer.nodes) share.layers.index_of[node] = static_cast<int32_t>(share.members.size());
      share.layers.list.push_back(layer);
      share.members.push_back(index);
    }
    for (int32_t core = 0; core < chip.cores; ++core) {
      if (chip.kind_of(core) == kind) share.cores.push_back(core);
    }
    if (!share.members.empty() || (kind == 0 && layers.list.empty())) shares.push_back(std::move(share));
  }
  return shares;
}

}  // namespace pimcc
