#include "tools/driver/trials.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/link/emit.h"
#include "ir/base/limits.h"
#include "ir/base/wording.h"
#include "scheduler/search/search.h"
#include "tools/driver/pass_table.h"
#include "tools/driver/planning.h"

namespace pimcc {
namespace {

/// The weights stay unpacked.
Program finish_trial(Compilation& compilation) {
  run_passes_unchecked(compilation, lowering_passes(compilation.ir, Level::Core));
  Program program =
      emit_program(std::get<CoreModule>(compilation.ir), compilation.options.uses(Optimization::RegisterReuse));
  compilation.ir = {};
  return program;
}

int64_t count_ops(const SpatialModule& module) {
  int64_t ops = 0;
  for (const Task& task : module.tasks) ops += std::ssize(module.bodies[task.body].ops) + std::ssize(task.operands);
  return ops;
}

double cost_of(const TimingResult& timing, Objective objective) {
  if (objective == Objective::Energy) return timing.energy_pj;
  return objective == Objective::Throughput ? timing.interval_ns : timing.latency_ns;
}

/// The program is the compiler's own work, so a deadlock or a wrong address in it is no matter of room.
TimingResult time_trial(const Program& program, const TimingOptions& options) try {
  return run_timing(program, *program.chip, options);
} catch (const UserError& error) {
  bug("the search made a program that cannot run: {}", error.what());
}

Verdict judge_plan(Compilation compilation, Plan plan, int64_t most_instructions) {
  const Objective objective = compilation.options.objective;
  compilation.plan = std::move(plan);
  std::vector<Pass> passes = lowering_passes(compilation.ir, Level::Spatial);
  run_passes_unchecked(compilation, std::span(passes).first(1));
  if (count_ops(std::get<SpatialModule>(compilation.ir)) * guess::kInstructionsPerOp > most_instructions)
    does_not_fit("the trial is too large");
  run_passes_unchecked(compilation, std::span(passes).subspan(1));
  const Program program = finish_trial(compilation);

  const int64_t samples = objective == Objective::Throughput ? guess::kTrialSamples : 1;
  const TimingResult timing = time_trial(
      program, {.samples = samples, .full_pipeline = samples > 1, .critical_path = objective != Objective::Energy});
  Verdict verdict{std::move(*compilation.plan), cost_of(timing, objective)};
  for (size_t index = 0; index < program.layers.size(); ++index) {
    const LayerTiming& layer = timing.layers[index];
    const double critical_ns = std::accumulate(layer.critical_ns.begin(), layer.critical_ns.end(), 0.0);
    verdict.blame.push_back(objective == Objective::Energy ? layer.energy_pj : critical_ns);
  }
  verdict.instructions = program.instruction_count();
  verdict.work = verdict.instructions + verdict.instructions * (samples - 1) / guess::kSamplesPerWork;
  return verdict;
}

Verdict best_mapping(const Compilation& start, Mapping first, const Judge& judge) {
  const auto& graph = std::get<Graph>(start.ir);
  const Chip& chip = start.chip;
  Verdict best = search_plans(std::move(first), graph, chip, start.options, judge);
  if (!chip.has_rewritable_kind() || best.plan.rewrites() || start.options.effort == 0) return best;
  // A model that only just fits has no room for replicas, and may be faster in phases.
  if (guess::kRoomForReplicas * smallest_footprint(graph, chip).crossbars <= chip.crossbar_total()) return best;
  try {
    Verdict rewriting = search_plans(map_with_rewriting(graph, chip, start.options), graph, chip, start.options, judge);
    return std::move(rewriting.cost < best.cost ? rewriting : best);
  } catch (const DoesNotFit&) {
    return best;
  }
}

void try_attending_on_crossbars(Plan plan, const Judge& judge, Verdict& best) {
  plan.attends_on_crossbars = true;
  try {
    Verdict rival = judge(std::move(plan), limits::kInstructions);
    if (rival.cost < best.cost) best = std::move(rival);
  } catch (const DoesNotFit&) {
    return;
  }
}

bool may_attend_on_crossbars(const Compilation& compilation) {
  const auto* graph = std::get_if<Graph>(&compilation.ir);
  return graph != nullptr && compilation.chip.crossbar.rewritable &&
         std::ranges::any_of(graph->nodes, [](const Node& node) {
           return node.prim == Prim::Attention && std::get<Attending>(node.attributes).context == 0;
         });
}

Verdict best_from(const Compilation& start, const Mapping& first) {
  Compilation trial = start;
  trial.options.note = nullptr;
  trial.options.explain.clear();
  trial.options.schedule_file.clear();  // it is for the tasks of the plan that wins
  const Judge judge = [&](Plan plan, int64_t most_instructions) {
    return judge_plan(trial, std::move(plan), most_instructions);
  };
  Verdict best = best_mapping(start, first, judge);
  if (may_attend_on_crossbars(start)) {
    try_attending_on_crossbars(best.plan, judge, best);
    // The search suits its plan to the vector units, and may leave no crossbars for keys and values.
    // Judging the first plan settles its placement.
    if (start.options.effort > 0)
      try_attending_on_crossbars(judge(first.plan, limits::kInstructions).plan, judge, best);
  }
  return best;
}

Verdict best_on_chips(Compilation start, int64_t count, const FirstMapping& first) {
  const Chip all = std::exchange(start.chip, start.chip.with_chips(count));
  const auto& graph = std::get<Graph>(start.ir);
  Verdict verdict =
      best_from(start, count == first.chips ? first.mapping : map_or_refuse(graph, start.chip, start.options));
  verdict.plan = on_first_chips(std::move(verdict.plan), count, all);
  return verdict;
}

Plan best_plan(const Compilation& start, const FirstMapping& first) {
  if (first.chips == start.chip.chips) return best_on_chips(start, first.chips, first).plan;
  std::optional<Verdict> best;
  int64_t losses = 0;
  for (const int64_t count : chip_counts(std::get<Graph>(start.ir), start.chip)) {
    if (count < first.chips) continue;
    ++losses;
    try {
      Verdict verdict = best_on_chips(start, count, first);
      if (!best || verdict.cost < best->cost) {
        best = std::move(verdict);
        losses = 0;
      }
    } catch (const DoesNotFit&) {
      if (!best) continue;
    }
    if (losses == guess::kChipCountsWithoutGain) break;
  }
  return best ? std::move(best->plan) : best_on_chips(start, start.chip.chips, first).plan;
}

}  // namespace

TimingResult time_plan(Compilation compilation, const TimingOptions& options) {
  const Program program = finish_trial(compilation);
  return run_timing(program, compilation.chip, options);
}

void search_plan(Compilation& compilation) {
  const CompileOptions& options = compilation.options;
  if (options.effort < 0 || options.effort >= std::ssize(guess::kEfforts))
    fail("{} is {}, but must be 0, 1 or 2", option_ref("effort"), options.effort);
  if (!compilation.plan) make_plan(compilation);
  const std::optional<FirstMapping> first = std::exchange(compilation.first, std::nullopt);
  if (!first) return;
  const bool has_choice = first->chips < compilation.chip.chips || may_attend_on_crossbars(compilation);
  if (options.effort > 0 || options.objective != Objective::Latency || has_choice)
    compilation.plan = best_plan(compilation, *first);
}

}  // namespace pimcc
