#include "frontend/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "frontend/foreign_files.h"
#include "frontend/onnx_model.h"
#include "ir/support/arithmetic.h"
#include "ir/support/files.h"
#include "ir/support/npy.h"

namespace pimcc {
namespace {

using onnx::TensorProto;

// Newer than the protobuf classes.
constexpr int32_t kUint4 = 21;
constexpr int32_t kInt4 = 22;

float from_float16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float magnitude =
      std::ldexp(static_cast<float>(exponent == 0 ? fraction : fraction + 1024), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

/// Whether a symbolic link leads out of the owner's folder. Download caches link a model and its data into one
/// store, so the folder that the owner really lies in counts too.
bool is_linked_away(const std::filesystem::path& file, const std::filesystem::path& owner) {
  std::error_code ignored;
  const auto real = [&](const std::filesystem::path& path) { return std::filesystem::canonical(path, ignored); };
  const auto leaves = [&](const std::filesystem::path& folder) {
    const std::filesystem::path inside = real(file).lexically_relative(folder);
    return !inside.empty() && *inside.begin() == "..";
  };
  return leaves(real(owner.parent_path() / ".")) && leaves(real(owner).parent_path());
}

int64_t parse_position(const std::string& text) {
  int64_t value = -1;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (value < 0 || result.ptr != text.data() + text.size())
    fail("'{}' is not an offset or a length of external data", text);
  return value;
}

MappedFile map_external_data(const TensorProto& proto, const std::filesystem::path& owner) {
  std::filesystem::path location;
  int64_t offset = 0;
  int64_t length = -1;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = std::filesystem::path(entry.value()).lexically_normal();
    if (entry.key() == "offset") offset = parse_position(entry.value());
    if (entry.key() == "length") length = parse_position(entry.value());
  }
  const std::filesystem::path file = owner.parent_path() / location;
  if (location.empty() || location.is_absolute() || *location.begin() == ".." || is_linked_away(file, owner)) {
    fail("the external data '{}' is outside the model's folder; save the model again with its data beside it",
         location.string());
  }
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    fail("the external data file '{}' is missing; copy it beside the model", file.string());
  }
  MappedFile mapped = map_file(file);
  const auto size = static_cast<int64_t>(mapped.bytes.size());
  if (offset > size || length > size - offset) {
    const std::string kind = describe_foreign_file(mapped.bytes);
    fail("the external data file '{}' {}", file.string(), kind.empty() ? "is cut short; copy it again" : "is " + kind);
  }
  mapped.bytes = mapped.bytes.substr(offset, length < 0 ? size : length);
  return mapped;
}

/// The elements are in `raw` if there is any, else in the typed field.
template <typename Stored, typename Element, typename Field, typename Convert>
void unpack(std::string_view raw, const Field& field, int64_t count, std::vector<Element>& out, Convert convert) {
  const int64_t bytes = raw.empty() ? field.size() * int64_t{sizeof(Stored)} : std::ssize(raw);
  if (bytes != count * int64_t{sizeof(Stored)}) {
    fail("it holds {} bytes, but its shape needs {}; the file is damaged", bytes, count * sizeof(Stored));
  }
  if constexpr (std::is_same_v<Element, float>) out = Tensor::zeros(DType::F32, {count}).floats;
  out.resize(count);
  if (raw.empty()) {
    for (int i = 0; i < count; ++i) out[i] = convert(static_cast<Stored>(field[i]));
    return;
  }
  if constexpr (std::is_same_v<Stored, Element>) {
    std::memcpy(out.data(), raw.data(), raw.size());
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, raw.data() + i * sizeof(Stored), sizeof(Stored));
    out[i] = convert(stored);
  }
}

void unpack_nibbles(const TensorProto& proto, std::string_view raw, int64_t count, std::vector<int64_t>& out) {
  std::vector<int64_t> pairs;
  unpack<uint8_t>(raw, proto.int32_data(), ceil_div(count, 2), pairs, std::identity());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t nibble = pairs[i / 2] >> (i % 2 * 4) & 15;
    out.push_back(proto.data_type() == kInt4 && nibble >= 8 ? nibble - 16 : nibble);
  }
}

void unpack_elements(const TensorProto& proto, std::string_view raw, Tensor& tensor) {
  const int64_t count = element_count(tensor.shape);
  const auto& small = proto.int32_data();
  const auto real = [](auto stored) { return static_cast<float>(stored); };
  const auto whole = [](auto stored) { return static_cast<int64_t>(stored); };
  switch (proto.data_type()) {
    case TensorProto::FLOAT:
      return unpack<float>(raw, proto.float_data(), count, tensor.floats, real);
    case TensorProto::DOUBLE:
      return unpack<double>(raw, proto.double_data(), count, tensor.floats, real);
    case TensorProto::FLOAT16:
      return unpack<uint16_t>(raw, small, count, tensor.floats, from_float16);
    case TensorProto::BFLOAT16:
      return unpack<uint16_t>(raw, small, count, tensor.floats, from_bfloat16);
    case TensorProto::INT8:
      return unpack<int8_t>(raw, small, count, tensor.ints, whole);
    case TensorProto::INT16:
      return unpack<int16_t>(raw, small, count, tensor.ints, whole);
    case TensorProto::INT32:
      return unpack<int32_t>(raw, small, count, tensor.ints, whole);
    case TensorProto::INT64:
      return unpack<int64_t>(raw, proto.int64_data(), count, tensor.ints, whole);
    case TensorProto::BOOL:
    case TensorProto::UINT8:
      return unpack<uint8_t>(raw, small, count, tensor.ints, whole);
    case TensorProto::UINT16:
      return unpack<uint16_t>(raw, small, count, tensor.ints, whole);
    case TensorProto::UINT32:
      return unpack<uint32_t>(raw, proto.uint64_data(), count, tensor.ints, whole);
    case TensorProto::UINT64:
      return unpack<uint64_t>(raw, proto.uint64_data(), count, tensor.ints, whole);
    default:
      return unpack_nibbles(proto, raw, count, tensor.ints);
  }
}

}  // namespace

DType dtype_of_onnx(int64_t code) {
  switch (code) {
    case TensorProto::FLOAT:
      return DType::F32;
    case TensorProto::FLOAT16:
      return DType::F16;
    case TensorProto::DOUBLE:
      return DType::F64;
    case kInt4:
    case TensorProto::INT8:
      return DType::I8;
    case TensorProto::INT16:
      return DType::I16;
    case TensorProto::INT32:
      return DType::I32;
    case TensorProto::INT64:
      return DType::I64;
    case kUint4:
    case TensorProto::UINT8:
      return DType::U8;
    case TensorProto::UINT16:
      return DType::U16;
    case TensorProto::UINT32:
      return DType::U32;
    case TensorProto::UINT64:
      return DType::U64;
    case TensorProto::BOOL:
      return DType::Bool;
    default:
      break;
  }
  const bool is_named = code > 0 && code <= TensorProto::DataType_MAX;
  fail("the element type {} is not supported; export the model with float32, float16 or integer tensors",
       is_named ? TensorProto::DataType_Name(static_cast<TensorProto::DataType>(code)) : std::to_string(code));
}

std::optional<std::pair<int64_t, int64_t>> four_bit_range(int64_t code) {
  if (code == kUint4) return {{0, 15}};
  if (code == kInt4) return {{-8, 7}};
  return std::nullopt;
}

std::optional<std::string> find_missing_data(const TensorProto& proto, const std::filesystem::path& owner) {
  if (std::ranges::find(proto.dims(), 0) != proto.dims().end()) return std::nullopt;
  if (proto.data_location() != TensorProto::EXTERNAL) {
    const int typed_values = proto.float_data_size() + proto.double_data_size() + proto.int32_data_size() +
                             proto.int64_data_size() + proto.uint64_data_size() + proto.string_data_size();
    if (proto.raw_data().empty() && typed_values == 0) return "";
    return std::nullopt;
  }
  for (const auto& entry : proto.external_data()) {
    if (entry.key() != "location") continue;
    std::error_code ignored;
    const std::filesystem::path location = std::filesystem::path(entry.value()).lexically_normal();
    // What lies outside the model's folder is not even looked for.
    const bool is_inside = !location.empty() && !location.is_absolute() && *location.begin() != "..";
    const bool is_absent = is_inside && std::filesystem::status(owner.parent_path() / location, ignored).type() ==
                                            std::filesystem::file_type::not_found;
    return is_absent ? std::optional(entry.value()) : std::nullopt;
  }
  return "";
}

Tensor decode_tensor(const TensorProto& proto, const std::filesystem::path& owner) {
  Tensor tensor{proto.data_type() == TensorProto::BFLOAT16 ? DType::F32 : dtype_of_onnx(proto.data_type()),
                {proto.dims().begin(), proto.dims().end()}};
  const bool is_external = proto.data_location() == TensorProto::EXTERNAL;
  const MappedFile data = is_external ? map_external_data(proto, owner) : MappedFile{nullptr, proto.raw_data()};
  unpack_elements(proto, data.bytes, tensor);
  return tensor;
}

Tensor read_tensor_proto(const std::filesystem::path& file) {
  TensorProto proto;
  const std::string bytes = read_file(file);
  try {
    if (!proto.ParseFromString(bytes) || !proto.has_data_type())
      fail("this is not an ONNX tensor; give a TensorProto or a .npy file");
    return decode_tensor(proto, file);
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

Tensor read_tensor_file(const std::filesystem::path& file) {
  return file.extension() == ".pb" ? read_tensor_proto(file) : read_npy(file);
}

}  // namespace pimcc
