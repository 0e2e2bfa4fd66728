#include "tools/api/compile.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "backend/emit.h"
#include "ir/support/error.h"
#include "ir/support/parallel.h"
#include "passes/report.h"
#include "sim/timing.h"

namespace pimcc {
namespace {

constexpr int64_t kReportVersion = 1;

/// The passes that lead from a finished level to the end of level `last`.
std::vector<Pass> lowering_passes(const Module& ir, Level last) {
  std::vector<Pass> passes = remaining_passes(ir, last);
  std::erase_if(passes, [](const Pass& pass) { return pass.leaves == Level::Graph; });
  return passes;
}

CompiledProgram finish(Compilation compilation, const PassObserver& observer = {}) {
  run_passes(compilation, lowering_passes(compilation.ir, Level::Core), observer);
  const auto& core = std::get<CoreModule>(compilation.ir);
  CompiledProgram compiled{emit_program(core, compilation.options.uses(Optimization::RegisterReuse)),
                           std::move(compilation.report.set("format_version", kReportVersion))};
  report_program(compiled.report, core, compiled.program);
  return compiled;
}

/// One way to compile for throughput.
struct Trial {
  Objective objective;
  Heuristics heuristics;
  CompiledProgram compiled;
  double interval_ns = 0;
};

Trial make_trial(Compilation compilation, Objective objective, const Heuristics& heuristics) {
  constexpr int64_t kSamples = 6;
  compilation.options.objective = objective;
  compilation.options.heuristics = heuristics;
  compilation.options.schedule_file.clear();
  Trial trial{objective, heuristics, finish(std::move(compilation))};
  const Program& program = trial.compiled.program;
  trial.interval_ns = run_timing(program, *program.chip, {.samples = kSamples, .critical_path = false}).interval_ns;
  return trial;
}

/// Stages do not always pay, on a full chip for one. Timing each way keeps the objective from ever losing.
Trial fastest_stream(const Compilation& start) {
  constexpr std::array<Heuristics, 5> kTries = {
      {{0.13, 1.2, 0.75}, {0.1, 1, 1.5}, {0.1, 0.6, 1}, {0.15, 1.5, 1}, {0.5, 1, 1}}};
  constexpr int64_t kInstructionBudget = 5'000'000;  // of all tries; the first is always made
  constexpr double kMargin = 0.97;                   // the interval varies a little with the number of samples
  Trial best = make_trial(start, Objective::Latency, start.options.heuristics);
  const int64_t tries =
      std::clamp<int64_t>(kInstructionBudget / (best.compiled.program.instruction_count() + 1), 1, kTries.size());
  std::pair<double, int64_t> to_beat{kMargin * best.interval_ns, -1};  // a tie goes to the earlier try
  std::mutex mutex;
  parallel_for(tries, [&](int64_t index) {
    try {
      Trial trial = make_trial(start, Objective::Throughput, kTries[index]);
      const std::lock_guard lock(mutex);
      if (std::pair(trial.interval_ns, index) >= to_beat) return;
      to_beat = {trial.interval_ns, index};
      best = std::move(trial);
    } catch (const UserError&) {
      return;  // these stages do not fit; the plain program does
    }
  });
  return best;
}

/// Runs the graph passes, if the IR is at that level.
Compilation start_compilation(Module ir, const Chip& chip, const CompileOptions& options,
                              const PassObserver& observer) {
  const Chip target = chip_of(ir) != nullptr ? *chip_of(ir) : chip;
  Compilation compilation{std::move(ir), target, options};
  run_passes(compilation, remaining_passes(compilation.ir, Level::Graph), observer);
  return compilation;
}

/// For throughput, sets the options with which the graph is best tiled, and returns the program that they give.
std::optional<CompiledProgram> settle_objective(Compilation& compilation) {
  CompileOptions& options = compilation.options;
  if (options.objective == Objective::Latency || level_of(compilation.ir) != Level::Graph) return std::nullopt;
  Trial best = fastest_stream(compilation);
  options.objective = best.objective;
  options.heuristics = best.heuristics;
  return std::move(best.compiled);
}

}  // namespace

CompiledProgram compile(Module ir, const Chip& chip, const CompileOptions& options, const PassObserver& observer) {
  Compilation compilation = start_compilation(std::move(ir), chip, options, observer);
  std::optional<CompiledProgram> tried = settle_objective(compilation);
  if (tried && !observer && options.schedule_file.empty()) return std::move(*tried);
  tried.reset();
  return finish(std::move(compilation), observer);
}

Module compile_to_level(Module ir, Level last, const Chip& chip, const CompileOptions& options,
                        const PassObserver& observer) {
  Compilation compilation = start_compilation(std::move(ir), chip, options, observer);
  if (last != Level::Graph) settle_objective(compilation);
  run_passes(compilation, lowering_passes(compilation.ir, last), observer);
  return std::move(compilation.ir);
}

void write_compiled(const CompiledProgram& compiled, const std::filesystem::path& folder, ProgramFormat format,
                    std::vector<ExtraFile> extra_files) {
  extra_files.push_back({std::string(kCompileReportFile), compiled.report.pretty()});
  write_program(compiled.program, folder, format, extra_files);
}

SmallestChip smallest_chip(Graph graph, const Chip& chip) {
  const Footprint footprint =
      smallest_footprint(std::get<Graph>(compile_to_level(std::move(graph), Level::Graph, chip)), chip);
  return {footprint.crossbars, footprint.cores};
}

}  // namespace pimcc
