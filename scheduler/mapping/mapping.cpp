// Spends the chip's crossbars where they save the most time. Layers run as a pipeline, so the latency is taken to be
// the longest span, plus every layer's delay, plus the work spread over all cores. For each bound on the span, a price
// per crossbar is raised until the layers' cheapest candidates fit.
#include "scheduler/mapping/mapping.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/support/arithmetic.h"
#include "ir/support/limits.h"
#include "ir/support/parallel.h"
#include "ir/support/text.h"
#include "scheduler/cost_model.h"

namespace pimcc {
namespace {

std::vector<int64_t> shape_key(const ConvShape& shape) {
  const Window& window = shape.window;
  std::vector<int64_t> key{shape.batch, shape.channels, shape.filters, window.groups};
  for (const Extent& pair :
       {shape.in, shape.out, window.kernel, window.strides, window.dilations, window.pads_before}) {
    key.insert(key.end(), pair.begin(), pair.end());
  }
  return key;
}

Mapping find_layers(const Graph& graph) {
  Mapping mapping;
  mapping.layer_of.assign(graph.nodes.size(), -1);
  std::map<std::pair<ValueId, std::vector<int64_t>>, int32_t> known;
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (graph[value].prim != Prim::Conv && graph[value].prim != Prim::Dense) continue;
    const ConvShape shape = conv_shape(graph, value);
    const auto [entry, is_new] = known.try_emplace({graph[value].operands[1], shape_key(shape)}, mapping.layers.size());
    if (is_new) mapping.layers.push_back({.shape = shape});
    mapping.layers[entry->second].nodes.push_back(value);
    mapping.layer_of[value] = entry->second;
  }
  return mapping;
}

/// Charges each node without weights to the layer before it, on whose cores it will run.
void add_vector_work(Mapping& mapping, const Graph& graph, const Chip& chip, double weight) {
  const Costs costs(chip);
  const int64_t width = bytes_for_bits(chip.precision.activation);
  std::vector<int32_t> owner = mapping.layer_of;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (mapping.layer_of[value] >= 0) continue;
    for (const ValueId operand : node.operands) owner[value] = std::max(owner[value], owner[operand]);
    if (owner[value] < 0 || node.fused_into != kNoValue || is_movement(node.prim) || is_quantization(node.prim))
      continue;
    const int64_t read =
        element_count(graph.shape(node.operands[0])) * (node.prim == Prim::Dot ? node.type.shape[2] : 1);
    const double moved =
        is_elementwise(node.prim) || node.prim == Prim::Dot ? 0 : costs.transfer(read * width, costs.mean_flit());
    mapping.layers[owner[value]].vector_ns += weight * (2 * costs.vector(read, width, 2) + moved);
  }
}

/// Layers with the same shape and overrides, which get the same candidate.
struct Kind {
  ConvShape shape;
  CandidateLimits limits;
  std::vector<MappedLayer*> members;
  std::shared_ptr<const std::vector<Candidate>> candidates;
};

void check_override_names(const Graph& graph, const Mapping& mapping, const CompileOptions& options) {
  std::vector<std::string> names;
  for (const MappedLayer& layer : mapping.layers) {
    for (const ValueId node : layer.nodes) names.push_back(graph.layers[graph[node].layer]);
  }
  const auto check = [&](const std::string& name) {
    if (std::find(names.begin(), names.end(), name) != names.end()) return;
    fail("the model has no layer with weights named '{}'{}; `pimcc inspect` lists the layers", name,
         did_you_mean(name, names));
  };
  for (const auto& entry : options.lowerings) check(entry.first);
  for (const auto& entry : options.replicas) check(entry.first);
  if (!options.explain.empty()) check(options.explain);
}

std::vector<Kind> group_layers(const Graph& graph, Mapping& mapping, const CompileOptions& options) {
  std::vector<Kind> kinds;
  std::map<std::pair<std::string, std::vector<int64_t>>, size_t> known;
  for (MappedLayer& layer : mapping.layers) {
    CandidateLimits limits{.uses = std::ssize(layer.nodes)};
    for (const ValueId node : layer.nodes) {
      const std::string& name = graph.layers[graph[node].layer];
      if (options.lowerings.contains(name)) limits.lowering = options.lowerings.at(name);
      if (options.replicas.contains(name)) limits.replicas = options.replicas.at(name);
    }
    std::vector<int64_t> key = shape_key(layer.shape);
    key.insert(key.end(), {limits.uses, limits.replicas, static_cast<int64_t>(layer.vector_ns)});
    const auto [entry, is_new] = known.try_emplace({limits.lowering, key}, kinds.size());
    if (is_new) kinds.push_back({layer.shape, limits});
    kinds[entry->second].members.push_back(&layer);
  }
  return kinds;
}

struct Allotment {
  std::vector<const Candidate*> choices;  // by kind
  int64_t crossbars = 0;
  double cost = 0;
};

class Selector {
 public:
  Selector(const std::vector<Kind>& kinds, const Chip& chip) : kinds_(kinds), cores_(static_cast<double>(chip.cores)) {}

  /// Nothing if even the smallest candidates exceed the budget.
  std::optional<Allotment> best_within(int64_t crossbars) const {
    double shortest = 0;
    double longest = 0;
    for (const Kind& kind : kinds_) {
      const auto [least, most] =
          std::minmax_element(kind.candidates->begin(), kind.candidates->end(),
                              [](const Candidate& a, const Candidate& b) { return a.span_ns < b.span_ns; });
      shortest = std::max(shortest, least->span_ns);
      longest = std::max(longest, most->span_ns);
    }
    std::optional<Allotment> best;
    for (double span = shortest;; span = span * 1.2 + 1) {
      if (std::optional<Allotment> allotment = fit(span, crossbars);
          allotment && (!best || allotment->cost < best->cost)) {
        best = std::move(allotment);
      }
      if (span >= longest || (best && span * kSpanWeight > best->cost)) return best;
    }
  }

 private:
  // Less than 1, since the work and the delays already count most of the longest span.
  static constexpr double kSpanWeight = 0.35;

  double own_cost(const Candidate& candidate) const { return candidate.delay_ns + candidate.work_ns / cores_; }

  Allotment at_price(double span, double price) const {
    Allotment allotment;
    double longest = 0;
    for (const Kind& kind : kinds_) {
      const Candidate* best = nullptr;
      double best_cost = 0;
      for (const Candidate& candidate : *kind.candidates) {
        const double cost = own_cost(candidate) + price * static_cast<double>(candidate.crossbars);
        if (candidate.span_ns <= span && (best == nullptr || cost < best_cost))
          std::tie(best, best_cost) = std::pair(&candidate, cost);
      }
      allotment.choices.push_back(best);
      allotment.crossbars += best->crossbars * std::ssize(kind.members);
      allotment.cost += own_cost(*best) * static_cast<double>(kind.members.size());
      longest = std::max(longest, best->span_ns);
    }
    allotment.cost += kSpanWeight * longest;
    return allotment;
  }

  std::optional<Allotment> fit(double span, int64_t crossbars) const {
    double cheap = -10;  // powers of two
    double dear = 60;
    Allotment fitting = at_price(span, std::exp2(dear));
    if (fitting.crossbars > crossbars) return std::nullopt;
    while (dear - cheap > 0.02) {
      const double middle = (cheap + dear) / 2;
      Allotment allotment = at_price(span, std::exp2(middle));
      (allotment.crossbars <= crossbars ? dear : cheap) = middle;
      if (allotment.crossbars <= crossbars) fitting = std::move(allotment);
    }
    return fitting;
  }

  const std::vector<Kind>& kinds_;
  double cores_;
};

std::vector<TiledBlock> tile_blocks(const ConvShape& shape, const Lowering& lowering, const Chip& chip) {
  std::vector<TiledBlock> blocks;
  for (int64_t index = 0; !lowering.on_vector && index < ceil_div(shape.filters, lowering.block_filters); ++index) {
    const Block block = filter_block(shape, lowering.block_filters, index);
    blocks.push_back({block, cut_tiles(shape, lowering.form, block.channels, tile_height(chip))});
  }
  return blocks;
}

std::vector<int64_t> part_sizes(const std::vector<TiledBlock>& blocks, const Lowering& lowering, const Chip& chip) {
  std::vector<int64_t> sizes;
  for (const auto& [block, tiles] : blocks) {
    for (int64_t split = 0, tile = 0; split < lowering.splits; ++split) {
      sizes.push_back(0);
      for (; tile < split_start(std::ssize(tiles), lowering.splits, split + 1); ++tile) {
        sizes.back() += lowering.copies * ceil_div(tiles[tile].pixels() * block.filters, chip.weights_per_row());
      }
    }
  }
  return sizes;
}

void adopt(const std::vector<Kind>& kinds, const Allotment& allotment, const Chip& chip) {
  for (size_t index = 0; index < kinds.size(); ++index) {
    const Candidate& choice = *allotment.choices[index];
    const auto blocks =
        std::make_shared<const std::vector<TiledBlock>>(tile_blocks(kinds[index].shape, choice.lowering, chip));
    const std::vector<int64_t> sizes = part_sizes(*blocks, choice.lowering, chip);
    for (MappedLayer* layer : kinds[index].members) {
      layer->candidates = kinds[index].candidates;
      layer->choice = choice;
      layer->blocks = blocks;
      layer->part_crossbars = sizes;
    }
  }
}

/// The share of the chip's cores that a candidate takes when no core may be busy for longer than `stage_ns`.
double cores_for_stage(const Candidate& candidate, double vector_ns, double stage_ns, const Chip& chip) {
  if (candidate.parts == 0) return (candidate.work_ns + vector_ns) / stage_ns;
  const double by_time = std::floor((stage_ns - candidate.delay_ns) /
                                    (candidate.span_ns + vector_ns / static_cast<double>(candidate.parts)));
  if (by_time < 1) return std::numeric_limits<double>::infinity();
  return static_cast<double>(candidate.parts) /
         std::min(by_time, static_cast<double>(int64_t{chip.crossbar.count / candidate.largest_part}));
}

/// For throughput: the shortest stage for which the layers, each on as few cores as that allows, fit one after another.
bool map_in_stages(const std::vector<Kind>& kinds, Mapping& mapping, const Chip& chip, double delay_share) {
  constexpr double kLongestStage = 1e15;
  for (double stage_ns = chip.array_ns(chip.precision.activation) + 1; stage_ns < kLongestStage; stage_ns *= 1.03) {
    Allotment allotment;
    double cores = 0;
    for (const Kind& kind : kinds) {
      const auto taken = [&](const Candidate& candidate) {
        const double taken_cores = cores_for_stage(candidate, kind.members[0]->vector_ns, stage_ns, chip);
        const double lag = std::isinf(taken_cores) ? taken_cores : std::max(candidate.delay_ns, delay_share * stage_ns);
        return std::tuple(lag, taken_cores, candidate.span_ns + candidate.delay_ns);
      };
      allotment.choices.push_back(
          &*std::min_element(kind.candidates->begin(), kind.candidates->end(),
                             [&](const Candidate& a, const Candidate& b) { return taken(a) < taken(b); }));
      cores += std::get<1>(taken(*allotment.choices.back())) * static_cast<double>(kind.members.size());
    }
    if (cores > static_cast<double>(chip.cores)) continue;
    adopt(kinds, allotment, chip);
    if (place_in_stages(mapping, chip, stage_ns)) return true;
    stage_ns *= 1.02;
  }
  return false;
}

/// Returns a kind that has no candidate, if there is one.
const Kind* enumerate(std::vector<Kind>& kinds, int64_t part_crossbars, const Chip& chip,
                      const CompileOptions& options) {
  parallel_for(std::ssize(kinds), [&](int64_t index) {
    Kind& kind = kinds[index];
    kind.limits.part_crossbars = part_crossbars;
    kind.candidates =
        std::make_shared<const std::vector<Candidate>>(layer_candidates(kind.shape, chip, options, kind.limits));
  });
  const auto empty =
      std::find_if(kinds.begin(), kinds.end(), [](const Kind& kind) { return kind.candidates->empty(); });
  return empty == kinds.end() ? nullptr : &*empty;
}

[[noreturn]] void refuse(const Graph& graph, const Chip& chip) {
  const Footprint footprint = smallest_footprint(graph, chip);
  const int64_t available = chip.cores * chip.crossbar.count;
  if (footprint.crossbars <= available) {
    fail(
        "the model does not fit with the given --lowering, --replicas or --disable: the chip has {} crossbars, and the "
        "model needs {} without them; ask for fewer replicas or add cores",
        available, footprint.crossbars);
  }
  const std::string remedy = footprint.cores <= limits::kCores
                                 ? fmt::format("--core-count {}", footprint.cores)
                                 : fmt::format("--crossbar-count {}", ceil_div(footprint.crossbars, chip.cores));
  fail(
      "the model does not fit: its weights need {} crossbars of {}x{}, and chip '{}' has {} ({} cores of {}); it fits "
      "with {}",
      footprint.crossbars, chip.crossbar.rows, chip.crossbar.columns, chip.name, available, chip.cores,
      chip.crossbar.count, remedy);
}

}  // namespace

Mapping choose_mapping(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  Mapping mapping = find_layers(graph);
  if (options.objective == Objective::Throughput)
    add_vector_work(mapping, graph, chip, options.heuristics.stage_vector_weight);
  check_override_names(graph, mapping, options);
  std::vector<Kind> kinds = group_layers(graph, mapping, options);
  // Smaller parts cost time but pack better, and parts of one crossbar always pack.
  for (int64_t part = chip.crossbar.count; part > 0; part = part > 3 ? part / 4 : part > 1 ? 1 : 0) {
    if (const Kind* impossible = enumerate(kinds, part, chip, options)) {
      if (part < chip.crossbar.count) break;
      fail(
          "layer '{}' has no mapping with the given --lowering and --replicas; `pimcc compile --explain` without them "
          "lists its candidates",
          graph.layers[graph[impossible->members[0]->nodes[0]].layer]);
    }
    if (options.objective == Objective::Throughput &&
        map_in_stages(kinds, mapping, chip, options.heuristics.stage_delay_share))
      return mapping;
    const Selector selector(kinds, chip);
    for (const double share : {1.0, 0.96, 0.92, 0.85, 0.75}) {
      const auto budget = static_cast<int64_t>(share * static_cast<double>(chip.cores * chip.crossbar.count));
      const std::optional<Allotment> allotment = selector.best_within(budget);
      if (!allotment) break;
      adopt(kinds, *allotment, chip);
      if (place_parts(mapping, graph, chip, options)) return mapping;
    }
  }
  refuse(graph, chip);
}

Footprint smallest_footprint(const Graph& graph, const Chip& chip) {
  Mapping mapping = find_layers(graph);
  Footprint footprint;
  for (const Kind& kind : group_layers(graph, mapping, {})) {
    footprint.crossbars += fewest_crossbars(kind.shape, chip) * std::ssize(kind.members);
  }
  footprint.cores = std::max<int64_t>(1, ceil_div(footprint.crossbars, chip.crossbar.count));
  return footprint;
}

}  // namespace pimcc
