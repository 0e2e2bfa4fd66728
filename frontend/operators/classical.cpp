// What scikit-learn's linear models and perceptrons, and the steps before them, are exported as.
#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"

namespace pimcc {
namespace {

using namespace ops;

/// The input as real numbers, with a sample in each row.
Value samples(const Op& op) {
  const Value x = relabel(op.input(0), DType::F32);
  return x.rank() == 1 ? unsqueeze(x, 0) : x;
}

Value list(Op& op, std::string_view name, float otherwise) {
  const auto numbers = op.find<std::vector<float>>(name).value_or(std::vector<float>{});
  return numbers.empty() ? Value(otherwise) : floats(numbers, {std::ssize(numbers)});
}

Value linear_scores(Op& op) {
  const Value x = samples(op);
  const auto coefficients = op.required<std::vector<float>>("coefficients");
  const int64_t count = std::ssize(coefficients), features = x.dim(-1);
  if (features == 0 || count == 0 || count % features != 0)
    fail("{} coefficients do not suit {} features", count, features);
  return matmul(x, transpose(floats(coefficients, {count / features, features}), {1, 0})) + list(op, "intercepts", 0);
}

Value post_transform(Op& op, const Value& scores) {
  const std::string name = op.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  if (name == "NONE") return scores;
  if (scores.dim(-1) == 1) fail("tools differ on the {} of a single score; export the model with raw scores", name);
  return name == "SOFTMAX" ? softmax(scores) : sigmoid(scores);
}

Results linear_classifier(Op& op) {
  op.ignore("multi_class");  // says how it was trained
  const Value scores = linear_scores(op);
  if (scores.dim(-1) == 1)
    fail("tools differ on the scores of a single row of coefficients; export a row for each class");
  Results results{Value(), post_transform(op, scores)};
  if (!op.find<std::vector<std::string>>("classlabels_strings").value_or(std::vector<std::string>{}).empty()) {
    op.ignore("classlabels_ints");
    results.why_missing = "the labels are strings; train on integer labels, or keep only the scores";
    return results;
  }
  const auto labels = op.required<std::vector<int64_t>>("classlabels_ints");
  if (std::ssize(labels) != scores.dim(-1)) fail("it has {} labels for {} classes", labels.size(), scores.dim(-1));
  const Value best = standard("ArgMax", {scores}, {{"axis", int64_t{-1}}, {"keepdims", int64_t{0}}})[0];
  results[0] = labels == integer_range(0, scores.dim(-1)) ? best : gather(integers(labels), best);
  return results;
}

Results linear_regressor(Op& op) {
  const Value scores = linear_scores(op);
  if (op.integer("targets", 1) != scores.dim(-1))
    fail("'targets' differs from its {} rows of coefficients", scores.dim(-1));
  return post_transform(op, scores);
}

Results scaler(Op& op) { return (relabel(op.input(0), DType::F32) - list(op, "offset", 0)) * list(op, "scale", 1); }

Results normalizer(Op& op) {
  const Value x = relabel(op.input(0), DType::F32);
  const std::string kind = op.choice("norm", {"MAX", "L1", "L2"});
  if (kind != "MAX") return standard("LpNormalization", {x}, {{"p", int64_t{kind == "L1" ? 1 : 2}}});
  const Value largest = reduce(Prim::ReduceMax, x, -1);
  return x / select(largest, largest, 1.0);
}

Results imputer(Op& op) {
  const Value& x = op.input(0);
  if (!is_float(x.dtype())) {
    const Value is_kept = x - whole(op.integer("replaced_value_int64", 0));
    return select(is_kept, x, integers(op.required<std::vector<int64_t>>("imputed_value_int64s")));
  }
  const float replaced = op.real("replaced_value_float", 0);
  const Value is_kept = std::isnan(replaced) ? is_number(x) : logical_not(equal(x, replaced));
  return select(is_kept, x, list(op, "imputed_value_floats", 0));
}

Results binarizer(Op& op) { return relabel(less(op.real("threshold", 0), op.input(0)), op.input(0).dtype()); }

Results array_feature_extractor(Op& op) {
  const Value &x = op.input(0), indices = op.if_taken(op.input(1));
  return standard("Gather", {x.rank() == 1 ? unsqueeze(x, 0) : x, reshape(indices, {indices.size()})},
                  {{"axis", int64_t{-1}}});
}

Results zip_map(Op& op) {
  op.ignore("classlabels_int64s");
  op.ignore("classlabels_strings");
  return samples(op);
}

constexpr auto kClassicalOperators = std::to_array<Operator>({
    {"LinearClassifier", 1, linear_classifier, "integer labels, and a row of coefficients for each"},
    {"LinearRegressor", 1, linear_regressor},
    {"Scaler", 1, scaler},
    {"Normalizer", 1, normalizer},
    {"Imputer", 1, imputer},
    {"Binarizer", 1, binarizer},
    {"ArrayFeatureExtractor", 2, array_feature_extractor},
    {"ZipMap", 1, zip_map, "gives the maps' values as a tensor, in the order of its labels"},
});

}  // namespace

OperatorFamily classical_operators() { return {"From scikit-learn", kClassicalOperators, {"ai.onnx.ml"}}; }

}  // namespace pimcc
