// What the calls that compile have in common.
#pragma once

#include <set>

#include "frontend/onnx/import.h"
#include "tools/driver/chip_choice.h"
#include "tools/driver/compile.h"
#include "tools/driver/language_model.h"
#include "tools/driver/parsing.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

/// The part of a request that steers the compiler.
struct CompilerSettings {
  CompileOptions options;
  std::string dump_folder;   // gets the IR after every pass
  bool time_passes = false;  // each pass's time becomes a note
  FilesRead files_read;
};

/// An ONNX model, or the graph level's text.
Graph read_graph(const std::string& file, const ImportOptions& import, Reporter& reporter);
/// An ONNX model, or IR text of any level.
Module read_module(const std::string& file, const ImportOptions& import, Reporter& reporter);

/// The chip of IR below the graph level, which cannot be changed any more; else the chosen one.
Chip chip_for(const Module& ir, const ChipChoice& choice, Reporter& reporter);

/// If IR text sets widths that differ from the chip's.
void note_own_widths(const Graph& graph, const Chip& chip, Reporter& reporter);

/// The settings' options, with the search's progress going to the reporter.
CompileOptions reporting_options(const CompilerSettings& settings, Reporter& reporter);

/// A language model's file, compiled. `check_step` may refuse its graph before that.
CompiledProgram compile_generator(const std::string& file, const LanguageModelOptions& model_options,
                                  const ChipChoice& chip, const CompilerSettings& settings,
                                  const std::function<void(const Graph&)>& check_step, Reporter& reporter);

/// For a program that is compiled already. `names` are the options that were set by name.
void refuse_compiler_options(const std::string& folder, std::set<std::string> names, const std::string& output,
                             const ImportOptions& import, const CompileOptions& options);

/// The file that gets the IR after that row of the pass table.
std::string dump_name(size_t row);
/// Dumps and times the passes as asked.
PassObserver observe_passes(const CompilerSettings& settings, Reporter& reporter);

}  // namespace pimcc::api
