// From an ONNX file to the graph level.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/builder.h"

namespace pimcc {

struct ImportOptions {
  std::map<std::string, Shape> shapes;      // by input: fixes or overrides its shape
  std::map<std::string, Tensor> constants;  // by input: takes its place
  std::vector<std::string> cut;             // tensors that become the outputs, in place of the model's own

  /// Given the names of the model's inputs, returns a sample of each that the caller has one for. A sample gives
  /// its input's shape, and takes the input's place if the compiler must know its value.
  std::function<std::vector<std::optional<Tensor>>(const std::vector<std::string>& names)> samples;

  std::vector<std::string> weights;             // inputs that are weights: with their samples' values, or else missing
  std::vector<std::string> ignored_attributes;  // that another tool left on standard nodes

  std::optional<int64_t> batch;  // the leading dimension of every input, where it is symbolic

  /// Sees each constant that meets a run-time value, by its tensor's name, and returns what is to take its place.
  /// `op_type` is that of the node that reads it, or empty if the node has worked it out itself.
  std::function<Value(const std::string& name, std::string_view op_type, const Value& constant, Builder& builder)>
      replace_constant;

  /// Whether any is given, apart from the two functions.
  bool changes_model() const {
    return !shapes.empty() || !constants.empty() || !cut.empty() || !weights.empty() || !ignored_attributes.empty() ||
           batch;
  }
};

/// Lists every node that cannot be imported in one UserError. `notes` gains what was decided for the user.
Graph import_onnx(const std::filesystem::path& file, const ImportOptions& options, std::vector<std::string>& notes);

/// One node of the model.
struct SurveyedNode {
  std::string name;
  std::string op_type;
  int32_t layer = 0;          // in the survey's graph
  std::vector<Type> results;  // empty if it was not imported
  std::string problem;        // why it cannot be imported; empty too if only an earlier node is at fault
};

struct ModelSurvey {
  std::string producer;
  int64_t opset = 0;
  std::vector<SurveyedNode> nodes;  // those that the outputs need
  Graph graph;                      // with problems: the part before them
  std::string refusal;              // what import_onnx would say, or nothing
};

/// Imports as much as it can. `bytes` are those of `file`, beside which external data is looked for.
ModelSurvey survey_onnx(std::string_view bytes, const std::filesystem::path& file, const ImportOptions& options,
                        std::vector<std::string>& notes);

}  // namespace pimcc
