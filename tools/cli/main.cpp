// Runs one command, and turns every way that it can end into an exit status.
#include <unistd.h>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "tools/cli/command_line.h"

namespace pimcc::cli {
namespace {

/// One thread takes the interrupts, so that it can remove half-written files, which a signal handler could not.
void watch_interrupts() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t interrupts;
  sigemptyset(&interrupts);
  sigaddset(&interrupts, SIGINT);
  sigaddset(&interrupts, SIGTERM);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {  // nohup ignores it
    std::signal(SIGHUP, SIG_DFL);
    sigaddset(&interrupts, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
  std::thread([interrupts] {
    int number = 0;
    sigwait(&interrupts, &number);
    remove_scratch_paths();
    Console::error("interrupted");
    ::_exit(128 + number);
  }).detach();
}

int run(int argc, char** argv, Console& console) {
  set_wording(Wording::CommandLine);
  watch_interrupts();
  const Invocation invocation = parse_command_line(argc, argv, console);
  if (!invocation.command) return kExitSuccess;
  const ThreadLimit threads(invocation.threads > 0 ? invocation.threads : thread_count());
  return invocation.command->run(console);
}

int report(Console& console, int status, const std::string& message) {
  Console::error(message);
  console.result = Json::object().set("error", message);
  return status;
}

int run_guarded(int argc, char** argv, Console& console) {
  try {
    return run(argc, argv, console);
  } catch (const UserError& error) {
    return report(console, kExitUserError, error.what());
  } catch (const std::bad_alloc&) {
    return report(console, kExitUserError,
                  "out of memory; try a smaller input shape or chip, fewer --threads, or a higher memory limit");
  } catch (const std::system_error& error) {
    return report(console, kExitUserError, error.what());
  } catch (const std::exception& error) {
    return report(console, kExitBug,
                  fmt::format("a bug in pimcc; please report it with this command: {}", error.what()));
  }
}

}  // namespace
}  // namespace pimcc::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace pimcc::cli;
  Console console;
  const int status = run_guarded(argc, argv, console);
  if (console.json) std::fputs(console.result.pretty().c_str(), stdout);
  if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && errno != EPIPE) {
    Console::error("cannot write to standard output");
    return kExitUserError;
  }
  return status;
}
