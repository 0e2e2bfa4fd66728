// JSON, .npy, files, comparisons and text for people.
#include <cmath>

#include "ir/base/compare.h"
#include "ir/base/json.h"
#include "ir/base/npy.h"
#include "ir/base/text.h"
#include "tests/support/refusals.h"

namespace pimcc {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST_CASE("JSON keeps its order, its numbers and its text") {
  const Json json =
      Json::object().set("z", 0.1).set("a", int64_t{1} << 60).set("name", "é\"\n</b>").set("list", std::vector{1, 2});
  CHECK(json.dump() == R"({"z": 0.1, "a": 1152921504606846976, "name": "é\"\n</b>", "list": [1, 2]})");
  CHECK(Json::parse(json.pretty(), "text") == json);
  CHECK(Json(NAN).dump() == "null");
  CHECK(json_quote("a\xff") == "\"a\xEF\xBF\xBD\"");
}

TEST_CASE("JSON may have a byte-order mark, CRLF and comments") {
  CHECK(Json::parse("\xEF\xBB\xBF// mine\r\n{\"a\": /* one */ 1}\r\n", "text").at("a").as_int() == 1);
}

TEST_CASE("JSON errors name the source or the key") {
  CHECK_REFUSAL("my.json: not valid JSON", Json::parse("{\"a\": 1,}", "my.json"));
  CHECK_REFUSAL("nested over", Json::parse(std::string(100000, '['), "deep"));
  const Json json = Json::parse(R"({"a": {"b": 1.5}})", "text");
  CHECK_REFUSAL("'b' must be a whole number", json.at("a").at("b").as_int());
  CHECK_REFUSAL("'c' is missing from 'a'", json.at("a").at("c"));
}

TEST_CASE("every type survives .npy") {
  for (int type = 0; type <= static_cast<int>(DType::Bool); ++type) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3}}) {
      Tensor tensor = Tensor::zeros(static_cast<DType>(type), shape);
      if (!tensor.floats.empty()) tensor.floats.back() = -1.5;
      if (!tensor.ints.empty()) tensor.ints.back() = 1;
      CHECK(parse_npy(to_npy(tensor), "text") == tensor);
    }
  }
}

TEST_CASE(".npy may be big-endian and in Fortran order") {
  const Tensor tensor = parse_npy(
      npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\xff\xfa"s), "text");
  CHECK(tensor.ints == std::vector<int64_t>{1, 2, 3, 4, 5, -6});
}

TEST_CASE("a bad .npy file is named for what it is") {
  const auto header = [](const char* type, const char* shape) {
    return npy(fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}}}", type, shape), "1234");
  };
  CHECK_REFUSAL("x.npy: not a .npy file", parse_npy("1,2,3", "x.npy"));
  CHECK_REFUSAL(".npz", parse_npy("PK\3\4", "x"));
  CHECK_REFUSAL("cut short: 4 bytes of data instead of 8", parse_npy(header("<f4", "(2,)"), "x"));
  CHECK_REFUSAL("cut short in its header", parse_npy(header("<f4", "(1,)").substr(0, 20), "x"));
  CHECK_REFUSAL("'<c8' is not supported", parse_npy(header("<c8", "(1,)"), "x"));
  CHECK_REFUSAL("over the limit", parse_npy(header("<f4", "(1000000, 1000000)"), "x"));
  CHECK_REFUSAL("shape is damaged", parse_npy(header("<f4", "(a,)"), "x"));
}

TEST_CASE("a file that is never committed leaves the earlier one") {
  const testing::TemporaryFolder folder;
  write_file(folder / "a", "earlier");
  OutputFile(folder / "a").write("half");
  CHECK(read_file(folder / "a") == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  CHECK_REFUSAL("No such file", read_file(folder / "b"));
  CHECK_REFUSAL("Is a directory", read_file(folder.path()));
}

TEST_CASE("gzip round-trips, and a cut file is refused") {
  const testing::TemporaryFolder folder;
  std::string text;
  for (int i = 0; i < 400000; ++i) text += std::to_string(i);
  write_gzipped(folder / "a.gz", text);
  CHECK((read_maybe_gzipped(folder / "a.gz") == text));
  write_file(folder / "a.gz", read_file(folder / "a.gz").substr(0, 1000));
  CHECK_REFUSAL("a.gz", read_maybe_gzipped(folder / "a.gz"));
}

TEST_CASE("a mismatch names the output, the worst index and both values") {
  const Tensor expected{DType::F32, {2, 2}, {1000, 0, NAN, INFINITY}, {}};
  CHECK(compare_tensors("y", {DType::F32, {2, 2}, {1000.5, 0, NAN, INFINITY}, {}}, expected).match);
  const Comparison wrong = compare_tensors("y", {DType::F32, {2, 2}, {1000.5, 0.25, NAN, INFINITY}, {}}, expected);
  CHECK(wrong.message == "'y' differs in 1 of 4 elements; worst at [0, 1]: got 0.25, expected 0");
  CHECK(wrong.max_abs_error == 0.5);
  CHECK_FALSE(compare_tensors("y", {DType::F32, {2, 2}, {NAN, 0, NAN, INFINITY}, {}}, expected).match);
  CHECK_FALSE(compare_tensors("y", {DType::F32, {2, 2}, {1000, 0, NAN, 1}, {}}, expected).match);
  CHECK_FALSE(compare_tensors("y", {DType::F32, {4}, expected.floats, {}}, expected).match);
}

TEST_CASE("text for people") {
  CHECK(did_you_mean("adc.bit", {"dac.bits", "adc.bits"}) == "; did you mean 'adc.bits'?");
  CHECK(did_you_mean("colour", {"adc.bits"}).empty());
  CHECK(format_time(1250000) == "1.25 ms");
  CHECK(format_energy(999) == "999 pJ");
  CHECK(format_bytes(65536) == "64 KiB");
  CHECK(format_count(-123456) == "-123,456");
}

}  // namespace
}  // namespace pimcc
