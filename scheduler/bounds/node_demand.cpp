#include "scheduler/bounds/node_demand.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/graph/shapes.h"
#include "ir/program/core_variants.h"
#include "scheduler/bounds/taps.h"

namespace pimcc {
namespace {

bool may_leave_crossbars(const WeightLayer& layer) {
  return layer.setup.unit == LayerUnit::Digital || (layer.shape.depthwise() && layer.setup.unit == LayerUnit::Any);
}

/// One use of a layer, without what meets only padding.
struct LayerWork {
  double macs = 0;
  double outputs = 0;
  double column_reads = 0;  // an output takes one for each crossbar's height of its inputs
  int64_t depth = 0;        // the most inputs of one output
  int64_t fan = 0;          // the most outputs of one input

  LayerWork(const ConvShape& shape, int64_t rows) {
    const Taps down(shape, 0);
    const Taps across(shape, 1);
    for (const auto& [high, lines] : down.outputs_by_count) {
      for (const auto& [wide, columns] : across.outputs_by_count) {
        const int64_t inputs = high * wide * shape.group_channels();
        const double alike = inputs > 0 ? real(shape.batch) * real(lines) * real(columns) * real(shape.filters) : 0;
        macs += alike * real(inputs);
        outputs += alike;
        column_reads += alike * real(ceil_div(inputs, rows));
      }
    }
    depth = down.most * across.most * shape.group_channels();
    const auto readers = [&](int axis) {
      const Window& window = shape.window;
      return ceil_div(window.kernel[axis], window.dilations[axis] == 1 ? window.strides[axis] : 1);
    };
    fan = readers(0) * readers(1) * shape.group_filters();
  }
};

/// The sizes at which an array's time changes: each whole number of its banks.
std::vector<int64_t> banked_sizes(int64_t lines, int64_t bank) {
  std::vector<int64_t> sizes;
  for (int64_t size = bank; bank > 0 && size < lines; size += bank) sizes.push_back(size);
  sizes.push_back(lines);
  return sizes;
}

/// The least of a crossbar's time that one multiply-add of the layer can take, over all shapes of tiles.
double least_ns_per_mac(const WeightLayer& layer, const LayerWork& work, const Chip& chip) {
  constexpr size_t kMostShapes = 1 << 12;
  const Crossbar& array = chip.crossbar;
  const std::vector<int64_t> heights = banked_sizes(array.rows, array.bank_rows);
  const std::vector<int64_t> widths = banked_sizes(array.columns, array.bank_columns);
  if (heights.size() * widths.size() > kMostShapes) return 0;
  const double cells = real(chip.cells_for(1, layer.bits.weight, chip.device.differential));
  double least = std::numeric_limits<double>::infinity();
  for (const int64_t rows : heights) {
    for (const int64_t columns : widths) {
      const Chip::ArrayUse use{rows, real(columns)};
      const double ns = chip.has_product_loops() ? chip.array_interval_ns(layer.bits.driven, 1, use)
                                                 : chip.array_ns(layer.bits.driven, 1, use);
      const double weights = std::min(real(columns) / cells, real(layer.weights_per_row(chip)));
      const double macs =
          std::min(weights * real(std::min(rows, work.depth)), real(rows) * std::min(weights, real(work.fan)));
      least = std::min(least, ns / macs);
    }
  }
  return least;
}

/// A tile may do better than a full crossbar by leaving out a last, short band of rows.
double least_pj_per_mac(const WeightLayer& layer, const Chip& chip) {
  const int64_t rows = chip.crossbar.rows;
  const int64_t weights = layer.weights_per_row(chip);
  const auto per_mac = [&](int64_t height) {
    const Chip::ArrayUse use = chip.array_use(height, weights, 1, layer.bits.weight, chip.device.differential);
    return chip.array_pj(layer.bits.driven, use).total() / real(height * weights);
  };
  return std::min(per_mac(rows), per_mac(rows > chip.dac.count ? rows - rows % chip.dac.count : rows));
}

bool is_function(Prim prim) {
  constexpr std::array kFunctions = {Prim::Exp,  Prim::Log,   Prim::Tanh, Prim::Sigmoid, Prim::Erf,
                                     Prim::Sqrt, Prim::Recip, Prim::Div,  Prim::Softmax};
  return std::ranges::count(kFunctions, prim) > 0;
}

bool suits_a_stage(Prim prim) {
  constexpr std::array kStaged = {Prim::Encode, Prim::Decode, Prim::Mul, Prim::Add,  Prim::Sub,
                                  Prim::Relu,   Prim::Max,    Prim::Min, Prim::Tanh, Prim::Sigmoid};
  return std::ranges::count(kStaged, prim) > 0;
}

class DemandFinder {
 public:
  DemandFinder(const Graph& graph, const WeightLayers& layers, const Chip& chip)
      : graph_(graph),
        layers_(layers),
        chip_(chip),
        kinds_(chip.by_kind()),
        has_stages_(chip.has_loops() && std::ranges::count(chip.stages.has, true) > 0) {
    for (const Chip& kind : kinds_) {
      const VectorUnit& unit = kind.vector;
      const double step_pj = unit.alu_pj + 2 * unit.register_read_pj + unit.register_write_pj;
      vector_pj_ = std::min(vector_pj_, step_pj / real(unit.width));
      vector_ns_ = std::min(vector_ns_, kind.vector_ns(1));
      function_steps_ = std::min(function_steps_, chip.rules.number_formats ? unit.function_steps : 1);
    }
  }

  NodeDemand of(ValueId value, const NeededBox& box) {
    demand_ = {};
    const Node& node = graph_[value];
    const double elements = real(box.volume());
    if (elements == 0 || node.operands.empty() || is_movement(node.prim)) return {};
    const std::optional<NeededBox> source = needed_of_operand(graph_, value, 0, box);
    const double inputs = source ? real(source->volume()) : 0;
    if (node.has_weights()) {
      add_layer(layers_.list[layers_.index_of[value]], shape_of_box(graph_, value, box), inputs);
    } else if (is_elementwise(node.prim)) {
      add_elementwise(node, elements);
    } else if (node.prim == Prim::Dot) {
      add_dots(node, elements * real(graph_.shape(node.operands[0]).back()));
    } else if (node.prim == Prim::Attention) {
      // With a cache its work depends on the position, and rewritable crossbars may take it.
      if (std::get<Attending>(node.attributes).context == 0 && !chip_.crossbar.rewritable)
        add_dots(node, real(graph_.shape(node.operands[1])[1]) * (inputs + elements));
    } else if (node.prim == Prim::Softmax) {
      if (node.type.shape.back() > 1) operate(elements, node.type.bits, node.type.bits, false);
    } else {
      // A pool or a reduction joins its inputs two at a time.
      operate(std::max(inputs - elements, 0.0), std::min(node.type.bits, graph_[node.operands[0]].type.bits), 0, true);
    }
    return demand_;
  }

 private:
  double bytes(double count, int64_t bits) const {
    const bool is_packed = bits < kByteBits && chip_.rules.packed_elements;
    return count * (is_packed ? real(bits) / kByteBits : real(bytes_for_bits(bits)));
  }

  void access(double read_bytes, double written_bytes) {
    const Memory& memory = chip_.local_memory;
    const double busy_ns = read_bytes * memory.read_ns(1) + written_bytes * memory.write_ns(1);
    demand_.port_ns += busy_ns / real(memory.width * memory.banks);
    demand_.energy_pj += (read_bytes * memory.read_pj + written_bytes * memory.write_pj) / real(memory.width);
  }

  /// So many operations, each of which reads and writes so many bits unless it streams through a stage.
  void operate(double count, int64_t read_bits, int64_t written_bits, bool suits_stage, int64_t steps = 1) {
    if (suits_stage && has_stages_) {
      demand_.stage_operations += count;
      demand_.energy_pj += count * std::min(chip_.stages.element_pj, vector_pj_);
      return;
    }
    demand_.vector_operations += count * real(steps);
    demand_.energy_pj += count * real(steps) * vector_pj_;
    access(bytes(count, read_bits), bytes(count, written_bits));
  }

  /// The instruction that reads, computes and writes one element.
  double one_operation_ns() const {
    return chip_.local_memory.read_ns(1) + vector_ns_ + chip_.local_memory.write_ns(1);
  }

  void add_elementwise(const Node& node, double elements) {
    if (node.prim == Prim::Encode && chip_.resident.io) return;  // an input begins as codes
    const int64_t read_bits = (is_conversion(node.prim) ? graph_[node.operands[0]] : node).type.bits;
    const bool may_stream = suits_a_stage(node.prim);
    operate(elements, read_bits, node.type.bits, may_stream, is_function(node.prim) ? function_steps_ : 1);
    if (may_stream && has_stages_) return;
    demand_.step_ns = one_operation_ns();
    // A bound is part of its instruction, and a loop reads an operand that repeats only once.
    const bool is_bounded = node.prim == Prim::Max || node.prim == Prim::Min;
    if (node.operands.size() > 1 && !is_bounded && !chip_.has_loops()) access(bytes(elements, read_bits), 0);
  }

  void add_dots(const Node& node, double macs) {
    const int64_t bits = std::min(node.type.bits, graph_[node.operands[1]].type.bits);
    operate(macs, bits, 0, false);
    if (macs > 0) demand_.step_ns = one_operation_ns();
  }

  /// `shape` is the part of the layer that is needed.
  void add_layer(const WeightLayer& layer, const ConvShape& shape, double inputs) {
    const Chip chip = as_set_up(kinds_[layer.setup.core_kind], layer.setup.arrays);
    const LayerWork work(shape, chip.crossbar.rows);
    if (work.macs == 0 || layer.weights_per_row(chip) == 0) return;
    const Widths& bits = layer.bits;
    if (may_leave_crossbars(layer)) {
      access(bytes(inputs, bits.input), has_stages_ ? 0 : bytes(work.outputs, std::min(bits.sum, bits.output)));
      return;
    }
    const double weights_per_row = real(layer.weights_per_row(chip));
    const double weights = real(work.depth) * real(shape.filters);
    const bool is_matrix = shape.window.kernel == Extent{1, 1} && layer.shape.window.groups == 1;
    const double columns =
        is_matrix ? real(ceil_div(work.depth, chip.crossbar.rows) * shape.filters) : weights / real(chip.crossbar.rows);
    demand_.crossbars = std::ceil(columns / weights_per_row);
    demand_.weight_bytes = weights * real(bits.weight) / kByteBits;
    const double scaler_ns = layer.setup.arrays.reads_codes() && chip.rules.number_formats ? chip.scaler.time_ns : 0;
    demand_.step_ns = chip.local_memory.read_ns(1) + chip.array_ns(bits.driven, 1, {1, 1}) + scaler_ns;
    demand_.crossbar_ns = std::max(work.column_reads / weights_per_row * chip.least_array_ns(bits.driven),
                                   work.macs * least_ns_per_mac(layer, work, chip));
    demand_.energy_pj += work.macs * least_pj_per_mac(layer, chip) * layer.setup.arrays.chosen_share();
    if (chip.has_product_loops()) {
      access(bytes(inputs, bits.input), has_stages_ ? 0 : bytes(work.outputs, bits.sum));
    } else {
      add_single_products(layer, work, chip);
    }
    if (!layer.setup.arrays.reads_codes()) return;
    operate(work.outputs, bits.sum, bits.output, true);  // the sums are decoded
    if (!has_stages_) demand_.step_ns += one_operation_ns();
    if (chip.rules.number_formats) demand_.energy_pj += work.column_reads * chip.scaler.result_pj;
  }

  /// Each mvmul reads and writes the local memory, and the vector unit adds up the tiles' sums.
  void add_single_products(const WeightLayer& layer, const LayerWork& work, const Chip& chip) {
    const Widths& bits = layer.bits;
    const double widest_group = real(chip.crossbar.count) * real(layer.weights_per_row(chip));
    const double mvmuls = std::max(work.macs / std::min(widest_group, real(work.fan)) / real(chip.crossbar.rows),
                                   work.column_reads / widest_group);
    demand_.mvmul_ns = mvmuls * chip.least_array_ns(bits.driven);
    demand_.step_ns += chip.local_memory.write_ns(1);
    const double rows_read = real(chip.mvmul_read_bytes(bits.driven)) / real(bytes_for_bits(bits.driven));
    access(bytes(mvmuls * rows_read, bits.driven), bytes(work.column_reads, bits.sum));
    const double additions = work.column_reads - work.outputs;
    operate(additions, bits.sum, bits.sum, true);
    if (!chip_.has_loops()) access(bytes(additions, bits.sum), 0);
  }

  const Graph& graph_;
  const WeightLayers& layers_;
  const Chip& chip_;
  const std::vector<Chip> kinds_;
  const bool has_stages_;
  // The least of any kind of core.
  double vector_pj_ = std::numeric_limits<double>::infinity();
  double vector_ns_ = std::numeric_limits<double>::infinity();
  int64_t function_steps_ = std::numeric_limits<int64_t>::max();
  NodeDemand demand_;
};

}  // namespace

std::vector<double> node_steps(const Graph& graph, const WeightLayers& layers, const Chip& chip) {
  DemandFinder finder(graph, layers, chip);
  std::vector<double> step_ns(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value)
    step_ns[value] = finder.of(value, NeededBox::whole(graph.shape(value))).step_ns;
  return step_ns;
}

std::vector<NodeDemand> node_demands(const Graph& graph, const WeightLayers& layers, const Chip& chip,
                                     const std::vector<Dependence>& values) {
  DemandFinder finder(graph, layers, chip);
  std::vector<NodeDemand> demands(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (const std::optional<NeededBox>& box = values[value].needed) demands[value] = finder.of(value, *box);
  }
  return demands;
}

}  // namespace pimcc
