#include "tools/driver/compile.h"

#include "backend/link/emit.h"
#include "ir/base/wording.h"
#include "ir/formats/plan_file.h"
#include "ir/formats/versions.h"
#include "ir/plan/weights.h"
#include "scheduler/map/mapping.h"
#include "tools/driver/compile_report.h"
#include "tools/driver/planning.h"
#include "tools/driver/trials.h"

namespace pimcc {
namespace {

/// One switch changes the graph, and the bounds must not follow it.
std::optional<ModelBounds> bounds_with_row_products(const Module& ir, const Chip& chip, CompileOptions options) {
  if (options.uses(Optimization::RowProducts) || level_of(ir) != Level::Graph) return std::nullopt;
  options.disabled.reset();
  Compilation usual{ir, chip, options};
  run_passes(usual, remaining_passes(ir, Level::Graph));
  const auto& graph = std::get<Graph>(usual.ir);
  return model_bounds(graph, with_needed_chips(graph, chip), options);
}

/// Runs the graph passes, if the IR is at that level.
Compilation start_compilation(Module ir, const Chip& chip, const CompileOptions& options,
                              const PassObserver& observer) {
  if (level_of(ir) != Level::Graph && !std::ranges::all_of(options.layers, &LayerRule::is_exact))
    fail("{} needs the model or its graph, and this IR is already tiled; leave the option out", option_ref("layer"));
  const Chip target = chip_of(ir) != nullptr ? *chip_of(ir) : chip;
  Compilation compilation{std::move(ir), target, options};
  compilation.bounds = bounds_with_row_products(compilation.ir, target, options);
  run_passes(compilation, remaining_passes(compilation.ir, Level::Graph), observer);
  if (const auto* graph = std::get_if<Graph>(&compilation.ir)) compilation.chip = with_needed_chips(*graph, target);
  return compilation;
}

Compilation map_and_lower(Compilation compilation, Level last, const PassObserver& observer) {
  const bool is_watched = observer && observer.watches_lowering;
  if (is_watched || last != Level::Core || level_of(compilation.ir) != Level::Graph) {
    run_passes(compilation, mapping_and_lowering_passes(compilation.ir, last), observer);
    return compilation;
  }
  run_passes(compilation, std::span(&find_pass("map"), 1));
  if (std::optional<Compilation> lowered = search_program(compilation)) return std::move(*lowered);
  run_passes(compilation, lowering_passes(compilation.ir, last));
  return compilation;
}

/// Of the plan that is tried first, if the global memory had no end.
int64_t global_bytes_needed(Compilation compilation) {
  compilation.chip.global_memory.bytes = 0;
  compilation.options.note = nullptr;
  run_passes_unchecked(compilation, lowering_passes(compilation.ir, Level::Core));
  return *std::get<CoreModule>(compilation.ir).image.global_bytes;
}

/// Packed matrices are mostly zeros, and those that are rewritten lie in the global memory.
Compilation lower_in_less_memory(Compilation start, Level last, const PassObserver& observer) {
  const int64_t available = start.chip.global_memory.bytes;
  int64_t needed = global_bytes_needed(start);
  if (!start.options.plan && start.options.uses(Optimization::Packing)) {
    start.options.disable(Optimization::Packing);
    try {
      needed = std::min(needed, global_bytes_needed(start));
    } catch (const DoesNotFit&) {
      start.options.disabled.reset(static_cast<size_t>(Optimization::Packing));  // the user's lowerings pack
    }
  }
  if (needed > available) {
    fail("the model does not fit: it needs {} bytes of global memory, and the chip has {}; raise global_memory.bytes",
         needed, available);
  }
  if (start.options.note) start.options.note("no layer is packed, so that the weights fit the global memory");
  return map_and_lower(std::move(start), last, observer);
}

Compilation lower_graph(const Compilation& start, Level last, const PassObserver& observer) {
  try {
    return map_and_lower(start, last, observer);
  } catch (const GlobalMemoryTooSmall&) {
    return lower_in_less_memory(start, last, observer);
  }
}

Compilation lower(Module ir, Level last, const Chip& chip, const CompileOptions& options,
                  const PassObserver& observer) {
  check_plan_options(options, level_of(ir), last);
  Compilation compilation = start_compilation(std::move(ir), chip, options, observer);
  if (last == Level::Graph) return compilation;
  if (level_of(compilation.ir) != Level::Graph) return map_and_lower(std::move(compilation), last, observer);
  return lower_graph(compilation, last, observer);
}

CompiledProgram finish(Compilation compilation) {
  Program program =
      emit_program(std::get<CoreModule>(compilation.ir), compilation.options.uses(Optimization::RegisterReuse));
  compilation.report.merge(begin_file(Format::CompileReport));
  report_program(compilation, program);
  compilation.ir = {};  // makes room for the weights
  pack_weights(program);
  export_plan(compilation);
  return {std::move(program), std::move(compilation.report), std::move(compilation.plan)};
}

}  // namespace

void check_plan_options(const CompileOptions& options, Level first, Level last) {
  if (!options.plan && options.export_plan.empty()) return;
  const std::string option = option_ref(options.plan ? "plan" : "export-plan");
  if (first != Level::Graph)
    fail("{} needs the model or its graph, and this IR is already tiled; leave the option out", option);
  if (last == Level::Graph)
    fail("{} has no effect on the graph level, which comes before the plan; leave the option out, or go further",
         option);
}

void export_plan(const Compilation& compilation) {
  if (!compilation.options.export_plan.empty()) write_plan(*compilation.plan, compilation.options.export_plan);
}

CompiledProgram compile(Module ir, const Chip& chip, const CompileOptions& options, const PassObserver& observer) {
  return finish(lower(std::move(ir), Level::Core, chip, options, observer));
}

CompiledProgram compile_ready_graph(Graph graph, const Chip& chip, const CompileOptions& options) {
  Compilation compilation{std::move(graph), chip, options};
  run_passes(compilation, lowering_passes(compilation.ir, Level::Core));
  return finish(std::move(compilation));
}

Module compile_to_level(Module ir, Level last, const Chip& chip, const CompileOptions& options,
                        const PassObserver& observer) {
  Compilation compilation = lower(std::move(ir), last, chip, options, observer);
  export_plan(compilation);
  return std::move(compilation.ir);
}

MappedModel map_model(Graph graph, const Chip& chip, const CompileOptions& options) {
  const Compilation start = start_compilation(std::move(graph), chip, options, {});
  MappedModel model{std::get<Graph>(start.ir), start.chip};
  Compilation compilation = lower_graph(start, Level::Spatial, {});
  export_plan(compilation);
  model.plan = std::move(*compilation.plan);
  return model;
}

TimingResult evaluate(const MappedModel& model, const Plan& plan, const TimingOptions& options) {
  if (plan.uses(Optimization::Fusion) != model.plan.uses(Optimization::Fusion)) {
    fail(
        "the plan is refused: it differs in 'fusion' from the one that the model was mapped with; map the model again "
        "with it");
  }
  Compilation compilation{model.graph, model.chip};
  compilation.options.follow(plan);
  return time_plan(std::move(compilation), options);
}

void write_compiled(const CompiledProgram& compiled, const std::filesystem::path& folder, ProgramFormat format,
                    std::vector<ExtraFile> extra_files) {
  write_compiled(compiled.program, compiled.report, folder, format, std::move(extra_files));
}

void write_compiled(const Program& program, const Json& report, const std::filesystem::path& folder,
                    ProgramFormat format, std::vector<ExtraFile> extra_files) {
  extra_files.push_back({std::string(kCompileReportFile), report.pretty()});
  write_program(program, folder, format, extra_files);
}

CompiledProgram read_compiled(const std::filesystem::path& folder) {
  const std::filesystem::path report = folder / kCompileReportFile;
  Program program = read_program(folder);
  return {std::move(program), std::filesystem::exists(report) ? Json::read(report) : Json::object()};
}

SmallestChip smallest_chip(Graph graph, const Chip& chip, const LayerRules& layers) {
  const Footprint footprint = smallest_footprint(
      std::get<Graph>(compile_to_level(std::move(graph), Level::Graph, chip, {.layers = layers})), chip);
  return {footprint.crossbars, footprint.cores, footprint.chips};
}

}  // namespace pimcc
