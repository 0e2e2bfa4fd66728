// An ONNX file as plain structures, so that only the reader has to include protobuf.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "frontend/onnx/element_types.h"
#include "ir/base/tensor.h"

namespace pimcc {

/// Decoded only when it is needed.
struct OnnxTensor {
  int32_t type_code = 0;
  std::function<Tensor()> load;
  Shape shape;
};

struct OnnxGraph;

/// Inside a function: the value of the calling node's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// monostate stands for the kinds that no supported operator takes.
using OnnxAttribute =
    std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, OnnxTensor, std::shared_ptr<const OnnxGraph>, AttributeReference>;
using OnnxAttributes = std::map<std::string, OnnxAttribute, std::less<>>;

struct OnnxNode {
  std::string name;                          // made up from the operator if the file has none
  std::string op_type;                       // after "domain." unless the domain is the standard one
  std::vector<std::string> inputs, outputs;  // an empty name leaves one out
  OnnxAttributes attributes;
};

struct OnnxDimension {
  int64_t extent = -1;  // negative if it is symbolic or unknown
  std::string symbol;
};

struct OnnxPort {
  std::string name;
  bool is_tensor = true;
  int32_t type_code = 0;
  std::optional<std::vector<OnnxDimension>> shape;
};

struct OnnxGraph {
  std::vector<OnnxNode> nodes;
  std::vector<OnnxPort> inputs, outputs;
  std::map<std::string, OnnxTensor> initializers;
};

struct OnnxFunction {
  OnnxGraph body;
  int64_t opset = 0;
  OnnxAttributes defaults;
  std::vector<std::string> attribute_names;  // those without a default
};

/// Tensors of which the file gives only the type and the shape. They load as missing tensors.
struct MissingData {
  int64_t tensors = 0;
  std::string first_name;
  std::set<std::string> files;  // of external data, which are absent
};

struct OnnxModel {
  std::string producer;
  int64_t opset = 0;  // of the standard domain
  OnnxGraph graph;
  std::map<std::string, OnnxFunction> functions;  // by the op_type of their calls
  MissingData missing;
  std::map<std::string, std::string> metadata;
};

/// External data is looked for beside `file`, which errors do not name.
OnnxModel parse_onnx(std::string_view bytes, const std::filesystem::path& file);

}  // namespace pimcc
