#include "frontend/onnx/onnx_model.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>

#include "frontend/onnx/foreign_files.h"
#include "frontend/onnx/tensor_proto.h"
#include "ir/base/error.h"

namespace pimcc {
namespace {

using onnx::AttributeProto;

// Fields that are newer than the protobuf classes.
constexpr int kFunctionDefaultsField = 11;
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionOverloadField = 13;

std::vector<std::string> unknown_strings(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      found.push_back(field.length_delimited());
  }
  return found;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified_name(const std::string& domain, const std::string& name,
                           const std::vector<std::string>& overload) {
  const std::string full = is_standard(domain) ? name : domain + "." + name;
  return overload.empty() || overload[0].empty() ? full : full + ":" + overload[0];
}

/// Of several imports of the standard domain, the highest counts.
int64_t standard_opset(const auto& imports, int64_t otherwise) {
  std::optional<int64_t> highest;
  for (const onnx::OperatorSetIdProto& entry : imports) {
    if (is_standard(entry.domain())) highest = std::max<int64_t>(highest.value_or(0), entry.version());
  }
  return highest.value_or(otherwise);
}

OnnxPort read_port(const onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  OnnxPort port{proto.name(), !proto.has_type() || proto.type().has_tensor_type(), type.elem_type()};
  if (!type.has_shape()) return port;
  auto& shape = port.shape.emplace();
  for (const auto& dimension : type.shape().dim()) {
    shape.push_back({dimension.has_dim_value() ? dimension.dim_value() : -1, dimension.dim_param()});
  }
  return port;
}

class ModelReader {
 public:
  ModelReader(const std::shared_ptr<const onnx::ModelProto>& proto, std::filesystem::path file)
      : owner_(proto), proto_(*proto), file_(std::move(file)) {}

  OnnxModel read() {
    OnnxModel model{proto_.producer_name(), standard_opset(proto_.opset_import(), 0), read_graph(proto_.graph())};
    for (const onnx::FunctionProto& function : proto_.functions()) {
      const auto overload = unknown_strings(function.unknown_fields(), kFunctionOverloadField);
      model.functions[qualified_name(function.domain(), function.name(), overload)] =
          read_function(function, model.opset);
    }
    model.missing = *missing_;
    for (const onnx::StringStringEntryProto& entry : proto_.metadata_props())
      model.metadata[entry.key()] = entry.value();
    return model;
  }

 private:
  OnnxFunction read_function(const onnx::FunctionProto& proto, int64_t model_opset) {
    OnnxFunction function{.opset = standard_opset(proto.opset_import(), model_opset)};
    function.attribute_names.assign(proto.attribute().begin(), proto.attribute().end());
    for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
    for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
    for (const onnx::NodeProto& node : proto.node()) add_node(function.body, node);
    for (const std::string& bytes : unknown_strings(proto.unknown_fields(), kFunctionDefaultsField)) {
      const auto attribute = std::make_shared<AttributeProto>();
      if (!attribute->ParseFromString(bytes))
        fail("the function '{}' is damaged; export the model again", proto.name());
      ModelReader reader = *this;
      reader.owner_ = attribute;
      function.defaults[attribute->name()] = reader.read_attribute(*attribute);
    }
    return function;
  }

  OnnxGraph read_graph(const onnx::GraphProto& proto) {
    OnnxGraph graph;
    for (const auto& port : proto.input()) graph.inputs.push_back(read_port(port));
    for (const auto& port : proto.output()) graph.outputs.push_back(read_port(port));
    for (const auto& tensor : proto.initializer()) graph.initializers[tensor.name()] = read_tensor(tensor);
    for (const auto& sparse : proto.sparse_initializer()) {
      graph.initializers[sparse.values().name()].load = []() -> Tensor {
        fail("sparse tensors are not supported; export the model with dense weights");
      };
    }
    for (const auto& node : proto.node()) add_node(graph, node);
    return graph;
  }

  void add_node(OnnxGraph& graph, const onnx::NodeProto& proto) {
    OnnxNode node{
        proto.name().empty() ? fmt::format("{}_{}", proto.op_type(), graph.nodes.size()) : proto.name(),
        qualified_name(proto.domain(), proto.op_type(), unknown_strings(proto.unknown_fields(), kNodeOverloadField)),
        {proto.input().begin(), proto.input().end()},
        {proto.output().begin(), proto.output().end()}};
    for (const AttributeProto& attribute : proto.attribute())
      node.attributes[attribute.name()] = read_attribute(attribute);
    graph.nodes.push_back(std::move(node));
  }

  OnnxAttribute read_attribute(const AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    switch (proto.type()) {
      case AttributeProto::INT:
        return int64_t{proto.i()};
      case AttributeProto::FLOAT:
        return proto.f();
      case AttributeProto::STRING:
        return proto.s();
      case AttributeProto::INTS:
        return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case AttributeProto::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case AttributeProto::STRINGS:
        return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case AttributeProto::TENSOR:
        return read_tensor(proto.t());
      case AttributeProto::GRAPH:
        return std::make_shared<const OnnxGraph>(read_graph(proto.g()));
      default:
        return {};
    }
  }

  OnnxTensor read_tensor(const onnx::TensorProto& proto) {
    const std::shared_ptr<const onnx::TensorProto> kept(owner_, &proto);
    OnnxTensor tensor{proto.data_type(),
                      [kept, file = file_] { return decode_tensor(*kept, file); },
                      {proto.dims().begin(), proto.dims().end()}};
    const std::optional<std::string> absent_file = find_missing_data(proto, file_);
    if (!absent_file) return tensor;
    if (++missing_->tensors == 1) missing_->first_name = proto.name();
    if (!absent_file->empty()) missing_->files.insert(*absent_file);
    tensor.load = [code = proto.data_type(), shape = tensor.shape, id = static_cast<uint64_t>(missing_->tensors)] {
      element_count(shape);  // refuses one that is out of range
      return Tensor{.dtype = dtype_of_onnx(code), .shape = shape, .missing_id = id};
    };
    return tensor;
  }

  std::shared_ptr<MissingData> missing_ = std::make_shared<MissingData>();  // copies of the reader share it
  std::shared_ptr<const void> owner_;                                       // of the message being read
  const onnx::ModelProto& proto_;
  std::filesystem::path file_;
};

}  // namespace

OnnxModel parse_onnx(std::string_view bytes, const std::filesystem::path& file) {
  const google::protobuf::LogSilencer silencer;
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT32_MAX || !proto->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !proto->has_graph()) {
    const std::string kind = describe_foreign_file(bytes);
    if (!kind.empty()) fail("this is not an ONNX model but {}", kind);
    fail("this is not an ONNX model, or it is damaged or cut short; export or copy it again");
  }
  if (proto->opset_import().empty())
    fail("the model names no opset, so it is damaged or cut short; export or copy it again");
  return ModelReader(proto, file).read();
}

}  // namespace pimcc
