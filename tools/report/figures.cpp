#include "tools/report/figures.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "ir/base/aside.h"
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "tools/report/page_parts.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

/// Returns why it failed: the last line of its messages, which go to `log`. Empty if it did not.
std::string run_to_end(std::vector<std::string> words, const fs::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return std::strerror(error);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return "";
  const std::string messages(trim(read_file(log)));
  return messages.empty() ? "it gave no reason" : split(messages, '\n').back();
}

std::vector<fs::path> draw(const Json& contents, const fs::path& scratch, const std::string& python) {
  const fs::path script = scratch / "plots.py";
  const fs::path input = scratch / "contents.json";
  write_file(script, kPlottingScript);
  write_file(input, contents.dump());
  const std::string failure = run_to_end({python, script, input, scratch}, scratch / "messages");
  if (!failure.empty()) {
    fail(
        "'{}' could not draw the figures: {}; install python3-matplotlib, or name a Python that has matplotlib in "
        "PIMCC_PYTHON",
        python, failure);
  }
  std::vector<fs::path> drawn;
  for (const fs::directory_entry& entry : fs::directory_iterator(scratch)) {
    if (entry.path().extension() == ".svg") drawn.push_back(entry.path());
  }
  std::ranges::sort(drawn);
  return drawn;
}

}  // namespace

std::string plotting_python() {
  const char* chosen = std::getenv("PIMCC_PYTHON");
  return chosen != nullptr ? chosen : "/usr/bin/python3";
}

std::vector<std::string> write_figures(const Json& contents, const fs::path& folder, const std::string& python) try {
  const Aside scratch(fs::temp_directory_path(), Aside::Kind::Folder);
  std::vector<std::string> written;
  for (const fs::path& figure : draw(contents, scratch.path(), python)) {
    written.push_back(folder / figure.filename());
    write_file(written.back(), read_file(figure));
  }
  return written;
} catch (const std::system_error& error) {
  fail("the figures were not drawn: {}; name a folder for temporary files in TMPDIR", error.what());
}

}  // namespace pimcc
