// What the text forms of all levels share: the first line, tokens, quoted strings and arrays of numbers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/base/error.h"
#include "ir/formats/versions.h"

namespace pimcc {

/// In double quotes, with \", \\ and \xHH escapes. Any bytes survive.
std::string quote(std::string_view text);
/// For a quoted Graphviz label.
std::string dot_escape(std::string_view text);
/// The shortest text that reads back as the same float: "0.1", "-inf", "nan".
std::string print_float(float value);
/// "[1, 2, 3]"
std::string print_integers(std::span<const int64_t> values);
/// A list if it is short, else `base64 "..."` of the little-endian bytes.
void append_floats(std::string& out, std::span<const float> values);

/// The level that the first line `pimcc <level> <version>` names, or nothing if the text is not IR.
std::string text_level(std::string_view text);

/// Reads tokens from left to right. Line ends are spaces, and `#` starts a comment.
/// A word is a run of letters, digits and `_.+-`; any other character is a token by itself.
/// Errors are UserErrors that begin with "file:line:".
class TextReader {
 public:
  TextReader(std::string_view text, std::string_view file_name);

  /// Reads `pimcc <level> <version>`, and refuses another level or a newer version.
  void expect_header(std::string_view level, Format format);
  /// The one that the header gave.
  int64_t version() const { return version_; }

  bool at_end();
  /// The next token, which stays unread. Empty at the end.
  std::string_view peek();
  /// Reads the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  std::string_view word();
  int64_t integer();
  /// An integer in [lowest, highest].
  int64_t integer(int64_t lowest, int64_t highest);
  float real();
  std::string quoted();
  std::vector<int64_t> integers();
  std::vector<float> floats();

  template <typename... Args>
  [[noreturn]] void error(fmt::format_string<Args...> format, Args&&... args) const {
    fail("{}: {}", location(), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  std::string location() const;
  [[noreturn]] void unexpected(std::string_view wanted);
  template <typename Number>
  Number number(std::string_view wanted);
  template <typename Number>
  std::vector<Number> list(std::string_view wanted);

  std::string_view text_;
  std::string file_name_;
  size_t position_ = 0;
  int64_t version_ = 1;
};

}  // namespace pimcc
