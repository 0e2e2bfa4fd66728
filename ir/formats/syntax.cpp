#include "ir/formats/syntax.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstring>

namespace pimcc {
namespace {

constexpr size_t kLongestList = 64;
constexpr size_t kLongestEcho = 40;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '+' || c == '-';
}

void append_base64(std::string& out, std::span<const std::byte> bytes) {
  size_t next = out.size();
  out.resize(next + (bytes.size() + 2) / 3 * 4, '=');
  uint32_t pending = 0;
  int pending_bits = 0;
  for (const std::byte byte : bytes) {
    pending = pending << 8 | static_cast<uint32_t>(byte);
    for (pending_bits += 8; pending_bits >= 6; pending_bits -= 6) {
      out[next++] = kBase64[pending >> (pending_bits - 6) & 63];
    }
  }
  if (pending_bits > 0) out[next] = kBase64[pending << (6 - pending_bits) & 63];
}

bool decode_base64(std::string_view text, std::vector<float>& values) {
  std::array<int8_t, 256> digits{};
  digits.fill(-1);
  for (size_t i = 0; i < kBase64.size(); ++i) digits[static_cast<uint8_t>(kBase64[i])] = static_cast<int8_t>(i);
  while (text.ends_with('=')) text.remove_suffix(1);
  const size_t byte_count = text.size() * 6 / 8;
  if (byte_count % sizeof(float) != 0) return false;
  values.resize(byte_count / sizeof(float));
  auto next = std::as_writable_bytes(std::span(values)).begin();
  uint32_t pending = 0;
  int pending_bits = 0;
  for (const char c : text) {
    const int8_t digit = digits[static_cast<uint8_t>(c)];
    if (digit < 0) return false;
    pending = pending << 6 | static_cast<uint8_t>(digit);
    pending_bits += 6;
    if (pending_bits < 8) continue;
    pending_bits -= 8;
    *next++ = static_cast<std::byte>(pending >> pending_bits);
  }
  return true;
}

}  // namespace

std::string quote(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    const auto code = static_cast<uint8_t>(c);
    out += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return out + '"';
}

std::string dot_escape(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, static_cast<uint8_t>(c) < 0x20 ? ' ' : c);
  }
  return out;
}

std::string print_float(float value) { return fmt::format("{}", value); }

std::string print_integers(std::span<const int64_t> values) {
  std::string out = "[";
  for (const int64_t value : values) out += (out.size() > 1 ? ", " : "") + std::to_string(value);
  return out + ']';
}

void append_floats(std::string& out, std::span<const float> values) {
  if (values.size() > kLongestList) {
    out += "base64 \"";
    append_base64(out, std::as_bytes(values));
    out += '"';
    return;
  }
  out += '[';
  for (size_t i = 0; i < values.size(); ++i) out += (i > 0 ? ", " : "") + print_float(values[i]);
  out += ']';
}

std::string text_level(std::string_view text) {
  TextReader reader(text, "");
  if (!reader.accept("pimcc")) return "";
  return std::string(reader.peek());
}

TextReader::TextReader(std::string_view text, std::string_view file_name) : text_(text), file_name_(file_name) {
  if (text_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
}

void TextReader::expect_header(std::string_view level, Format format) {
  expect("pimcc");
  expect(level);
  version_ = integer(1, INT32_MAX);
  try {
    refuse_newer(format, version_);
  } catch (const UserError& refusal) {
    error("{}", refusal.what());
  }
}

bool TextReader::at_end() { return peek().empty(); }

std::string_view TextReader::peek() {
  while (position_ < text_.size()) {
    if (text_[position_] == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (std::isspace(static_cast<unsigned char>(text_[position_])) != 0) {
      ++position_;
    } else {
      break;
    }
  }
  size_t end = position_;
  while (end < text_.size() && is_word_character(text_[end])) ++end;
  return text_.substr(position_, std::max<size_t>(end - position_, 1));
}

bool TextReader::accept(std::string_view token) {
  if (peek() != token) return false;
  position_ += token.size();
  return true;
}

void TextReader::expect(std::string_view token) {
  if (!accept(token)) unexpected(fmt::format("'{}'", token));
}

std::string_view TextReader::word() {
  const std::string_view token = peek();
  if (token.empty() || !is_word_character(token[0])) unexpected("a word");
  position_ += token.size();
  return token;
}

template <typename Number>
Number TextReader::number(std::string_view wanted) {
  const std::string_view token = peek();
  Number value = 0;
  const auto result = std::from_chars(token.data(), token.data() + token.size(), value);
  if (result.ec != std::errc() || result.ptr != token.data() + token.size()) unexpected(wanted);
  position_ += token.size();
  return value;
}

template <typename Number>
std::vector<Number> TextReader::list(std::string_view wanted) {
  std::vector<Number> values;
  expect("[");
  if (accept("]")) return values;
  do {
    values.push_back(number<Number>(wanted));
  } while (accept(","));
  expect("]");
  return values;
}

int64_t TextReader::integer() { return number<int64_t>("an integer"); }

int64_t TextReader::integer(int64_t lowest, int64_t highest) {
  const int64_t value = integer();
  if (value < lowest || value > highest) error("{} is outside the range {} to {}", value, lowest, highest);
  return value;
}

float TextReader::real() { return number<float>("a number"); }

std::string TextReader::quoted() {
  expect("\"");
  std::string out;
  while (position_ < text_.size() && text_[position_] != '\n') {
    char c = text_[position_++];
    if (c == '"') return out;
    if (c == '\\' && position_ < text_.size()) {
      c = text_[position_++];
      if (c == 'x') {
        const std::string_view digits = text_.substr(position_, 2);
        uint8_t code = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr - digits.data() != 2) {
          error("\\x needs two hexadecimal digits");
        }
        position_ += 2;
        c = static_cast<char>(code);
      }
    }
    out += c;
  }
  error("a string has no closing quote");
}

std::vector<int64_t> TextReader::integers() { return list<int64_t>("an integer"); }

std::vector<float> TextReader::floats() {
  if (!accept("base64")) return list<float>("a number");
  expect("\"");
  const size_t end = text_.find('"', position_);
  std::vector<float> values;
  if (end == std::string_view::npos || !decode_base64(text_.substr(position_, end - position_), values)) {
    error("the base64 data is damaged");
  }
  position_ = end + 1;
  return values;
}

std::string TextReader::location() const {
  return fmt::format("{}:{}", file_name_, 1 + std::count(text_.begin(), text_.begin() + position_, '\n'));
}

void TextReader::unexpected(std::string_view wanted) {
  error("expected {}, found {}", wanted, at_end() ? "the end of the file" : quote(peek().substr(0, kLongestEcho)));
}

}  // namespace pimcc
