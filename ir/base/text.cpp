#include "ir/base/text.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

namespace pimcc {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t changed =
          diagonal + (std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j])) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({changed, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

std::string with_unit(double value, double step, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.4g} {}", value, *unit);
}

}  // namespace

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string* nearest = nullptr;
  size_t best = std::max<size_t>(2, word.size() * 2 / 5) + 1;
  for (const std::string& candidate : candidates) {
    size_t distance = edit_distance(word.substr(0, 200), candidate);
    if (word.size() >= 3 && candidate.find(word) != std::string::npos) distance = std::min<size_t>(distance, 2);
    if (distance < best) {
      best = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : fmt::format("; did you mean '{}'?", *nearest);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.emplace_back(text.substr(0, end));
  }
  parts.emplace_back(text);
  return parts;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string replaced(std::string_view text, std::string_view part, std::string_view by) {
  std::string result;
  for (size_t at = 0; (at = text.find(part)) != std::string_view::npos; text.remove_prefix(at + part.size()))
    result.append(text.substr(0, at)).append(by);
  return result.append(text);
}

std::vector<std::string> split_extents(std::string_view text) {
  std::vector<std::string> parts = split(replaced(replaced(text, "X", "x"), "\u00d7", "x"), 'x');
  for (std::string& part : parts) part = std::string(trim(part));
  return parts;
}

bool matches_globs(std::string_view globs, const std::string& name) {
  bool is_match = false;
  for (const std::string& glob : split(globs, ' ')) {
    const bool excludes = glob.starts_with('!');
    if (::fnmatch(glob.c_str() + (excludes ? 1 : 0), name.c_str(), 0) == 0) is_match = !excludes;
  }
  return is_match;
}

std::string format_time(double ns) { return with_unit(ns, 1000, {"ns", "us", "ms", "s"}); }
std::string format_energy(double pj) { return with_unit(pj, 1000, {"pJ", "nJ", "uJ", "mJ", "J"}); }

std::string format_bytes(int64_t bytes) {
  return with_unit(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string format_count(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(text.begin() + at, ',');
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace pimcc
