// A JSON value that is quick to compile. nlohmann_json does the parsing, inside json.cpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pimcc {

/// Objects keep their keys in order. A wrong type or a missing key is a UserError that names the key.
///
///     Json report = Json::object().set("cores", 4).set("layers", Json::array().push("conv1"));
class Json {
 public:
  enum class Kind : uint8_t { Null, Bool, Integer, Real, String, Array, Object };

  Json() = default;
  Json(bool value) : kind_(Kind::Bool), integer_(value ? 1 : 0) {}
  template <std::integral T>
  Json(T value) : kind_(Kind::Integer), integer_(static_cast<int64_t>(value)) {}
  Json(double value) : kind_(Kind::Real), real_(value) {}
  Json(std::string value) : kind_(Kind::String), text_(std::move(value)) {}
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  template <typename T>
  Json(const std::vector<T>& values) : kind_(Kind::Array), items_(values.begin(), values.end()) {}
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json object();
  static Json array();
  /// Takes a byte-order mark and comments. Errors begin with `source`.
  static Json parse(std::string_view text, std::string_view source);
  static Json read(const std::filesystem::path& file);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::Null; }
  bool is_number() const { return kind_ == Kind::Integer || kind_ == Kind::Real; }
  bool is_string() const { return kind_ == Kind::String; }
  bool is_array() const { return kind_ == Kind::Array; }
  bool is_object() const { return kind_ == Kind::Object; }

  bool as_bool() const;
  int64_t as_int() const;
  double as_double() const;
  const std::string& as_string() const;
  std::vector<int64_t> as_ints() const;
  /// The elements of an array.
  const std::vector<Json>& items() const;
  /// The values of an object; each knows its key().
  const std::vector<Json>& members() const;
  const std::string& key() const { return key_; }

  /// Null if the object has no such key.
  const Json* find(std::string_view key) const;
  const Json& at(std::string_view key) const;

  /// Adds or replaces a member.
  Json& set(std::string_view key, Json value) &;
  Json&& set(std::string_view key, Json value) && { return std::move(set(key, std::move(value))); }
  /// Removes those of the members that it has.
  Json& erase(std::initializer_list<std::string_view> keys);
  /// The object under `key`, added if it is missing.
  Json& child(std::string_view key);
  /// Sets every member of `other`.
  Json& merge(const Json& other);
  Json& push(Json value) &;
  Json&& push(Json value) && { return std::move(push(std::move(value))); }

  /// One line. Infinities and NaNs become null.
  std::string dump() const;
  /// Indented, with short values on one line, and a final newline.
  std::string pretty() const;

  bool operator==(const Json& other) const;

 private:
  friend class JsonBuilder;
  [[noreturn]] void wrong_type(std::string_view wanted) const;
  void write(std::string& out, int indent) const;

  Kind kind_ = Kind::Null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string key_;
  std::string text_;
  std::vector<Json> items_;
};

/// A JSON string literal. Invalid UTF-8 is replaced.
std::string json_quote(std::string_view text);

}  // namespace pimcc
