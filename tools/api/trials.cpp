#include "tools/api/trials.h"

#include <algorithm>

#include "backend/emit.h"
#include "ir/support/parallel.h"
#include "passes/pass_table.h"
#include "passes/planning.h"

namespace pimcc {
namespace {

Trial try_stream(Compilation compilation, Objective objective, const guess::StageGuesses& stages) {
  compilation.options.objective = objective;
  compilation.options.explain.clear();
  compilation.options.schedule_file.clear();  // it is for the tasks of the plan that wins
  compilation.plan = plan_or_refuse(std::get<Graph>(compilation.ir), compilation.chip, compilation.options, stages);
  return run_trial(std::move(compilation), {.samples = guess::kTrialSamples, .critical_path = false});
}

}  // namespace

Trial run_trial(Compilation compilation, const TimingOptions& options) {
  run_passes_unchecked(compilation, lowering_passes(compilation.ir, Level::Core));
  const Program program =
      emit_program(std::get<CoreModule>(compilation.ir), compilation.options.uses(Optimization::RegisterReuse));
  compilation.ir = {};
  return {std::move(*compilation.plan), program.instruction_count(), run_timing(program, compilation.chip, options)};
}

Plan fastest_stream(const Compilation& start) {
  Trial plain = try_stream(start, Objective::Latency, {});
  const int64_t affordable = guess::kTrialInstructions / (plain.instructions + 1);
  std::vector<std::optional<Trial>> staged(std::clamp<int64_t>(affordable, 1, guess::kStageTrials.size()));
  parallel_for(std::ssize(staged), [&](int64_t index) {
    try {
      staged[index] = try_stream(start, Objective::Throughput, guess::kStageTrials[index]);
    } catch (const UserError&) {
      return;  // these stages do not fit; the plain program does
    }
  });

  Plan best = std::move(plain.plan);
  double to_beat_ns = guess::kStageMargin * plain.timing.interval_ns;
  for (std::optional<Trial>& trial : staged) {
    if (!trial || trial->timing.interval_ns >= to_beat_ns) continue;
    to_beat_ns = trial->timing.interval_ns;
    best = std::move(trial->plan);
  }
  return best;
}

}  // namespace pimcc
