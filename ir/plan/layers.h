// The layers with weights, as the graph gives them: what a plan is made for.
#pragma once

#include <string>
#include <vector>

#include "ir/base/arithmetic.h"
#include "ir/plan/tile.h"
#include "ir/target/chip.h"

namespace pimcc {

struct Lowering;  // ir/plan/plan.h

/// In bits.
struct Widths {
  int64_t input = 8;  // in memory
  int64_t weight = 8;
  int64_t sum = 8;
  int64_t output = 8;
  int64_t driven = input;  // of an input, by the DACs. It has as many bytes

  /// What `assign-widths` gives a layer on this chip.
  static Widths of(const Chip& chip);
  int64_t input_bytes() const { return bytes_for_bits(input); }
  int64_t sum_bytes() const { return bytes_for_bits(sum); }
  int64_t output_bytes() const { return bytes_for_bits(output); }
  /// Of an element of a box, which holds partial sums first and outputs last.
  int64_t box_bytes() const { return std::max(sum_bytes(), output_bytes()); }
};

/// The nodes that are fused into a layer, beyond the usual bias, skip connection, ReLU and conversions.
struct LongTail {
  int64_t operations = 0;  // that a stage can do
  int64_t functions = 0;   // that only the vector unit can
};

/// Convolutions or matrix products with the same weights, shapes and widths. They share their crossbars.
struct WeightLayer {
  ConvShape shape;
  Widths bits;
  int64_t uses = 1;  // the number of nodes
  std::string name;  // of the first node's layer. A node of the model with several products gives it to each
  std::vector<ValueId> nodes;
  ProductSetup setup;
  LongTail tail;  // of the first node
  /// Attention and a global pool wait for a whole tensor, so only the layers between two of them overlap. This is the
  /// number of those, or 0 if they are most of the model.
  int64_t overlapping_layers = 0;

  int64_t weights_per_row(const Chip& chip) const {
    return chip.weights_per_row(bits.weight, chip.device.differential, setup.core_kind);
  }
  /// A single bit with an offset has no level for 0, so a tile can have no empty cell.
  bool holds_zeros(const Chip& chip) const { return bits.weight > 1 || !chip.has_offset(setup.core_kind); }
  /// Whether one `mloop` can slide a part over a box.
  bool loops_under(const Lowering& lowering, const Chip& chip) const;
  /// Equal for layers that the same lowerings suit.
  std::vector<int64_t> signature() const;
};

constexpr int32_t kNoWeights = -1;

struct WeightLayers {
  std::vector<WeightLayer> list;  // in the order of their first nodes
  std::vector<int32_t> index_of;  // by node, or kNoWeights
};

/// The graph's values need their widths.
WeightLayers find_weight_layers(const Graph& graph, const Chip& chip);

}  // namespace pimcc
