#include "ir/base/json.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"

namespace pimcc {

/// Receives nlohmann_json's parse events.
class JsonBuilder {
 public:
  explicit JsonBuilder(std::string_view source) : source_(source) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return value > INT64_MAX ? add(static_cast<double>(value)) : add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }
  bool start_object(size_t /*size*/) { return open(Json::object()); }
  bool start_array(size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    const bool closes_early = what.find("unexpected '}'; expected string") != std::string_view::npos ||
                              what.find("unexpected ']'; expected '['") != std::string_view::npos;
    fail("{}: not valid JSON: {}{}", source_, what.substr(what.find("] ") + 2, 200),
         closes_early ? "; remove the comma before it" : "");
  }

  Json root;

 private:
  bool add(Json value) {
    if (open_.empty()) {
      root = std::move(value);
    } else {
      Json& parent = *open_.back();
      value.key_ = parent.is_object() ? key_ : parent.key_;
      parent.items_.push_back(std::move(value));
    }
    return true;
  }
  bool open(Json value) {
    if (std::ssize(open_) >= limits::kNesting) fail("{}: JSON nested over {} deep", source_, limits::kNesting);
    add(std::move(value));
    open_.push_back(open_.empty() ? &root : &open_.back()->items_.back());
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view source_;
  std::string key_;
  std::vector<Json*> open_;
};

Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object() {
  Json json;
  json.kind_ = Kind::Object;
  return json;
}

Json Json::array() {
  Json json;
  json.kind_ = Kind::Array;
  return json;
}

Json Json::parse(std::string_view text, std::string_view source) {
  if (text.empty()) fail("{}: not valid JSON: it is empty", source);
  JsonBuilder builder(source);
  nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json, true, /*ignore_comments=*/true);
  return std::move(builder.root);
}

Json Json::read(const std::filesystem::path& file) { return parse(read_file(file), file.string()); }

void Json::wrong_type(std::string_view wanted) const {
  fail("{} must be {}, not {}", key_.empty() ? "the value" : "'" + key_ + "'", wanted, dump().substr(0, 60));
}

bool Json::as_bool() const {
  if (kind_ != Kind::Bool) wrong_type("true or false");
  return integer_ != 0;
}

int64_t Json::as_int() const {
  if (kind_ == Kind::Real && real_ == std::floor(real_) && std::abs(real_) < 9e18) return static_cast<int64_t>(real_);
  if (kind_ != Kind::Integer) wrong_type("a whole number");
  return integer_;
}

double Json::as_double() const {
  if (!is_number()) wrong_type("a number");
  return kind_ == Kind::Real ? real_ : static_cast<double>(integer_);
}

const std::string& Json::as_string() const {
  if (!is_string()) wrong_type("a string");
  return text_;
}

std::vector<int64_t> Json::as_ints() const {
  std::vector<int64_t> values;
  for (const Json& item : items()) values.push_back(item.as_int());
  return values;
}

const std::vector<Json>& Json::items() const {
  if (!is_array()) wrong_type("an array");
  return items_;
}

const std::vector<Json>& Json::members() const {
  if (!is_object()) wrong_type("an object");
  return items_;
}

const Json* Json::find(std::string_view key) const {
  const auto found = std::find_if(members().rbegin(), members().rend(), [&](const Json& m) { return m.key_ == key; });
  return found == members().rend() ? nullptr : &*found;
}

const Json& Json::at(std::string_view key) const {
  const Json* member = find(key);
  if (member == nullptr) fail("the key '{}' is missing{}", key, key_.empty() ? "" : " from '" + key_ + "'");
  return *member;
}

Json& Json::set(std::string_view key, Json value) & {
  value.key_ = key;
  if (const Json* member = find(key)) {
    items_[member - items_.data()] = std::move(value);
  } else {
    items_.push_back(std::move(value));
  }
  return *this;
}

Json& Json::erase(std::initializer_list<std::string_view> keys) {
  if (!is_object()) wrong_type("an object");
  std::erase_if(items_, [&](const Json& member) { return std::ranges::find(keys, member.key_) != keys.end(); });
  return *this;
}

Json& Json::child(std::string_view key) {
  if (find(key) == nullptr) set(key, object());
  return items_[find(key) - items_.data()];
}

Json& Json::merge(const Json& other) {
  for (const Json& member : other.members()) set(member.key_, member);
  return *this;
}

Json& Json::push(Json value) & {
  if (!is_array()) wrong_type("an array");
  items_.push_back(std::move(value));
  return *this;
}

bool Json::operator==(const Json& other) const { return dump() == other.dump(); }

// A negative indent keeps everything on one line.
void Json::write(std::string& out, int indent) const {
  switch (kind_) {
    case Kind::Null:
      out += "null";
      return;
    case Kind::Bool:
      out += integer_ != 0 ? "true" : "false";
      return;
    case Kind::Integer:
      out += std::to_string(integer_);
      return;
    case Kind::Real:
      out += std::isfinite(real_) ? fmt::to_string(real_) : "null";
      return;
    case Kind::String:
      out += json_quote(text_);
      return;
    case Kind::Array:
    case Kind::Object:
      break;
  }
  constexpr size_t kShortObject = 12;
  const bool nested = std::any_of(items_.begin(), items_.end(), [](const Json& item) { return !item.items_.empty(); });
  const bool spread = indent >= 0 && (nested || (is_object() && (indent == 0 || items_.size() > kShortObject)));
  out += is_object() ? '{' : '[';
  for (const Json& item : items_) {
    if (&item != items_.data()) out += spread ? "," : ", ";
    if (spread) out.append("\n").append(indent + 2, ' ');
    if (is_object()) out.append(json_quote(item.key_)).append(": ");
    item.write(out, spread ? indent + 2 : -1);
  }
  if (spread) out.append("\n").append(indent, ' ');
  out += is_object() ? '}' : ']';
}

std::string Json::dump() const {
  std::string out;
  write(out, -1);
  return out;
}

std::string Json::pretty() const {
  std::string out;
  write(out, 0);
  return out + '\n';
}

std::string json_quote(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    return '"' + std::string(text) + '"';
  }
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace pimcc
