#include "tools/python/binding/job.h"

#include <pybind11/pybind11.h>

#include "ir/base/parallel.h"

namespace py = pybind11;

namespace pimcc::python {

void Job::post(std::string_view activity, double fraction) {
  if (is_stopping_) throw Interrupted();  // ends the engines' long runs, which have no parallel loop
  const std::lock_guard lock(mutex_);
  if (!unshown_.empty() && unshown_.back().first == activity) unshown_.pop_back();
  unshown_.emplace_back(activity, fraction);
}

void Job::show(const Progress& progress) {
  std::unique_lock lock(mutex_);
  const std::vector<std::pair<std::string, double>> events = std::exchange(unshown_, {});
  lock.unlock();
  for (const auto& [activity, fraction] : events) progress(activity, fraction);
}

void Job::run(const std::function<void(const api::Listener&)>& work, const Progress& progress) {
  std::exception_ptr raised;
  const auto should_stop = [&] {
    const py::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      show(progress);
    } catch (const py::error_already_set&) {
      raised = std::current_exception();
      is_stopping_ = true;
    }
    return is_stopping_.load();
  };
  const api::Listener listener{.progress = [&](std::string_view activity, double done) { post(activity, done); }};
  try {
    const py::gil_scoped_release no_gil;
    run_interruptibly([&] { work(listener); }, should_stop);
  } catch (const Interrupted&) {
    std::rethrow_exception(raised ? raised : std::current_exception());
  }
  show(progress);
}

}  // namespace pimcc::python
