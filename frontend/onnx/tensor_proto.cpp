#include "frontend/onnx/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "frontend/onnx/element_types.h"
#include "frontend/onnx/foreign_files.h"
#include "ir/base/arithmetic.h"
#include "ir/base/files.h"
#include "ir/base/npy.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

using onnx::TensorProto;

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
  const Shape shape(proto.dims().begin(), proto.dims().end());
  int64_t length = ceil_div(element_count(shape) * stored_bits_of_onnx(proto.data_type()), 8);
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
  mapped.bytes = mapped.bytes.substr(offset, length);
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

/// Integers of which a byte holds several, the first in its lowest bits.
void unpack_narrow(const TensorProto& proto, std::string_view raw, int64_t count, Tensor& tensor) {
  const int64_t bits = stored_bits_of_onnx(proto.data_type()), per_byte = 8 / bits;
  const auto [lowest, highest] = dtype_range(tensor.dtype);
  std::vector<uint8_t> bytes;
  unpack<uint8_t>(raw, proto.int32_data(), ceil_div(count, per_byte), bytes, std::identity());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t code = bytes[i / per_byte] >> (i % per_byte * bits) & (highest - lowest);
    tensor.ints.push_back(code > highest ? code + 2 * lowest : code);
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
      return unpack_narrow(proto, raw, count, tensor);
  }
}

/// ONNX's sequences and optionals keep their name where a tensor has its shape, and their tensors in its segment.
bool is_container(const TensorProto& proto, std::string_view bytes) {
  constexpr char kFirstFieldAsText = 0x0A;
  const auto is_letter = [](int64_t code) { return code >= ' ' && code <= '~'; };
  return proto.has_segment() || (bytes.starts_with(kFirstFieldAsText) && !proto.dims().empty() &&
                                 proto.raw_data().empty() && std::ranges::all_of(proto.dims(), is_letter));
}

}  // namespace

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
  Tensor tensor{dtype_of_onnx(proto.data_type()), {proto.dims().begin(), proto.dims().end()}};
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
    if (is_container(proto, bytes)) {
      fail(
          "{}: it holds a sequence or an optional, but only tensors can be inputs and outputs; export the model "
          "with tensors at its ports",
          file.string());
    }
    fail("{}: {}", file.string(), error.what());
  }
}

Tensor read_tensor_file(const std::filesystem::path& file) {
  return file.extension() == ".pb" ? read_tensor_proto(file) : read_npy(file);
}

}  // namespace pimcc
