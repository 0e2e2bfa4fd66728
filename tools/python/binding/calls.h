// The library's calls by name, with options as text and results as JSON. Nothing here knows of Python.
#pragma once

#include <memory>

#include "tools/api/calls/sweep.h"
#include "tools/api/options.h"

namespace pimcc::python {

struct ProgramHandle {
  std::shared_ptr<const Program> program;
  Json report = Json::object();
  Json measurements = Json::object();
};

/// All that a call can be given. Each takes what it has a use for.
struct Arguments {
  std::vector<std::pair<std::string, std::string>> options;  // by name, in order
  ProgramHandle program;
  std::optional<Json> sweep;   // to report on
  std::vector<Json> compared;  // the contents of reports
  std::string python;          // this one, for drawing figures
  PointExecutor executor;
  PointOrder order;
};

struct Outcome : api::Remarks {
  Json json;
  std::vector<std::pair<std::string, Tensor>> tensors;
  ProgramHandle program;
  std::string text;  // a report's page, or a chip in one line
};

/// `command` is one of the command line's, or "layer_models", "load", "save" or "sweep_point".
Outcome call(const std::string& command, const Arguments& arguments, const api::Listener& listener);

/// The command's options; their setters must not be used.
std::vector<api::Option> options_of(const std::string& command);

}  // namespace pimcc::python
