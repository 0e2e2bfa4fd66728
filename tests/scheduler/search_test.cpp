#include "scheduler/search/search.h"

#include <cmath>
#include <mutex>
#include <utility>

#include "ir/base/parallel.h"
#include "tests/scheduler/dense_chain.h"
#include "tests/support/refusals.h"

namespace pimcc::testing {
namespace {

/// A search whose judge compiles nothing.
struct Contest {
  Graph graph = dense_chain(3);
  Chip chip = chip_with(16, 4);
  CompileOptions options;
  Mapping first = map_layers(graph, chip, options);
  std::function<double(const Plan&)> forecast_of = [](const Plan&) { return 1; };
  int64_t work = 100;  // of a trial
  double bound = 0;
  std::vector<Plan> judged;

  Verdict run(const std::function<double(const Plan&)>& cost_of) {
    std::mutex mutex;
    return search_plans(first, graph, chip, options, bound, [&](const Plan& plan, const Cutoff& cutoff) {
      const double forecast = forecast_of(plan);
      Verdict verdict{.plan = plan, .instructions = 100, .forecast = forecast, .fingerprint = forecast};
      if (verdict.forecast > cutoff.forecast) {
        verdict.spared_work = work;
        return verdict;
      }
      {
        const std::scoped_lock lock(mutex);
        judged.push_back(plan);
      }
      verdict.cost = cost_of(plan);
      verdict.blame.assign(graph.layers.size(), 1.0);
      verdict.work = work;
      return verdict;
    });
  }
};

/// Far above the bound.
constexpr double kSlow = 1e6;

double buffer_cost(const Plan& plan) { return kSlow * real(plan.buffer_bytes); }

TEST_CASE_FIXTURE(Contest, "the search keeps the cheapest plan that it has judged") {
  const Verdict best = run(buffer_cost);
  CHECK(best.cost < buffer_cost(first.plan));
  CHECK(best.cost == buffer_cost(best.plan));
  CHECK(best.cost == buffer_cost(std::ranges::min(judged, {}, buffer_cost)));
  const ThreadLimit one_thread(1);
  CHECK(run(buffer_cost).plan == best.plan);
}

TEST_CASE_FIXTURE(Contest, "the search judges no plan twice, and ends sooner if nothing gains") {
  run(buffer_cost);
  for (const Plan& plan : judged) CHECK(std::ranges::count(judged, plan) == 1);

  judged.clear();
  run([](const Plan&) { return kSlow; });
  const size_t without_gain = std::exchange(judged, {}).size();
  const ThreadLimit one_thread(1);
  run([&](const Plan&) { return 1000 * kSlow / std::pow(1.01, real(std::ssize(judged))); });
  CHECK(judged.size() > without_gain);
}

TEST_CASE_FIXTURE(Contest, "the search ends near the bound") {
  bound = 100;
  run([&](const Plan&) { return 1.05 * bound; });
  CHECK(std::exchange(judged, {}).size() == 1);
  run([&](const Plan&) { return 1.15 * bound; });
  CHECK(judged.size() > 1);
}

TEST_CASE_FIXTURE(Contest, "of a large model only the first plan and that with the best forecast are timed") {
  work = 2'000'000;
  forecast_of = buffer_cost;
  const Verdict best = run(buffer_cost);
  REQUIRE(judged.size() == 2);
  CHECK(std::ranges::count(judged, first.plan) == 1);
  CHECK(best.plan.buffer_bytes < first.plan.buffer_bytes);

  // A forecast alone decides nothing.
  CHECK(run([](const Plan& plan) { return kSlow * kSlow / real(plan.buffer_bytes); }).plan == first.plan);
}

TEST_CASE_FIXTURE(Contest, "a recipe takes its candidates from the layouts that the first mapping listed") {
  const Recipe recipe{.estimate = guess::kFittedEstimate};
  const Mapping afresh = map_layers(graph, chip, options, recipe);
  const Mapping again = map_layers(graph, chip, options, recipe, first.catalog);
  CHECK(again.estimates < afresh.estimates);
  CHECK(map_layers(graph, chip, options, {}, first.catalog).plan == first.plan);
}

TEST_CASE_FIXTURE(Contest, "a recipe can ask for the plan of a chip with fewer crossbars or a smaller rob") {
  set_chip_key(chip, "core.rob_size", "8");
  Chip lesser = chip_with(16, 1);
  set_chip_key(lesser, "core.rob_size", "2");
  const Plan plan = map_layers(graph, chip, options, {.core_crossbars = 1, .rob_size = 2}).plan;
  CHECK(plan == map_layers(graph, lesser, options).plan);
  CHECK(plan != map_layers(graph, chip, options).plan);
}

TEST_CASE_FIXTURE(Contest, "without effort the search judges the mapper's plan alone") {
  options.effort = 0;
  CHECK(run(buffer_cost).plan == first.plan);
  CHECK(judged.size() == 1);
}

TEST_CASE_FIXTURE(Contest, "the search goes on past plans that do not fit") {
  constexpr int64_t kFewestBytes = 2048;
  const Verdict best = run([](const Plan& plan) {
    if (plan.buffer_bytes < kFewestBytes) does_not_fit("no room");
    return buffer_cost(plan);
  });
  CHECK(std::ranges::min(judged, {}, buffer_cost).buffer_bytes < kFewestBytes);
  CHECK(best.plan.buffer_bytes == kFewestBytes);
}

TEST_CASE_FIXTURE(Contest, "any other error of the judge ends the search") {
  const auto only_first = [&](const auto& error) {
    return [this, error](const Plan& plan) { return plan == first.plan ? kSlow : throw error; };
  };
  CHECK(run(only_first(DoesNotFit("no room"))).plan == first.plan);
  CHECK_REFUSAL("deadlock", run(only_first(UserError("deadlock"))));
  CHECK_THROWS_AS(run(only_first(InternalError("a broken rule"))), InternalError);
}

TEST_CASE_FIXTURE(Contest, "the search has no answer if the mapper's own plan does not fit") {
  CHECK_THROWS_AS(run([](const Plan&) -> double { does_not_fit("no room"); }), DoesNotFit);
}

TEST_CASE_FIXTURE(Contest, "for throughput the search tries overlap, beside phases too") {
  options.objective = Objective::Throughput;
  options.effort = 0;
  const auto interval = [](const Plan& plan) { return 1 / real(plan.samples_in_flight); };
  CHECK(run(interval).plan.samples_in_flight > 1);
  CHECK(std::ranges::any_of(judged, &Plan::staged));

  chip = chip_with(2, 1);
  set_chip_key(chip, "crossbar.rewritable", "true");
  first = map_layers(graph, chip, options, {.working_crossbars = 1});
  const Plan plan = run(interval).plan;
  CHECK(plan.rewrites());
  CHECK(plan.samples_in_flight > 1);
}

}  // namespace
}  // namespace pimcc::testing
