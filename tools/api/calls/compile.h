// Compiles a model, or IR text from any stage.
#pragma once

#include "tools/driver/compiling.h"

namespace pimcc::api {

struct CompileRequest {
  std::string model;
  std::string output;  // the program's folder; without one, the result is only returned
  ProgramFormat format = ProgramFormat::Json;
  std::optional<Level> stop_after;  // gives that level's IR instead of a program
  bool detailed = false;            // the JSON holds the whole report
  std::string dot_folder;
  std::string tasks_file;
  std::string calibrate;  // samples that fix the program's scales
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;

  /// With `stop_after`: the file that gets the IR, if any.
  std::filesystem::path ir_file() const;
};

struct CompileResult : Remarks {
  std::shared_ptr<const Program> program;  // null with `stop_after`
  Json report;                             // docs/mapping.md lists its keys
  std::optional<Module> ir;                // with `stop_after`
  std::string written;                     // the folder, or the IR's file
  bool detailed = false;

  Json to_json() const;
};

CompileResult compile(const CompileRequest& request, const Listener& listener = {});

/// Names the model in the report, and writes the program to `folder`, unless that is empty.
CompileResult keep_compiled(CompiledProgram compiled, const std::string& model, const std::string& folder,
                            ProgramFormat format);

}  // namespace pimcc::api
