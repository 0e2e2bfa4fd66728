#include "tools/driver/trials.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/link/emit.h"
#include "ir/base/wording.h"
#include "scheduler/search/guesses.h"
#include "scheduler/search/search.h"
#include "tools/driver/pass_table.h"
#include "tools/driver/planning.h"

namespace pimcc {
namespace {

/// Of a compilation at the end of the core level. The weights stay unpacked.
Program program_of(const Compilation& compilation) {
  return emit_program(std::get<CoreModule>(compilation.ir), compilation.options.uses(Optimization::RegisterReuse));
}

/// With the reports, since the program may be kept.
void run_trial_passes(Compilation& compilation, std::span<const Pass> passes) {
  for (const Pass& pass : passes) {
    if (pass.report_input != nullptr) pass.report_input(compilation);
    pass.run(compilation);
  }
}

/// The schedule knows nothing of contention, nor of the order of messages. Without loops, those grow with the ops.
void forecast(Verdict& verdict, Compilation& compilation, int64_t ops) {
  double length_ns = 0;
  verdict.fingerprint = real(ops);
  for (const Booking& booking : compilation.tasks.bookings(std::get<SpatialModule>(compilation.ir))) {
    length_ns = std::max(length_ns, booking.finish_ns);
    verdict.fingerprint += booking.finish_ns * (booking.core + 1);
  }
  verdict.forecast = compilation.chip.has_product_loops() ? length_ns : length_ns * std::sqrt(std::sqrt(real(ops)));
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

Verdict judge_plan(Compilation compilation, Plan plan, const Cutoff& cutoff) {
  const Objective objective = compilation.options.objective;
  Verdict verdict;
  compilation.plan = std::move(plan);
  const std::vector<Pass> passes = lowering_passes(compilation.ir, Level::Spatial);
  run_trial_passes(compilation, std::span(passes).first(1));
  const int64_t ops = count_ops(std::get<SpatialModule>(compilation.ir));
  const int64_t tasks = std::ssize(std::get<SpatialModule>(compilation.ir).tasks);
  verdict.work = tasks * guess::kWorkToSchedule;
  verdict.instructions = ops * guess::kInstructionsPerOp;
  verdict.spared_work = verdict.instructions + tasks * guess::kWorkToLower;
  if (verdict.instructions > cutoff.instructions) return verdict;
  run_trial_passes(compilation, std::span(passes).subspan(1));
  forecast(verdict, compilation, ops);
  if (verdict.forecast > cutoff.forecast || verdict.fingerprint == cutoff.fingerprint) return verdict;
  verdict.spared_work = 0;
  verdict.work += tasks * guess::kWorkToLower;
  const std::optional<int64_t> unspilled_bytes = std::get<SpatialModule>(compilation.ir).image.global_bytes;
  run_trial_passes(compilation, lowering_passes(compilation.ir, Level::Core));
  const Program program = program_of(compilation);
  verdict.spills = program.global_bytes > unspilled_bytes;

  const int64_t samples = objective == Objective::Throughput ? guess::kTrialSamples : 1;
  const TimingResult timing = time_trial(
      program, {.samples = samples, .full_pipeline = samples > 1, .critical_path = objective != Objective::Energy});
  verdict.plan = *compilation.plan;
  verdict.cost = cost_of(timing, objective);
  for (size_t index = 0; index < program.layers.size(); ++index) {
    const LayerTiming& layer = timing.layers[index];
    const double critical_ns = std::accumulate(layer.critical_ns.begin(), layer.critical_ns.end(), 0.0);
    verdict.blame.push_back(objective == Objective::Energy ? layer.energy_pj : critical_ns);
  }
  verdict.instructions = program.instruction_count();
  verdict.work += verdict.instructions + verdict.instructions * (samples - 1) / guess::kSamplesPerWork;
  verdict.program = std::make_shared<Compilation>(std::move(compilation));
  return verdict;
}

Verdict best_mapping(const Compilation& start, const Mapping& first, const Judge& judge) {
  const auto& graph = std::get<Graph>(start.ir);
  const Chip& chip = start.chip;
  const double bound = start.bounds ? start.bounds->of(start.options.objective) : 0;
  Verdict best = search_plans(first, graph, chip, start.options, bound, judge);
  if (!chip.has_rewritable_kind() || best.plan.rewrites() || start.options.effort == 0) return best;
  // A model that only just fits has no room for replicas, and may be faster in phases.
  if (guess::kRoomForReplicas * smallest_footprint(graph, chip).crossbars <= chip.crossbar_total()) return best;
  try {
    Verdict rewriting =
        search_plans(map_with_rewriting(graph, chip, start.options), graph, chip, start.options, bound, judge);
    return std::move(rewriting.cost < best.cost ? rewriting : best);
  } catch (const DoesNotFit&) {
    return best;
  }
}

void try_attending_on_crossbars(Plan plan, const Judge& judge, Verdict& best) {
  plan.attends_on_crossbars = true;
  try {
    Verdict rival = judge(std::move(plan), {});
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
  const Judge judge = [&](Plan plan, const Cutoff& cutoff) { return judge_plan(trial, std::move(plan), cutoff); };
  Verdict best = best_mapping(start, first, judge);
  if (may_attend_on_crossbars(start)) {
    try_attending_on_crossbars(best.plan, judge, best);
    // The search suits its plan to the vector units, and may leave no crossbars for keys and values.
    // Judging the first plan settles its placement.
    if (start.options.effort > 0) try_attending_on_crossbars(judge(first.plan, {}).plan, judge, best);
  }
  return best;
}

Verdict best_on_chips(Compilation start, int64_t count, const FirstMapping& first) {
  const Chip all = std::exchange(start.chip, start.chip.with_chips(count));
  const auto& graph = std::get<Graph>(start.ir);
  Verdict verdict =
      best_from(start, count == first.chips ? first.mapping : map_or_refuse(graph, start.chip, start.options));
  verdict.plan = on_first_chips(std::move(verdict.plan), count, all);
  if (count < all.chips) verdict.program.reset();  // it is for another chip
  return verdict;
}

Verdict best_plan(const Compilation& start, const FirstMapping& first) {
  if (first.chips == start.chip.chips) return best_on_chips(start, first.chips, first);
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
  return best ? std::move(*best) : best_on_chips(start, start.chip.chips, first);
}

/// Gives the compilation its plan. Returns Verdict::program, if there was anything to try.
std::any search(Compilation& compilation) {
  const CompileOptions& options = compilation.options;
  if (options.effort < 0 || options.effort >= std::ssize(guess::kEfforts))
    fail("{} is {}, but must be 0, 1 or 2", option_ref("effort"), options.effort);
  if (!compilation.plan) make_plan(compilation);
  const std::optional<FirstMapping> first = std::exchange(compilation.first, std::nullopt);
  if (!first) return {};
  const bool has_choice = first->chips < compilation.chip.chips || may_attend_on_crossbars(compilation);
  if (options.effort == 0 && options.objective == Objective::Latency && !has_choice) return {};
  Verdict best = best_plan(compilation, *first);
  compilation.plan = std::move(best.plan);
  return std::move(best.program);
}

}  // namespace

TimingResult time_plan(Compilation compilation, const TimingOptions& options) {
  run_passes_unchecked(compilation, lowering_passes(compilation.ir, Level::Core));
  const Program program = program_of(compilation);
  compilation.ir = {};
  return run_timing(program, compilation.chip, options);
}

void search_plan(Compilation& compilation) { search(compilation); }

std::optional<Compilation> search_program(Compilation& compilation) {
  const std::any program = search(compilation);
  const CompileOptions& options = compilation.options;
  if (!program.has_value() || !options.explain.empty() || !options.schedule_file.empty()) return std::nullopt;
  Compilation lowered = std::move(*std::any_cast<std::shared_ptr<Compilation>>(program));
  lowered.options = options;
  verify_result(lowered, pass_table().back());
  return lowered;
}

}  // namespace pimcc
