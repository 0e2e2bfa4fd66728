// All that a command prints: text for people or one JSON object, notes, tables and progress.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "ir/base/json.h"
#include "tools/driver/reporter.h"

namespace pimcc::cli {

using Row = std::vector<std::string>;

class Console {
 public:
  /// Whether --json was given: then `result` goes to standard output at the end, and nothing else does.
  bool json = false;
  Json result = Json::object();

  /// One line for people, on standard output.
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) const {
    write(fmt::format(format, std::forward<Args>(args)...) + '\n');
  }
  void write(std::string_view text) const;
  /// Aligned columns; those that hold numbers are flush right. An empty header is left out.
  void table(const Row& header, const std::vector<Row>& rows) const;

  /// Makes a call of the library with its remarks and progress on standard error, and keeps the JSON if that is wanted.
  template <typename Request, typename Result>
  Result call(Result (*function)(const Request&, const api::Listener&), const Request& request) {
    Result outcome = function(request, listener());
    if (json) result = outcome.to_json();
    return outcome;
  }

  /// On standard error, also with --json.
  static void note(std::string_view text);
  static void warning(std::string_view text);
  static void error(std::string_view text);

 private:
  /// Its line of progress goes when it does.
  static api::Listener listener();
};

}  // namespace pimcc::cli
