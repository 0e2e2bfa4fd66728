#include "tools/studies/sweep/sweep.h"

#include <sys/resource.h>
#include <unistd.h>
#include <chrono>
#include <deque>
#include <mutex>

#include "ir/base/arithmetic.h"
#include "ir/base/cgroups.h"
#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "tools/studies/sweep/sweep_folder.h"
#include "tools/studies/sweep/sweep_point.h"
#include "tools/studies/sweep/sweep_search.h"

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
  Runner(const Sweep& sweep, const SweepRun& run, const Json& roster)
      : sweep_(sweep),
        run_(run),
        folder_(run.folder, roster, run.note),
        budget_(run.memory_bytes > 0 ? run.memory_bytes : default_budget()) {}

  SweepOutcome run() {
    folder_.write_results();
    run_.goal.given() ? search_grid() : measure_grid();
    // Shards that share the folder finish in any order; whichever writes last has seen every row.
    folder_.gather(run_.folder);
    do {
      outcome_.results = folder_.write_results(outcome_.findings);
    } while (folder_.gather(run_.folder));
    return outcome_;
  }

 private:
  size_t per_model() const { return sweep_.settings.size(); }
  const SweepModel& model_of(size_t point) const { return sweep_.models[point / per_model()]; }
  const SweepSetting& setting_of(size_t point) const { return sweep_.settings[point % per_model()]; }

  std::vector<size_t> without_finished(std::vector<size_t> points) {
    outcome_.reused += static_cast<int64_t>(std::erase_if(points, [&](size_t point) { return folder_.has(point); }));
    return points;
  }

  void measure_grid() {
    std::vector<size_t> points;
    for (size_t point = run_.shard; point < per_model() * sweep_.models.size(); point += run_.shards)
      points.push_back(point);
    total_ = std::ssize(points);
    measure_all(without_finished(points));
  }

  /// The models share the budget evenly, and each leaves what it does not need to the later ones.
  void search_grid() {
    const int64_t models = std::ssize(sweep_.models);
    const int64_t points = models * std::ssize(sweep_.settings);
    total_ = std::min(run_.goal.budget.value_or(points), points);
    int64_t ruled_out = 0;
    for (int64_t model = 0; model < models; ++model)
      ruled_out += search_model(model, ceil_div(total_ - done(), models - model));
    const std::vector<Json> rows = folder_.finished_rows();
    const auto best_of = [&](const std::vector<Json>& rivals) {
      const Json* best = run_.goal.best_of(rivals);
      return best != nullptr ? *best : Json();
    };
    Json by_model = Json::object();
    for (const SweepModel& model : sweep_.models) {
      std::vector<Json> own = rows;
      std::erase_if(own, [&](const Json& row) { return row.at("model").as_string() != model.name; });
      by_model.set(model.name, best_of(own));
    }
    outcome_.findings.set("goal", run_.goal.to_json())
        .set("best", best_of(rows))
        .set("best_by_model", std::move(by_model))
        .set("points_measured", done())
        .set("points_ruled_out", ruled_out);
  }

  /// Returns how many points it ruled out.
  int64_t search_model(size_t model, int64_t budget) {
    const size_t first = model * per_model();
    GridSearch search(sweep_.settings, run_.goal,
                      [&](size_t setting) { return foresee_point(sweep_.models[model], sweep_.settings[setting]); });
    while (budget > 0) {
      std::vector<size_t> points = search.next_batch(budget);
      if (points.empty()) break;
      for (size_t& point : points) point += first;
      measure_all(without_finished(points));
      for (const size_t point : points) search.record(point - first, folder_.row(point).value_or(Json()));
      budget -= std::ssize(points);
    }
    return search.ruled_out();
  }

  void measure_all(const std::vector<size_t>& points) {
    if (run_.executor) return delegate(points);
    std::map<size_t, std::deque<size_t>> by_model;
    for (const size_t point : points) by_model[point / per_model()].push_back(point);
    for (auto& [model, pending] : by_model) run_model(sweep_.models[model], pending);
  }

  void delegate(const std::vector<size_t>& points) {
    std::vector<size_t> sent;
    std::vector<PointOrder> orders;
    for (const size_t point : points) {
      const SweepSetting& setting = setting_of(point);
      if (!setting.problem.empty() || model_of(point).refusals.contains(setting.variant)) {
        keep(point, measure_point(sweep_, model_of(point), setting, {}));  // a refusal, which takes no work
        continue;
      }
      sent.push_back(point);
      orders.push_back({folder_.id(point), point / per_model(), setting.values});
    }
    if (!orders.empty()) run_.executor(orders, [&](size_t order, Json row) { keep(sent.at(order), std::move(row)); });
    if (std::ranges::any_of(sent, [&](size_t point) { return !folder_.has(point); }))
      fail("the executor returned without the rows of some points; run the sweep again to measure those");
  }

  void turn_to(const SweepModel& model) {
    present_model_ = &model;
    has_compiled_ = false;
    for (const SweepSetting& setting : sweep_.settings) references_[setting.variant] = {};
    for (const auto& [variant, graph] : model.graphs) {
      if (sweep_.check) references_[variant] = make_reference(graph, sweep_.settings.front().options.states);
    }
  }

  /// Points run alone until one has shown how much memory a point takes. Then as many run as the budget allows,
  /// and fewer again if the peak comes near it.
  void run_model(const SweepModel& model, std::deque<size_t>& pending) {
    if (present_model_ != &model) turn_to(model);
    for (; !has_compiled_ && !pending.empty(); pending.pop_front()) has_compiled_ = measure(pending.front());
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
        while (const std::optional<size_t> point = take()) measure(*point);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        pending.clear();
        throw;
      }
    });
  }

  /// Returns whether the point compiled.
  bool measure(size_t point) {
    const SweepSetting& setting = setting_of(point);
    Json row = measure_point(sweep_, model_of(point), setting, references_.at(setting.variant));
    const bool compiled = row.find("instructions") != nullptr;
    keep(point, std::move(row));
    return compiled;
  }

  int64_t done() const { return outcome_.measured + outcome_.reused; }

  void keep(size_t point, Json row) {
    const std::lock_guard lock(mutex_);
    folder_.add(point, std::move(row));
    // Rewriting the tables takes at most a twentieth of the time, however long they grow.
    if (const Clock::time_point start = Clock::now(); start >= next_write_) {
      folder_.write_results();
      next_write_ = start + 20 * (Clock::now() - start);
    }
    ++outcome_.measured;
    if (run_.progress) run_.progress(real(done()) / real(total_));
  }

  const Sweep& sweep_;
  const SweepRun& run_;
  SweepFolder folder_;
  const int64_t budget_;
  const SweepModel* present_model_ = nullptr;
  bool has_compiled_ = false;                     // a point of the present model
  std::map<ModelVariant, Reference> references_;  // of the present model
  std::mutex mutex_;
  Clock::time_point next_write_;
  int64_t total_ = 0;
  SweepOutcome outcome_;
};

}  // namespace

SweepOutcome run_sweep(const Sweep& sweep, const SweepRun& run) {
  const Json roster = roster_of(sweep);
  if (const std::optional<Json> earlier = SweepFolder::roster_in(run.folder); earlier && run.note) {
    for (const Json& model : roster.at("models").members()) {
      const Json* before = earlier->at("models").find(model.key());
      if (before != nullptr && *before != model) {
        run.note(fmt::format("the model '{}' has changed since the last run, so its points are measured again",
                             model.key()));
      }
    }
  }
  return Runner(sweep, run, roster).run();
}

}  // namespace pimcc
