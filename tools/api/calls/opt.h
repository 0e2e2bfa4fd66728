// Runs the passes that the caller names.
#pragma once

#include "tools/driver/compiling.h"

namespace pimcc::api {

struct OptRequest {
  std::string file;  // IR text, or an ONNX model
  std::vector<std::string> passes;
  bool list_passes = false;  // instead of running any
  bool dot = false;          // the text is for Graphviz
  std::string output;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
};

struct OptResult : Remarks {
  std::vector<Pass> passes;  // with `list_passes`: all, in the pipeline's order
  Level level = Level::Graph;
  std::string text;
  std::string written;  // the file that has the text, if any

  Json to_json() const;
};

OptResult opt(const OptRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
