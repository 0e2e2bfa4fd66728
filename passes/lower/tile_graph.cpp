// Walks the graph, hands each node to its lowering, and places the inputs and outputs.
#include "passes/lower/tile_graph.h"

#include <algorithm>
#include <set>

#include "passes/lower/crossbar_attention.h"
#include "passes/lower/lowerings.h"
#include "passes/lower/program_size.h"
#include "passes/lower/rewriter.h"
#include "passes/lower/state_keeper.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

class GraphTiler {
 public:
  GraphTiler(const Graph& graph, const WeightLayers& layers, const Plan& plan, const Chip& chip)
      : graph_(graph),
        layers_(layers),
        tiling_(graph, chip, plan),
        users_(graph.nodes.size()),
        tails_(graph.nodes.size()) {
    for (ValueId value = 0; value < graph.size(); ++value) {
      for (const ValueId operand : graph[value].operands) users_[operand].push_back(value);
      if (graph[value].fused_into != kNoValue) tails_[graph[value].fused_into].push_back(value);
    }
  }

  TiledGraph run(bool stores_outputs) {
    name_layers();
    list_formats();
    SpatialModule& module = tiling_.store.module();
    if (tiling_.plan.rewrites()) reserve_indices();
    placed_ = create_parts(graph_, layers_, tiling_.plan, module);
    for (const int32_t core : tiling_.plan.loaders) {
      tiling_.loaders.push_back(static_cast<PartId>(module.parts.size()));
      module.parts.push_back({core, static_cast<int32_t>(module.image.cores[core].groups.size()), 0});
    }
    rewriter_.emplace(module);
    const auto first_state_part = static_cast<PartId>(module.parts.size());
    state_.emplace(graph_, tiling_.plan, module);
    std::set<PartId> state_parts;
    for (PartId part = first_state_part; part < std::ssize(module.parts); ++part) state_parts.insert(part);
    if (tiling_.plan.attends_on_crossbars) crossbar_attention_.emplace(module);
    std::vector<bool> loaded(graph_.nodes.size());
    for (const Port& input : graph_.inputs) {
      if (tiling_.plan.states.contains(input.name)) {
        tiling_.views[input.value] = state_->recall(Tiler(tiling_, input.value), input.value);
      } else {
        loaded[load_input(input)] = true;
      }
    }
    for (ValueId value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      const bool only_strides = node.prim == Prim::Transpose && users_[value].empty() && tiling_.plan.states.empty();
      if (loaded[value] || encoded_inputs_.contains(value) || only_strides || node.prim == Prim::Input ||
          node.prim == Prim::Constant)
        continue;
      // A fused group is lowered at its last node, when all that it reads exists.
      const ValueId head = node.fused_into == kNoValue ? value : node.fused_into;
      if (value != (tails_[head].empty() ? head : tails_[head].back())) continue;
      try {
        tiling_.views[value] = lower(head, value);
      } catch (const DoesNotFit& error) {
        does_not_fit("layer '{}': {}", graph_.layers[graph_[head].layer], error.what());
      } catch (const UserError& error) {
        fail("layer '{}': {}", graph_.layers[graph_[head].layer], error.what());
      }
    }
    const std::set<std::string> kept = remember_states();
    for (const Port& output : graph_.outputs) {
      if (stores_outputs && !kept.contains(output.name)) store_output(output, loaded[output.value]);
    }
    return {std::move(module), std::move(state_parts), std::move(tiling_.table_layers)};
  }

 private:
  Program& image() { return tiling_.store.module().image; }

  /// A layer goes by its costliest primitive.
  void name_layers() {
    std::vector<Prim> main(graph_.layers.size(), Prim::Input);
    for (const Node& node : graph_.nodes) {
      Prim& costliest = main[node.layer];
      if (prim_info(costliest).kind == PrimKind::Source || cost_rank(node.prim) < cost_rank(costliest))
        costliest = node.prim;
    }
    for (size_t layer = 0; layer < main.size(); ++layer) {
      image().layers.push_back({graph_.layers[layer], std::string(prim_name(main[layer]))});
    }
  }

  /// Their addresses are short, so they come before the weights that wait to be written.
  void reserve_indices() {
    for (ValueId value = 0; value < graph_.size(); ++value) {
      if (graph_[value].prim == Prim::Gather) Tiler(tiling_, value).reserve_indices(value);
    }
  }

  void list_formats() {
    std::vector<NumberFormat>& formats = image().formats;
    const auto list = [&](int32_t number, const NumberFormat& format) {
      if (number == ArraySetup::kNoFormat) return;
      formats.resize(std::max<size_t>(formats.size(), number + 1));
      if (formats[number].bits == 0) formats[number] = format;
    };
    for (const Node& node : graph_.nodes) {
      if (!is_product(node.prim)) continue;
      const ArraySetup& arrays = node.setup.arrays;
      const ValueId input = node.operands[0];
      const ValueId codes = graph_[input].prim == Prim::Decode ? graph_[input].operands[0] : input;
      list(arrays.code_format, {node.layer, graph_[codes].type.bits, 0, arrays.input_zero});
      const auto usual_bits = static_cast<int32_t>(tiling_.region.precision.partial_sum);
      list(arrays.sum_format, {node.layer, node.setup.sum_bits != 0 ? node.setup.sum_bits : usual_bits, 1});
    }
  }

  TensorPlace reserve(const Tiler& tiler, const Port& port) {
    const Type& type = graph_[port.value].type;
    TensorPlace place{port.name, type.dtype, type.shape, tiler.reserve_global(element_count(type.shape))};
    place.strides = address_strides(tiler, type.shape);
    return place;
  }

  static Shape address_strides(const Tiler& tiler, const Shape& shape) {
    Shape strides = row_major_strides(shape);
    for (int64_t& stride : strides) stride *= tiler.element_bytes();
    return strides;
  }

  /// Returns the value that global memory holds: the input, or its transpose if nothing else reads the input.
  ValueId load_input(const Port& port) {
    const Tiler tiler(tiling_, port.value);
    TensorPlace place = reserve(tiler, port);
    ValueId value = port.value;
    const bool is_output = std::any_of(graph_.outputs.begin(), graph_.outputs.end(),
                                       [&](const Port& output) { return output.value == value; });
    if (!is_output && users_[value].size() == 1 && graph_[users_[value][0]].prim == Prim::Transpose) {
      value = users_[value][0];
      const Shape strides = address_strides(tiler, graph_.shape(value));
      const std::vector<int64_t>& order = std::get<Permutation>(graph_[value].attributes).order;
      for (size_t axis = 0; axis < order.size(); ++axis) place.strides[order[axis]] = strides[axis];
    }
    const Shape& shape = graph_.shape(value);
    const int64_t elements = element_count(shape);
    if (elements > 0) {
      const int64_t row = shape.size() == 4 ? shape[2] * shape[3] : shape.empty() ? 1 : shape.back();
      // A long signal is one row. In one piece, a single core would have to deal it out to all the others.
      const bool rows_are_few = elements / row < std::ssize(tiling_.loaders) && row > guess::kLongRowElements;
      const int64_t unit = rows_are_few ? std::min(row, guess::kLongRowElements) : row;
      const int64_t piece = std::min(tiler.grain(elements / guess::kInputPiecesPerGrain, unit), tiler.capacity());
      tiling_.views[value] = tiler.load(place.address, elements, piece, tiling_.loaders);
      if (tiling_.region.resident.io) load_codes(tiler, place.address, value);
    }
    image().inputs.push_back(std::move(place));
    return value;
  }

  /// A resident input begins as codes, if that is how products read it.
  void load_codes(const Tiler& tiler, int64_t address, ValueId input) {
    for (const ValueId user : users_[input]) {
      if (graph_[user].prim != Prim::Encode || graph_[user].fused_into != kNoValue || !tails_[user].empty()) continue;
      tiling_.views[user] = tiler.load_codes(address, tiler.capacity(), user);
      encoded_inputs_.insert(user);
    }
  }

  /// A final transpose becomes the output's strides.
  void store_output(const Port& port, bool is_loaded) {
    const Tiler tiler(tiling_, port.value);
    TensorPlace place = reserve(tiler, port);
    ValueId value = port.value;
    if (graph_[value].prim == Prim::Transpose && !is_loaded) {
      const std::vector<int64_t>& order = std::get<Permutation>(graph_[value].attributes).order;
      value = graph_[value].operands[0];
      const Shape strides = address_strides(tiler, graph_.shape(value));
      for (size_t axis = 0; axis < order.size(); ++axis) place.strides[axis] = strides[order[axis]];
    }
    if (element_count(place.shape) > 0 && tiling_.region.resident.io) {
      tiler.store_in_place(place.address, tiler.view(value));
    } else if (element_count(place.shape) > 0) {
      tiler.store_at(place.address, tiler.view(value));
    }
    image().outputs.push_back(std::move(place));
  }

  /// Returns the names of the outputs that are states.
  std::set<std::string> remember_states() {
    std::set<std::string> names;
    for (const auto& [input, output] : tiling_.plan.states) {
      const ValueId state = state_port(graph_.inputs, input).value;
      const Tiler tiler(tiling_, state);
      state_->remember(tiler, state, tiler.view(state_port(graph_.outputs, output).value));
      names.insert(output);
    }
    return names;
  }

  View attend(const Tiler& tiler, ValueId value) {
    if (const auto& how = std::get<Attending>(graph_[value].attributes); how.context > 0) {
      image().context = how.context;
      image().sequences = how.sequences;
      image().tokens_per_run = graph_.shape(value)[2];
      return lower_cached_attention(tiler, value, *state_);
    }
    std::optional<View> result = crossbar_attention_ ? crossbar_attention_->lower(tiler, value) : std::nullopt;
    return result ? std::move(*result) : lower_attention(tiler, value);
  }

  /// Of a depthwise layer, whose weights are [KH, KW, 1, C], or of a digital product, with a filter after the other.
  void record_vector_weights(const Node& node) {
    const ValueId weights = node.operands[1];
    const ProductSetup& setup = node.setup;
    VectorWeights entry{.layer = node.layer,
                        .by_columns = node.is_digital_product() ? 1 : 0,
                        .weight_bits = graph_[weights].type.bits,
                        .input_bits = setup.input_bits != 0 ? setup.input_bits : graph_[node.operands[0]].type.bits,
                        .setup = setup.arrays};
    if (tiling_.constants.holds(weights)) {
      const int64_t count = element_count(graph_.shape(weights));
      const int64_t last = graph_.shape(weights).back();
      const int64_t rows = entry.by_columns == 0 ? count / last : setup.scale_rows != 0 ? setup.scale_rows : last;
      entry.address = tiling_.constants.address(weights);
      entry.rows = static_cast<int32_t>(rows);
      entry.cols = static_cast<int32_t>(count / rows);
    }
    image().vector_weights.push_back(entry);
  }

  View lower(ValueId head, ValueId last) {
    const Prim prim = graph_[head].prim;
    const Tiler tiler(tiling_, head);
    std::vector<ValueId>& tail = tails_[head];
    if (is_elementwise(prim)) {
      tail.insert(tail.begin(), head);
      return lower_elementwise(Tiler(tiling_, last), last, Tail(tiler, kNoValue, tail));
    }
    if (const int32_t index = layers_.index_of[head]; index != kNoWeights && !placed_[index].lowering.on_vector) {
      return lower_crossbar_layer(tiler, head, placed_[index], Tail(tiler, head, tail), *rewriter_);
    }
    if (prim == Prim::Conv || graph_[head].is_digital_product()) record_vector_weights(graph_[head]);
    switch (prim) {
      case Prim::Conv:
      case Prim::MaxPool:
      case Prim::SumPool:
        return lower_window(tiler, head, Tail(tiler, head, tail));
      case Prim::ReduceSum:
      case Prim::ReduceMean:
      case Prim::ReduceMax:
      case Prim::ReduceProd:
        return lower_reduction(tiler, head);
      case Prim::Softmax:
        return lower_softmax(tiler, head);
      case Prim::Dot:
        return lower_dot(tiler, head);
      case Prim::Attention:
        return attend(tiler, head);
      case Prim::Gather:
        return lower_gather(tiler, head);
      default:
        return lower_movement(tiler, head);
    }
  }

  const Graph& graph_;
  const WeightLayers& layers_;
  Tiling tiling_;
  std::vector<std::vector<ValueId>> users_;
  std::vector<std::vector<ValueId>> tails_;  // by head
  std::set<ValueId> encoded_inputs_;
  std::vector<PlacedLayer> placed_;
  std::optional<Rewriter> rewriter_;
  std::optional<StateKeeper> state_;
  std::optional<CrossbarAttention> crossbar_attention_;
};

}  // namespace

TiledGraph tile_graph(const Graph& graph, const WeightLayers& layers, const Plan& plan, const Chip& chip,
                      bool stores_outputs) {
  check_program_size(graph, layers, plan, chip);
  return GraphTiler(graph, layers, plan, chip).run(stores_outputs);
}

void record_placement(Plan& plan, const SpatialModule& module) {
  auto part = module.parts.begin();
  for (LayerPlan& layer : plan.layers) {
    for (int32_t& core : layer.cores) core = part++->core;
  }
  for (int32_t& core : plan.loaders) core = part++->core;
  plan.refine_placement = false;
}

}  // namespace pimcc
