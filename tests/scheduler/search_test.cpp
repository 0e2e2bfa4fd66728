#include "scheduler/search/search.h"

#include <mutex>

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
  std::vector<Plan> judged;

  Verdict run(const std::function<double(const Plan&)>& cost_of) {
    std::mutex mutex;
    return search_plans(first, graph, chip, options, [&](const Plan& plan, int64_t) {
      {
        const std::scoped_lock lock(mutex);
        judged.push_back(plan);
      }
      return Verdict{plan, cost_of(plan), std::vector(graph.layers.size(), 1.0), 100, 100};
    });
  }
};

double buffer_cost(const Plan& plan) { return real(plan.buffer_bytes); }

TEST_CASE_FIXTURE(Contest, "the search keeps the cheapest plan that it has judged") {
  const Verdict best = run(buffer_cost);
  CHECK(best.cost < buffer_cost(first.plan));
  CHECK(best.cost == buffer_cost(best.plan));
  CHECK(best.cost == buffer_cost(std::ranges::min(judged, {}, buffer_cost)));
  const ThreadLimit one_thread(1);
  CHECK(run(buffer_cost).plan == best.plan);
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
    return [this, error](const Plan& plan) { return plan == first.plan ? 1.0 : throw error; };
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
