#include "tools/driver/reporter.h"

namespace pimcc::api {

void Reporter::note(const std::string& text) {
  const std::lock_guard lock(mutex_);
  remarks_.notes.push_back(text);
  if (listener_.note) listener_.note(text);
}

void Reporter::warn(const std::string& text) {
  const std::lock_guard lock(mutex_);
  remarks_.warnings.push_back(text);
  if (listener_.warning) listener_.warning(text);
}

void Reporter::begin(std::string_view activity) {
  const std::lock_guard lock(mutex_);
  activity_ = activity;
  if (listener_.progress) listener_.progress(activity_, 0);
}

void Reporter::advance(std::string_view activity, double fraction) {
  const std::lock_guard lock(mutex_);
  if (listener_.progress) listener_.progress(activity, fraction);
}

std::function<void(double)> Reporter::progress() {
  return [this](double fraction) {
    const std::lock_guard lock(mutex_);
    if (listener_.progress) listener_.progress(activity_, fraction);
  };
}

}  // namespace pimcc::api
