// What a call tells its caller beside the result: notes, warnings and progress.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace pimcc::api {

/// Follows a call while it runs. Each function is optional, and may be called from any thread, but by one at a time.
struct Listener {
  std::function<void(const std::string&)> note;
  std::function<void(const std::string&)> warning;
  /// Gets 0 when an activity, such as "compiling", begins, and then the fraction done if that is known.
  std::function<void(std::string_view activity, double fraction)> progress;
};

/// Part of every result.
struct Remarks {
  std::vector<std::string> notes;     // what was decided for the caller
  std::vector<std::string> warnings;  // what is probably not as the caller meant
};

/// A call's side of its listener. It also keeps the remarks for the result. Any thread may use it.
class Reporter {
 public:
  explicit Reporter(Listener listener) : listener_(std::move(listener)) {}

  void note(const std::string& text);
  void warn(const std::string& text);
  void begin(std::string_view activity);
  /// The present activity, in words that may add a colon and its state, and the fraction done.
  void advance(std::string_view activity, double fraction);
  /// For the options of an engine: passes on the fraction done of the present activity.
  std::function<void(double)> progress();

  /// Gives the result the remarks so far.
  template <typename Result>
  Result finish(Result result) const {
    const std::lock_guard lock(mutex_);
    result.notes = remarks_.notes;
    result.warnings = remarks_.warnings;
    return result;
  }

 private:
  Listener listener_;
  mutable std::mutex mutex_;
  std::string activity_;
  Remarks remarks_;
};

}  // namespace pimcc::api
