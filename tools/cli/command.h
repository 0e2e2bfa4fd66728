// What a command of `pimcc` is: a request that its options fill, and a function that calls the library and prints.
#pragma once

#include <memory>
#include <vector>

#include "tools/api/option_table.h"
#include "tools/cli/console.h"

namespace pimcc::cli {

constexpr int kExitSuccess = 0;
constexpr int kExitMismatch = 1;
constexpr int kExitUserError = 2;
constexpr int kExitBug = 70;

class Command {
 public:
  virtual ~Command() = default;
  /// --json, --threads and --help are there already.
  virtual void declare(api::OptionTable& options) = 0;
  /// Returns the exit status. Exceptions become a message and a status.
  virtual int run(Console& console) = 0;
};

template <typename Request>
std::unique_ptr<Command> make_command(int (*call_and_print)(const Request&, Console&)) {
  struct Call : Command {
    void declare(api::OptionTable& options) override { add_options(options, request); }
    int run(Console& console) override { return function(request, console); }

    Request request;
    int (*function)(const Request&, Console&) = nullptr;
  };
  auto call = std::make_unique<Call>();
  call->function = call_and_print;
  return call;
}

struct CommandRow {
  const char* name;
  const char* summary;
  const char* examples;  // one command a line
  std::unique_ptr<Command> (*make)();
};

const std::vector<CommandRow>& command_table();

}  // namespace pimcc::cli
