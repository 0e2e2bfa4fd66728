// random_cases [--cases N] [--first-seed N] [--most-failures N] [--keep DIR] [--beyond-one-chip 1]
// Compiles random graphs for random chips. Each failure is shrunk, and saved below DIR.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "tests/random/random_case.h"

namespace pimcc::testing {
namespace {

constexpr unsigned kSecondsForACase = 300;
// A blind edit of a plan is refused three or four times in ten, and a layer's random settings once in ten.
constexpr double kMostRefusedEdits = 0.5;
constexpr double kMostRefusedOthers = 0.2;
constexpr int64_t kFewestRequestsToJudge = 50;

std::string last_words;

void name_the_seed(int number) {
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, last_words.data(), last_words.size());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

bool passes(uint64_t seed, bool beyond_one_chip, const std::filesystem::path& scratch,
            const std::filesystem::path& keep, RefusalsByRequest& refusals) {
  last_words = fmt::format("seed {} crashed or hung\n", seed);
  ::alarm(kSecondsForACase);
  Case subject = random_case(seed, beyond_one_chip);
  std::optional<Failure> failure = check_case(subject, scratch, &refusals);
  if (!failure) return true;
  Case smallest = subject;
  shrink(subject.model, [&](const SampledGraph& smaller) {
    Case candidate{smaller, subject.chip, subject.options};
    const std::optional<Failure> again = check_case(candidate, scratch);
    if (!again || again->property != failure->property) return false;
    failure = again;
    smallest = candidate;
    return true;
  });
  fmt::print("seed {} breaks \"{}\": {}\n  shrunk to {} nodes: {}\n", seed, failure->property, failure->message,
             smallest.model.graph.size(), save_case(smallest, keep / std::to_string(seed)));
  std::fflush(stdout);
  return false;
}

bool are_few(const RefusalsByRequest& refusals) {
  bool all_are_few = true;
  for (const auto& [request, count] : refusals) {
    const double most = request.starts_with("edited") ? kMostRefusedEdits : kMostRefusedOthers;
    const bool are_many = count.requests >= kFewestRequestsToJudge && real(count.refused) > most * real(count.requests);
    fmt::print("{}: {} of {} refused{}\n", request, count.refused, count.requests,
               are_many ? ", which is too many" : "");
    all_are_few = all_are_few && !are_many;
  }
  return all_are_few;
}

int run(std::span<char*> arguments) {
  std::map<std::string, std::string> options{{"--cases", "300"},
                                             {"--first-seed", "1"},
                                             {"--most-failures", "5"},
                                             {"--keep", "random_failures"},
                                             {"--beyond-one-chip", "0"}};
  for (size_t i = 1; i < arguments.size(); i += 2) {
    if (!options.contains(arguments[i]) || i + 1 == arguments.size()) {
      fail("usage: random_cases [--cases N] [--first-seed N] [--most-failures N] [--keep DIR] [--beyond-one-chip 1]");
    }
    options[arguments[i]] = arguments[i + 1];
  }
  for (const int number : {SIGSEGV, SIGABRT, SIGFPE, SIGALRM}) std::signal(number, name_the_seed);
  const ScratchPath scratch(std::filesystem::temp_directory_path() / fmt::format("pimcc_random_{}", ::getpid()));
  const uint64_t first = std::stoull(options["--first-seed"]);
  uint64_t passed = 0, failed = 0;
  RefusalsByRequest refusals;
  while (passed + failed < std::stoull(options["--cases"]) && failed < std::stoull(options["--most-failures"])) {
    const uint64_t seed = first + passed + failed;
    ++(passes(seed, options["--beyond-one-chip"] == "1", scratch.path(), options["--keep"], refusals) ? passed
                                                                                                      : failed);
  }
  const bool refuses_few = are_few(refusals);
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0 && refuses_few ? 0 : 1;
}

}  // namespace
}  // namespace pimcc::testing

int main(int argc, char** argv) {
  try {
    return pimcc::testing::run({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s%s\n", pimcc::testing::last_words.c_str(), error.what());
    return 2;
  }
}
