// From IR at any level to a program in memory.
#pragma once

#include "ir/formats/program_file.h"
#include "sim/timing/timing.h"
#include "tools/driver/pass_table.h"

namespace pimcc {

struct CompiledProgram {
  Program program;
  /// Has the keys of `pimcc compile --json`, which docs/mapping.md lists.
  Json report;
  /// The plan that was followed. None if the IR was already below the graph level.
  std::optional<Plan> plan;
};

/// The file in a program's directory that holds the report.
constexpr std::string_view kCompileReportFile = "compile.json";

/// IR below the graph level carries its own chip, and `chip` is then not used.
/// A model that does not fit is a UserError. The result does not depend on the thread count.
CompiledProgram compile(Module ir, const Chip& chip, const CompileOptions& options = {},
                        const PassObserver& observer = {});

/// The same for a graph that has been through the graph passes, and a plan in the options.
CompiledProgram compile_ready_graph(Graph graph, const Chip& chip, const CompileOptions& options);

/// The IR that compile() passes through at the end of level `last`.
Module compile_to_level(Module ir, Level last, const Chip& chip, const CompileOptions& options = {},
                        const PassObserver& observer = {});

/// A model after the graph passes, with the plan that compile() would follow.
struct MappedModel {
  Graph graph;
  Chip chip;
  Plan plan;
};
MappedModel map_model(Graph graph, const Chip& chip, const CompileOptions& options = {});

/// What run_timing() gives for the program of that plan, which may be any for the model. The weights are never packed.
TimingResult evaluate(const MappedModel& model, const Plan& plan, const TimingOptions& options = {});

/// For those who run passes themselves, from level `first` to level `last`. Refuses a plan that would go unused, or
/// one to export that would not exist; and writes that one.
void check_plan_options(const CompileOptions& options, Level first, Level last);
void export_plan(const Compilation& compilation);

/// Writes the program with its report.
void write_compiled(const CompiledProgram& compiled, const std::filesystem::path& folder, ProgramFormat format,
                    std::vector<ExtraFile> extra_files = {});
void write_compiled(const Program& program, const Json& report, const std::filesystem::path& folder,
                    ProgramFormat format, std::vector<ExtraFile> extra_files = {});
/// The report is empty if the folder has none. There is no plan.
CompiledProgram read_compiled(const std::filesystem::path& folder);

/// The smallest chip like `chip` that holds the weights.
struct SmallestChip {
  int64_t crossbars = 0;
  int64_t cores = 1;
  int64_t chips = 1;  // as many cores as that, in chips of the given size
};
SmallestChip smallest_chip(Graph graph, const Chip& chip, const LayerRules& layers = {});

}  // namespace pimcc
