#include "ir/base/wording.h"

#include <fmt/core.h>
#include <algorithm>
#include <atomic>
#include <cctype>

namespace pimcc {
namespace {

std::atomic<Wording> chosen = Wording::Library;

bool for_command_line() { return chosen == Wording::CommandLine; }

}  // namespace

void set_wording(Wording wording) { chosen = wording; }

std::string option_ref(std::string_view name) {
  if (!for_command_line()) return fmt::format("option '{}'", name);
  return name == "output" ? "-o" : fmt::format("--{}", name);
}

std::string option_ref(std::string_view name, std::string_view value) {
  return fmt::format("{}{}{}", option_ref(name), for_command_line() ? " " : " = ", value);
}

std::string option_ref(std::string_view name, int64_t value) { return option_ref(name, std::to_string(value)); }

std::string quoted_value(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' && for_command_line() ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

std::string name_as_value(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_./:,-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return std::ranges::all_of(name, is_plain) ? std::string(name) : quoted_value(name);
}

std::string setting_ref(std::string_view key, std::string_view value) {
  return fmt::format("{} {}={}", for_command_line() ? "--set" : "chip key", key, value);
}

std::string command_ref(std::string_view command) {
  return for_command_line() ? fmt::format("`pimcc {}`", command) : fmt::format("{}()", command);
}

std::string command_ref(std::string_view command, std::string_view option) {
  return for_command_line() ? fmt::format("`pimcc {} {}`", command, option_ref(option))
                            : fmt::format("{}() with {}", command, option_ref(option));
}

}  // namespace pimcc
