// Every candidate is first compiled without a search. The best, and the best for different causes together, are then
// compiled as the user would, and only those figures are reported.
#include "tools/studies/advise/advice.h"

#include <fmt/core.h>
#include <algorithm>
#include <set>

#include "backend/link/emit.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/program/core_variants.h"
#include "tools/driver/compile.h"
#include "tools/studies/advise/changes.h"

namespace pimcc::api {
namespace {

constexpr size_t kScreened = 10;
constexpr size_t kFinalists = 5;
constexpr size_t kMostCombined = 3;
constexpr size_t kLayersNamed = 5;
constexpr double kLeastGain = 1.02;  // less may be the mapper's luck
constexpr int64_t kStreamSamples = 4;
constexpr int64_t kSmallProgram = 20'000;  // instructions, for which a longer search or DCP is soon done

struct Trial {
  ChipChange change;
  CompileOptions options;
  std::string words;  // for a change of the options
  std::optional<Figures> figures;
};

TimingResult time_as_run(const Program& program, Objective objective, bool critical_path) {
  const int64_t samples = objective == Objective::Throughput ? kStreamSamples : 1;
  return run_timing(program, *program.chip, {.samples = samples, .critical_path = critical_path});
}

Figures figures_of(const Program& program, const TimingResult& timing) {
  const std::optional<double> interval_ns = timing.samples > 1 ? std::optional(timing.interval_ns) : std::nullopt;
  return {timing.latency_ns, interval_ns, timing.energy_pj, area_mm2(program, *program.chip)};
}

class Advisor {
 public:
  Advisor(const Graph& graph, const ChipChoice& choice, CompileOptions options, Reporter& reporter)
      : graph_(graph), choice_(choice), options_(std::move(options)), reporter_(reporter) {}

  Advice run() {
    reporter_.begin("compiling");
    std::vector<Trial> trials = look_at_present();
    reporter_.begin("trying changes");
    std::vector<Trial> quick = with_effort(trials, 0);
    quick.push_back({.options = options_});
    quick.back().options.effort = 0;
    measure(quick);
    const Figures plain = quick.back().figures.value_or(advice_.present);
    quick.pop_back();

    reporter_.begin("compiling for the best changes");
    std::vector<Trial> finalists = choose_finalists(std::move(quick), plain);
    const bool may_search_longer = options_.effort == 0 || (options_.effort == 1 && is_small_);
    if (may_search_longer && !options_.plan) {
      finalists.push_back({.options = options_, .words = option_ref("effort", options_.effort + 1)});
      ++finalists.back().options.effort;
    }
    measure(finalists);
    for (const Trial& trial : ranked(std::move(finalists), advice_.present))
      (trial.words.empty() ? advice_.changes : advice_.compiler).push_back(suggestion_of(trial, advice_.present));
    return std::move(advice_);
  }

 private:
  /// Returns what is worth trying.
  std::vector<Trial> look_at_present() {
    const CompiledProgram compiled = compile(graph_, choice_.resolve(), options_);
    const Program& program = compiled.program;
    const TimingResult timing = time_as_run(program, options_.objective, true);
    advice_.chip = *program.chip;
    advice_.present = figures_of(program, timing);
    advice_.limit = describe_limit(timing, program, compiled.report);
    advice_.layers = critical_layers(timing, program, kLayersNamed);
    is_small_ = program.instruction_count() <= kSmallProgram;
    options_.export_plan.clear();
    options_.note = nullptr;
    options_.search_progress = nullptr;

    std::vector<Trial> trials;
    for (ChipChange& change : promising_changes(advice_.chip, timing, options_.objective)) {
      if (trials.size() < kScreened) trials.push_back({std::move(change), options_});
    }
    if (!options_.plan && options_.schedule_file.empty()) add_compiler_settings(trials);
    return trials;
  }

  /// The search tries the other switches itself.
  void add_compiler_settings(std::vector<Trial>& trials) const {
    const auto add = [&](std::string words) -> CompileOptions& {
      trials.push_back({.options = options_, .words = std::move(words)});
      return trials.back().options;
    };
    if (options_.disabled.any()) add("without " + option_ref("disable")).disabled.reset();
    if (std::ranges::any_of(options_.layers, &LayerRule::is_exact)) {
      const std::string words = "without " + option_ref("lowering") + " and " + option_ref("replicas");
      std::erase_if(add(words).layers, std::mem_fn(&LayerRule::is_exact));
    }
    if (options_.scheduler == SchedulerKind::Dcp) {
      add(option_ref("scheduler", "peft")).scheduler = SchedulerKind::Peft;
    } else if (is_small_) {
      add(option_ref("scheduler", "dcp")).scheduler = SchedulerKind::Dcp;
    }
    if (options_.disabled.none()) add(option_ref("disable", "relays")).disable(Optimization::Relays);
  }

  static std::vector<Trial> with_effort(std::vector<Trial> trials, int64_t effort) {
    for (Trial& trial : trials) {
      if (trial.options.effort != effort) trial.figures.reset();
      trial.options.effort = effort;
    }
    return trials;
  }

  /// A change that the chip or the model cannot take gets no figures.
  void measure(std::vector<Trial>& trials) {
    advice_.trials += std::ranges::count_if(trials, [](const Trial& trial) { return !trial.figures; });
    parallel_for(std::ssize(trials), [&](int64_t index) {
      Trial& trial = trials[index];
      if (trial.figures) return;
      try {
        ChipChoice changed = choice_;
        changed.settings.insert(changed.settings.end(), trial.change.settings.begin(), trial.change.settings.end());
        const Program program =
            emit_program(std::get<CoreModule>(compile_to_level(graph_, Level::Core, changed.resolve(), trial.options)),
                         trial.options.uses(Optimization::RegisterReuse));
        trial.figures = figures_of(program, time_as_run(program, options_.objective, false));
      } catch (const UserError&) {
        trial.figures.reset();
      }
    });
  }

  Suggestion suggestion_of(const Trial& trial, const Figures& before) const {
    Suggestion suggestion{.figures = trial.figures.value_or(before)};
    for (const auto& [key, value] : trial.change.settings)
      suggestion.settings.push_back(fmt::format("{}={}", key, value));
    if (!trial.words.empty()) suggestion.settings.push_back(trial.words);
    suggestion.gain = before.of(options_.objective) / suggestion.figures.of(options_.objective);
    suggestion.area_growth = before.area_mm2 > 0 ? suggestion.figures.area_mm2 / before.area_mm2 : 1;
    return suggestion;
  }

  /// Those that gain, the best for their area first.
  std::vector<Trial> ranked(std::vector<Trial> trials, const Figures& before) const {
    std::erase_if(trials, [&](const Trial& trial) { return !(suggestion_of(trial, before).gain >= kLeastGain); });
    std::ranges::stable_sort(trials, std::greater(), [&](const Trial& trial) {
      const Suggestion suggestion = suggestion_of(trial, before);
      return suggestion.gain / suggestion.area_growth;
    });
    return trials;
  }

  std::vector<Trial> choose_finalists(std::vector<Trial> quick, const Figures& plain) const {
    std::vector<Trial> finalists;
    size_t singles = 0;
    Trial together{.options = options_};
    std::set<Cause> answered;
    for (const Trial& trial : ranked(std::move(quick), plain)) {
      if (!trial.words.empty() || ++singles < kFinalists) finalists.push_back(trial);
      const Suggestion alone = suggestion_of(trial, plain);
      std::vector<ChipSetting>& settings = together.change.settings;
      const bool repeats_key = std::ranges::any_of(trial.change.settings, [&](const ChipSetting& setting) {
        return std::ranges::find(settings, setting.key, &ChipSetting::key) != settings.end();
      });
      if (!trial.words.empty() || repeats_key || alone.gain <= alone.area_growth || answered.size() == kMostCombined)
        continue;
      if (answered.insert(trial.change.answers).second)
        settings.insert(settings.end(), trial.change.settings.begin(), trial.change.settings.end());
    }
    if (answered.size() > 1) finalists.push_back(std::move(together));
    return with_effort(std::move(finalists), options_.effort);
  }

  const Graph& graph_;
  const ChipChoice& choice_;
  CompileOptions options_;
  Reporter& reporter_;
  bool is_small_ = false;
  Advice advice_;
};

}  // namespace

double Figures::of(Objective objective) const {
  return objective == Objective::Energy ? energy_pj : interval_ns.value_or(latency_ns);
}

Json Figures::to_json() const {
  Json json = Json::object().set("latency_ns", latency_ns);
  if (interval_ns) json.set("interval_ns", *interval_ns);
  return json.set("energy_pj", energy_pj).set("area_mm2", area_mm2);
}

Advice find_advice(const Graph& graph, const ChipChoice& choice, const CompileOptions& options, Reporter& reporter) {
  return Advisor(graph, choice, options, reporter).run();
}

}  // namespace pimcc::api
