// pimcc._core; _core.pyi describes it. Tensors cross as the bytes of .npy files, so no version of numpy is built in.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <thread>

#include "ir/base/cgroups.h"
#include "ir/base/error.h"
#include "ir/base/npy.h"
#include "ir/base/parallel.h"
#include "ir/base/version.h"
#include "tools/python/binding/calls.h"
#include "tools/python/binding/job.h"

namespace py = pybind11;

namespace pimcc::python {
namespace {

/// A model's names need not be valid UTF-8.
py::str to_text(const std::string& bytes) { return py::bytes(bytes).attr("decode")("utf-8", "replace"); }

PointExecutor executor_of(const py::object& measure, const Job& job) {
  return [&](const std::vector<PointOrder>& orders, const std::function<void(size_t, Json)>& deliver) {
    const py::gil_scoped_acquire gil;
    py::list tuples;
    for (const PointOrder& order : orders) tuples.append(py::make_tuple(order.id, order.model, order.values));
    // It yields None while it waits. Dropping it cancels the points that are left.
    for (const py::handle finished : measure(tuples)) {
      if (job.is_stopping()) throw Interrupted();
      if (finished.is_none()) continue;
      const auto [index, row] = finished.cast<std::pair<size_t, std::string>>();
      deliver(index, Json::parse(row, "a worker's row"));
    }
  };
}

py::dict to_dict(const Outcome& outcome) {
  const auto texts = [](const std::vector<std::string>& lines) {
    py::list list;
    for (const std::string& line : lines) list.append(to_text(line));
    return list;
  };
  py::dict tensors;
  for (const auto& [name, tensor] : outcome.tensors) tensors[to_text(name)] = py::bytes(to_npy(tensor));
  py::dict result;
  result["json"] = outcome.json.dump();
  result["notes"] = texts(outcome.notes);
  result["warnings"] = texts(outcome.warnings);
  result["tensors"] = tensors;
  result["program"] = outcome.program.program ? py::cast(outcome.program) : py::none();
  result["text"] = to_text(outcome.text);
  return result;
}

py::dict call_by_name(const std::string& command, std::vector<std::pair<std::string, std::string>> options,
                      const py::object& progress, int64_t threads, const std::optional<ProgramHandle>& program,
                      const std::optional<std::string>& sweep, const std::vector<std::string>& compared,
                      const py::object& executor,
                      const std::optional<std::tuple<std::string, size_t, std::vector<std::string>>>& order) {
  Job job;
  Arguments arguments{.options = std::move(options), .program = program.value_or(ProgramHandle{})};
  if (sweep) arguments.sweep = Json::parse(*sweep, "the sweep");
  for (const std::string& contents : compared) arguments.compared.push_back(Json::parse(contents, "a report"));
  arguments.python = py::str(py::module_::import("sys").attr("executable"));
  if (!executor.is_none()) arguments.executor = executor_of(executor, job);
  if (order) std::tie(arguments.order.id, arguments.order.model, arguments.order.values) = *order;
  std::optional<ThreadLimit> limit;
  // TBB knows which processors the process may use, but not how much of their time.
  static const int64_t quota = read_cgroup_limits().processors;
  if (threads == 0 && quota < std::thread::hardware_concurrency()) threads = quota;
  if (threads > 0) limit.emplace(threads);
  Outcome outcome;
  job.run([&](const api::Listener& listener) { outcome = call(command, arguments, listener); },
          [&](const std::string& activity, double fraction) { progress(to_text(activity), fraction); });
  return to_dict(outcome);
}

py::dict describe_options(const std::string& command) {
  py::dict options;
  for (const api::Option& option : options_of(command)) {
    const bool names_file = option.kind == api::OptionKind::InputPath;
    options[py::str(option.name)] = py::make_tuple(option.placeholder, option.help, option.repeats, names_file);
  }
  return options;
}

void translate_error(std::exception_ptr thrown) {
  const auto raise = [](const char* type, const std::exception& error) {
    PyErr_SetObject(py::module_::import("pimcc.errors").attr(type).ptr(), to_text(error.what()).ptr());
  };
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const UserError& error) {
    raise("UserError", error);
  } catch (const std::system_error& error) {
    raise("UserError", error);
  } catch (const InternalError& error) {
    raise("InternalError", error);
  }
}

}  // namespace
}  // namespace pimcc::python

PYBIND11_MODULE(_core, module) {
  using namespace pimcc::python;
  using namespace py::literals;
  py::register_local_exception_translator(translate_error);
  py::class_<ProgramHandle>(module, "ProgramHandle").def("report", [](const ProgramHandle& handle) {
    return handle.report.dump();
  });
  module.attr("version") = pimcc::version();
  module.def("options", describe_options);
  module.def("call", call_by_name, "command"_a, "options"_a, "progress"_a, "threads"_a = 0, "program"_a = py::none(),
             "sweep"_a = py::none(), "compared"_a = py::tuple(), "executor"_a = py::none(), "order"_a = py::none());
}
