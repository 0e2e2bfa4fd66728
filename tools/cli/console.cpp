#include "tools/cli/console.h"

#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "ir/base/text.h"

namespace pimcc::cli {
namespace {

std::atomic<bool> progress_shown = false;

void put(std::FILE* stream, std::string_view text) {
  if (progress_shown.exchange(false)) std::fputs("\r\033[K", stderr);
  std::fwrite(text.data(), 1, text.size(), stream);
}

size_t display_width(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

bool looks_numeric(const std::string& cell) {
  return cell.empty() || cell[0] == '-' || (cell[0] >= '0' && cell[0] <= '9');
}

/// While it lives, and once a second has passed, a line on standard error if that is a terminal.
class Progress {
 public:
  explicit Progress(std::string_view activity) : activity_(activity) {
    if (::isatty(STDERR_FILENO) != 0) ticker_ = std::thread([this] { tick(); });
  }

  ~Progress() {
    {
      const std::lock_guard lock(mutex_);
      finished_ = true;
    }
    wake_.notify_one();
    if (ticker_.joinable()) ticker_.join();
  }

  /// What follows a colon is the state of an activity, not another one.
  bool shows(std::string_view activity) const { return split(activity, ':')[0] == split(activity_, ':')[0]; }
  /// Adds the percentage and the time left.
  void update(std::string_view activity, double fraction) {
    const std::lock_guard lock(mutex_);
    activity_ = activity;
    fraction_ = fraction;
  }

 private:
  void tick() {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock(mutex_);
    for (auto pause = 1000ms; !wake_.wait_for(lock, pause, [&] { return finished_; }); pause = 250ms) {
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const double done = fraction_;
      put(stderr,
          done > 0 ? fmt::format("{}: {:.0f}%, about {:.0f} s left", activity_, 100 * done, seconds * (1 - done) / done)
                   : fmt::format("{}: {:.0f} s", activity_, seconds));
      progress_shown = true;
    }
    put(stderr, "");
  }

  std::string activity_;
  std::atomic<double> fraction_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool finished_ = false;
  std::thread ticker_;
};

}  // namespace

void Console::write(std::string_view text) const {
  if (!json) put(stdout, text);
}

void Console::table(const Row& header, const std::vector<Row>& rows) const {
  std::vector<size_t> widths;
  std::vector<bool> numeric;
  const auto measure = [&](const Row& row, bool is_header) {
    widths.resize(std::max(widths.size(), row.size()));
    numeric.resize(widths.size(), !header.empty());
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], display_width(row[column]));
      if (!is_header && !looks_numeric(row[column])) numeric[column] = false;
    }
  };
  const auto show = [&](const Row& row) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - display_width(row[column]), ' ');
      line.append("  ").append(numeric[column] ? padding + row[column] : row[column] + padding);
    }
    write(line.erase(line.find_last_not_of(' ') + 1) + '\n');
  };
  measure(header, true);
  for (const Row& row : rows) measure(row, false);
  if (!header.empty()) show(header);
  for (const Row& row : rows) show(row);
}

void Console::note(std::string_view text) { put(stderr, fmt::format("note: {}\n", text)); }
void Console::warning(std::string_view text) { put(stderr, fmt::format("warning: {}\n", text)); }

void Console::error(std::string_view text) {
  std::fflush(stdout);
  put(stderr, fmt::format("error: {}\n", text));
}

api::Listener Console::listener() {
  const auto shown = std::make_shared<std::optional<Progress>>();
  const auto show = [shown](std::string_view activity, double fraction) {
    std::optional<Progress>& progress = *shown;
    if (!progress || !progress->shows(activity)) progress.emplace(activity);
    progress->update(activity, fraction);
  };
  return {note, warning, show};
}

}  // namespace pimcc::cli
