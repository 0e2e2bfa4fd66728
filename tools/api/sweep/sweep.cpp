#include "tools/api/sweep/sweep.h"

#include <sys/resource.h>
#include <unistd.h>
#include <chrono>
#include <deque>
#include <mutex>

#include "ir/support/cgroups.h"
#include "ir/support/error.h"
#include "ir/support/parallel.h"
#include "tools/api/sweep/sweep_folder.h"
#include "tools/api/sweep/sweep_point.h"

namespace pimcc {
namespace {

using Clock = std::chrono::steady_clock;

int64_t default_budget() {
  int64_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  bytes = std::min(bytes, read_cgroup_limits().memory_bytes);
  if (rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = static_cast<int64_t>(std::min<rlim_t>(bytes, limit.rlim_cur));
  return bytes / 2;
}

int64_t peak_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

class Runner {
 public:
  Runner(const Sweep& sweep, const SweepRun& run, Json plan)
      : sweep_(sweep),
        run_(run),
        folder_(run.folder, std::move(plan)),
        budget_(run.memory_bytes > 0 ? run.memory_bytes : default_budget()) {}

  SweepOutcome run() {
    const size_t per_model = sweep_.settings.size();
    std::vector<std::deque<size_t>> pending(sweep_.models.size());
    for (size_t point = run_.shard; point < per_model * sweep_.models.size(); point += run_.shards) {
      ++(folder_.has(point) ? outcome_.reused : total_);
      if (!folder_.has(point)) pending[point / per_model].push_back(point);
    }
    folder_.write_results();
    for (size_t model = 0; model < pending.size(); ++model) {
      if (!pending[model].empty()) run_model(sweep_.models[model], pending[model]);
    }
    // Shards that share the folder finish in any order; whichever writes last has seen every row.
    folder_.gather(run_.folder);
    do {
      outcome_.results = folder_.write_results();
    } while (folder_.gather(run_.folder));
    return outcome_;
  }

 private:
  /// Points run alone until one has shown how much memory a point takes. Then as many run as the budget allows,
  /// and fewer again if the peak comes near it.
  void run_model(const SweepModel& model, std::deque<size_t>& pending) {
    for (const SweepSetting& setting : sweep_.settings) references_[setting.variant] = {};
    for (const auto& [variant, graph] : model.graphs) {
      if (sweep_.check) references_[variant] = make_reference(graph, sweep_.settings.front().options.states);
    }
    for (bool compiled = false; !compiled && !pending.empty(); pending.pop_front())
      compiled = measure(model, pending.front());
    const int64_t per_point = peak_bytes() * 3 / 2;
    int64_t workers = std::clamp<int64_t>(budget_ / per_point, 1, thread_count());
    int64_t alarm = budget_ * 3 / 4;
    const auto take = [&]() -> std::optional<size_t> {
      const std::lock_guard lock(mutex_);
      if (workers > 1 && peak_bytes() > alarm) {
        alarm = peak_bytes();
        --workers;
        return std::nullopt;
      }
      if (pending.empty()) return std::nullopt;
      const size_t point = pending.front();
      pending.pop_front();
      return point;
    };
    parallel_for(workers, [&](int64_t /*worker*/) {
      try {
        while (const std::optional<size_t> point = take()) measure(model, *point);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        pending.clear();
        throw;
      }
    });
  }

  /// Returns whether the point compiled.
  bool measure(const SweepModel& model, size_t point) {
    const SweepSetting& setting = sweep_.settings[point % sweep_.settings.size()];
    Json row = measure_point(sweep_, model, setting, references_.at(setting.variant));
    const bool compiled = row.find("instructions") != nullptr;
    const std::lock_guard lock(mutex_);
    folder_.add(point, std::move(row));
    // Rewriting the tables takes at most a twentieth of the time, however long they grow.
    if (const Clock::time_point start = Clock::now(); start >= next_write_) {
      folder_.write_results();
      next_write_ = start + 20 * (Clock::now() - start);
    }
    ++outcome_.measured;
    if (run_.progress) run_.progress(static_cast<double>(outcome_.measured) / static_cast<double>(total_));
    return compiled;
  }

  const Sweep& sweep_;
  const SweepRun& run_;
  SweepFolder folder_;
  const int64_t budget_;
  std::map<ModelVariant, Reference> references_;  // of the present model
  std::mutex mutex_;
  Clock::time_point next_write_;
  int64_t total_ = 0;
  SweepOutcome outcome_;
};

}  // namespace

SweepOutcome run_sweep(const Sweep& sweep, const SweepRun& run) {
  Json plan = plan_sweep(sweep);
  if (const std::optional<Json> earlier = SweepFolder::plan_in(run.folder); earlier && run.note) {
    for (const Json& model : plan.at("models").members()) {
      const Json* before = earlier->at("models").find(model.key());
      if (before != nullptr && *before != model) {
        run.note(fmt::format("the model '{}' has changed since the last run, so its points are measured again",
                             model.key()));
      }
    }
  }
  if (const auto kept = keep_outdated_sweep(run.folder, plan); kept && run.note) {
    run.note(
        fmt::format("the folder's sweep was made under another version of the chip format, whose presets and rules "
                    "differ, so every point is measured again; the earlier results are kept in '{}'",
                    kept->string()));
  }
  return Runner(sweep, run, std::move(plan)).run();
}

}  // namespace pimcc
