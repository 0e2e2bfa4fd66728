#include "tools/driver/parsing.h"

#include <charconv>
#include <cmath>
#include <filesystem>

#include "ir/base/error.h"
#include "ir/base/text.h"

namespace pimcc::api {

std::vector<std::string> files_named_by(const std::string& text) {
  constexpr std::string_view kArchive = ".npz";
  const size_t archive = text.find(".npz:");
  for (const std::string& file :
       {text, archive == std::string::npos ? "" : text.substr(0, archive + kArchive.size())}) {
    if (std::error_code ignored; std::filesystem::is_regular_file(file, ignored)) return {file};
  }
  return {};
}

int64_t parse_integer(const std::string& label, const std::string& text, IntegerRange range) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < range.least || number > range.most) {
    fail("{} takes a whole number from {}{}, not '{}'", label, range.least,
         range.most == INT64_MAX ? " up" : fmt::format(" to {}", range.most), text);
  }
  return number;
}

double parse_real(const std::string& label, const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || !std::isfinite(number) || number < 0) {
    fail("{} takes a number that is not negative, not '{}'", label, text);
  }
  return number;
}

std::pair<std::string, std::string> split_assignment(const std::string& label, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) fail("{} takes NAME=VALUE, not '{}'", label, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::vector<int64_t> parse_core_list(const std::string& label, const std::string& text, int64_t cores) {
  std::vector<int64_t> list;
  for (const std::string& part : split(text, ',')) {
    const size_t dash = part.find('-', 1);
    const int64_t first = parse_integer(label, part.substr(0, dash), {0, cores - 1});
    const int64_t last =
        dash == std::string::npos ? first : parse_integer(label, part.substr(dash + 1), {first, cores - 1});
    for (int64_t core = first; core <= last; ++core) list.push_back(core);
  }
  return list;
}

}  // namespace pimcc::api
