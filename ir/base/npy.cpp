#include "ir/base/npy.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "ir/base/enum_table.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr auto kTypeCodes = enum_table<DType, std::string_view>({
    {DType::F32, "f4"},
    {DType::F16, "f2"},
    {DType::F64, "f8"},
    {DType::I8, "i1"},
    {DType::I16, "i2"},
    {DType::I32, "i4"},
    {DType::I64, "i8"},
    {DType::U8, "u1"},
    {DType::U16, "u2"},
    {DType::U32, "u4"},
    {DType::U64, "u8"},
    {DType::Bool, "b1"},
    // numpy lacks these, so they are written as the next type that holds them.
    {DType::BF16, "f4"},
    {DType::I4, "i1"},
    {DType::U4, "u1"},
    {DType::I2, "i1"},
    {DType::U2, "u1"},
});

/// Calls `visit` with a value of the C++ type that stores `dtype`.
template <typename Visit>
void with_stored_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::F32:
    case DType::BF16:
      return visit(float{});
    case DType::F16:
      return visit(Eigen::half{});
    case DType::F64:
      return visit(double{});
    case DType::I2:
    case DType::I4:
    case DType::I8:
      return visit(int8_t{});
    case DType::I16:
      return visit(int16_t{});
    case DType::I32:
      return visit(int32_t{});
    case DType::I64:
      return visit(int64_t{});
    case DType::U16:
      return visit(uint16_t{});
    case DType::U32:
      return visit(uint32_t{});
    case DType::U64:
      return visit(uint64_t{});
    case DType::U2:
    case DType::U4:
    case DType::U8:
    case DType::Bool:
      return visit(uint8_t{});
  }
}

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view header_value(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail("the .npy header has no '{}'", key);
  return trim(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) fail("the .npy header's shape is damaged");
  Shape shape;
  for (const std::string& part : split(text.substr(1, close - 1), ',')) {
    const std::string_view digits = trim(part);
    if (digits.empty()) continue;
    if (std::from_chars(digits.begin(), digits.end(), shape.emplace_back()).ec != std::errc()) {
      fail("the .npy header's shape is damaged");
    }
  }
  if (std::ssize(shape) > limits::kRank) fail("{} dimensions are over the limit of {}", shape.size(), limits::kRank);
  return shape;
}

template <typename T>
void to_row_major(std::vector<T>& values, const Shape& shape) {
  const std::vector<T> source = values;
  const Shape strides = row_major_strides(shape);
  Shape index(shape.size());
  int64_t target = 0;
  for (const T value : source) {
    values[target] = value;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape[axis]) break;
      target -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

void decode(std::string_view data, bool big_endian, Tensor& tensor) {
  with_stored_type(tensor.dtype, [&]<typename T>(T value) {
    std::array<char, sizeof(T)> raw{};
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      std::memcpy(raw.data(), data.data() + i * sizeof(T), sizeof(T));
      if (big_endian) std::reverse(raw.begin(), raw.end());
      std::memcpy(static_cast<void*>(&value), raw.data(), sizeof(T));
      if constexpr (std::is_same_v<T, uint64_t>) {
        tensor.ints[i] = static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
      } else if constexpr (std::is_integral_v<T>) {
        tensor.ints[i] = +value;
      } else {
        tensor.floats[i] = static_cast<float>(value);
      }
    }
  });
}

Tensor parse(std::string_view bytes) {
  if (bytes.starts_with("PK")) fail("this is a zip archive such as .npz; save one array with numpy.save");
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) fail("not a .npy file; save the array with numpy.save");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) fail(".npy version {} is not supported; save it as version 1 to 3", version);
  const size_t start = version == 1 ? 10 : 12;
  uint32_t header_size = 0;
  std::memcpy(&header_size, bytes.data() + 8, start - 8);
  if (header_size > bytes.size() - start) fail("the file is cut short in its header");
  const std::string_view header = bytes.substr(start, header_size);
  const std::string_view data = bytes.substr(start + header_size);

  const std::string_view type = header_value(header, "descr");
  const auto* code = type.size() < 5 || type[4] != type[0]
                         ? kTypeCodes.end()
                         : std::find(kTypeCodes.begin(), kTypeCodes.end(), type.substr(2, 2));
  if (code == kTypeCodes.end()) {
    fail("the element type {} is not supported; convert the array with astype('float32')",
         type.substr(0, std::min<size_t>(type.find(','), 20)));
  }
  Shape shape = parse_shape(header_value(header, "shape"));
  const int64_t needed = element_count(shape) * ((*code)[1] - '0');
  if (std::ssize(data) < needed) fail("the file is cut short: {} bytes of data instead of {}", data.size(), needed);

  Tensor tensor = Tensor::zeros(static_cast<DType>(code - kTypeCodes.begin()), std::move(shape));
  decode(data, type[1] == '>', tensor);
  if (header_value(header, "fortran_order").starts_with("True")) {
    to_row_major(tensor.floats, tensor.shape);
    to_row_major(tensor.ints, tensor.shape);
  }
  return tensor;
}

}  // namespace

Tensor parse_npy(std::string_view bytes, std::string_view source) {
  try {
    return parse(bytes);
  } catch (const UserError& error) {
    fail("{}: {}", source, error.what());
  }
}

Tensor read_npy(const std::filesystem::path& file) { return parse_npy(read_file(file), file.string()); }

std::string to_npy(const Tensor& tensor) {
  std::string dimensions;
  for (const int64_t extent : tensor.shape) dimensions += fmt::format("{}, ", extent);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                   kTypeCodes.at(static_cast<size_t>(tensor.dtype)), dimensions);
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  std::string bytes(kMagic);
  bytes.append({1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)}).append(header);
  with_stored_type(tensor.dtype, [&]<typename T>(T value) {
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(tensor.ints[i]);
      } else {
        value = static_cast<T>(tensor.floats[i]);
      }
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    }
  });
  return bytes;
}

void write_npy(const std::filesystem::path& file, const Tensor& tensor) { write_file(file, to_npy(tensor)); }

}  // namespace pimcc
