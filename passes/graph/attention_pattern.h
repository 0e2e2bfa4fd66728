// Finding attention among the primitives that an exporter, or the importer, has taken it apart into.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph/builder.h"

namespace pimcc {

/// dot(queries, keys), element-wise steps, a softmax, and a dot with the transposed values. Nothing else reads the
/// values in between.
struct AttentionPattern {
  ValueId scores = kNoValue;  // the first dot
  ValueId softmax = kNoValue;
  std::vector<ValueId> steps;  // between those two, in order
  bool clears_nans = false;    // weights that are NaN become 0
};

/// `product` is the second dot. `uses` is count_uses().
std::optional<AttentionPattern> match_attention(const Graph& graph, const std::vector<int32_t>& uses, ValueId product);

/// The steps as cap * tanh(scale * score) + bias, or without a cap as scale * score + bias.
struct ScoreTerms {
  double scale = 1;
  double cap = 0;
  Value bias = 0.0;  // broadcasts to the softmax's shape; a masked score has minus infinity
};

/// Nothing if the steps have another form. `values` are those of a rewrite.
std::optional<ScoreTerms> score_terms(const Graph& graph, const AttentionPattern& pattern,
                                      const std::vector<Value>& values);

/// The node's one number, if it is a finite constant.
std::optional<double> known_scalar(const Node& node);

/// A bias below this hides its key: the weight is 0 in float32, beside any score of a usual size.
constexpr double kMaskingBias = -9999;

}  // namespace pimcc
