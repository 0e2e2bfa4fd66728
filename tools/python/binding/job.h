// Runs a call of the library without the GIL, while Python's own thread shows its progress and watches for Ctrl-C.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "tools/driver/reporter.h"

namespace pimcc::python {

class Job {
 public:
  using Progress = std::function<void(const std::string& activity, double fraction)>;

  /// Call it with the GIL. Throws what the work, `progress` or a signal's handler throws.
  void run(const std::function<void(const api::Listener&)>& work, const Progress& progress);

  /// For work that waits outside the library's loops.
  bool is_stopping() const { return is_stopping_; }

 private:
  void post(std::string_view activity, double fraction);
  void show(const Progress& progress);

  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::vector<std::pair<std::string, double>> unshown_;
};

}  // namespace pimcc::python
