#include "tools/driver/tensor_files.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "frontend/onnx/tensor_proto.h"
#include "ir/base/npz.h"
#include "ir/base/text.h"

namespace pimcc::api {
namespace {

template <typename Number>
bool reads_as(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

/// Whole numbers are integers however they are written, since a float32 would round the large ones.
std::optional<Tensor> parse_scalar(const std::string& text) {
  const auto whole = [](int64_t number) { return Tensor{DType::I64, {}, {}, {number}}; };
  if (text == "true" || text == "false") return whole(text == "true" ? 1 : 0);
  if (int64_t integer = 0; reads_as(text, integer)) return whole(integer);
  double real = 0;
  if (!reads_as(text, real)) return std::nullopt;
  if (real == std::floor(real) && std::abs(real) < 0x1p63) return whole(static_cast<int64_t>(real));
  return Tensor{DType::F32, {}, {static_cast<float>(real)}, {}};
}

}  // namespace

Tensor read_named_tensor(const std::filesystem::path& file, const std::string& name) {
  return file.extension() == ".pb" ? read_tensor_file(file) : read_array(file, {name});
}

Tensor read_constant(const std::string& text, const std::string& name) {
  const std::optional<Tensor> scalar = parse_scalar(lower_case(trim(text)));
  std::error_code ignored;
  return scalar && !std::filesystem::is_regular_file(text, ignored) ? *scalar : read_named_tensor(text, name);
}

}  // namespace pimcc::api
