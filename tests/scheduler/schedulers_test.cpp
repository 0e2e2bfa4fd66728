#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "ir/base/error.h"
#include "scheduler/order/schedulers.h"

using namespace pimcc;

namespace {

/// An edge's bytes are its delay in ns.
TaskGraph graph_of(int32_t cores, const std::vector<double>& costs, const std::vector<std::array<int32_t, 3>>& edges) {
  TaskGraph graph;
  graph.cores = cores;
  graph.transfer_ns = [](int32_t, int32_t, int64_t bytes) { return static_cast<double>(bytes); };
  for (const double cost : costs) graph.tasks.push_back({cost});
  for (const auto& edge : edges) graph.add_edge(edge[0], edge[1], edge[2], edge[2]);
  return graph;
}

double makespan(const TaskGraph& graph, const Schedule& schedule) {
  double end = 0;
  for (const Booking& booking : verify_schedule(graph, schedule)) end = std::max(end, booking.finish_ns);
  return end;
}

TaskGraph random_graph(std::mt19937& random) {
  const auto below = [&](int32_t bound) { return static_cast<int32_t>(random() % bound); };
  TaskGraph graph = graph_of(1 + below(40), {}, {});
  graph.mesh_columns = 1 + below(6);
  graph.receiver_share = below(2);
  for (TaskId task = 0, count = 1 + below(80); task < count; ++task) {
    graph.tasks.push_back({1.0 + below(50), below(2) == 0 ? below(graph.cores) : kAnyCore});
    for (int32_t edge = task > 0 ? below(4) : 0; edge > 0; --edge) {
      const int32_t bytes = below(30);
      graph.add_edge(below(task), task, bytes, bytes);
    }
  }
  return graph;
}

}  // namespace

TEST_CASE("DCP refuses more tasks at once than it can finish, and takes them in windows") {
  const TaskGraph graph = graph_of(2, std::vector<double>(70'000, 1), {});
  CHECK_THROWS_WITH_AS(schedule_dcp(graph, 0), doctest::Contains("dcp-window"), DoesNotFit);
  CHECK(makespan(graph, schedule_dcp(graph, 10)) == 35'000);
}

TEST_CASE("both schedulers run the light branch of a diamond beside the heavy one") {
  // Core A: 0 in [0, 2], 1 in [2, 12], 3 in [12, 14]. Core B: 2 in [3, 8], whose result arrives at 9.
  const TaskGraph graph = graph_of(2, {2, 10, 5, 2}, {{0, 1, 4}, {0, 2, 1}, {1, 3, 4}, {2, 3, 1}});
  for (const Schedule& schedule : {schedule_peft(graph), schedule_dcp(graph, 0)}) {
    CHECK(schedule == Schedule{{0, 1, 3}, {2}});
    CHECK(makespan(graph, schedule) == 14);
  }
}

TEST_CASE("both schedulers keep a fork on one core when messages cost more than waiting") {
  const TaskGraph graph = graph_of(3, {1, 4, 4}, {{0, 1, 20}, {0, 2, 20}});
  CHECK(makespan(graph, schedule_peft(graph)) == 9);
  CHECK(makespan(graph, schedule_dcp(graph, 0)) == 9);
}

TEST_CASE("both schedulers look ahead to a child that is tied to a core") {
  // Task 1 would finish soonest on the idle core 1, at 3, but task 2 could then start only at 23. Beside it: at 8.
  TaskGraph graph = graph_of(2, {5, 3, 1}, {{0, 2, 1}, {1, 2, 20}});
  graph.tasks[0].core = graph.tasks[2].core = 0;
  CHECK(makespan(graph, schedule_peft(graph)) == 9);
  CHECK(makespan(graph, schedule_dcp(graph, 0)) == 9);
}

TEST_CASE("PEFT fills a gap once") {
  // Core 1 waits for task 0 until 10. Tasks 3 and 4 rank last; only one of them fits before task 1.
  TaskGraph graph = graph_of(2, {9, 5, 1, 6, 6}, {{0, 1, 1}, {1, 2, 1}});
  for (TaskId task = 0; task < graph.size(); ++task) graph.tasks[task].core = task == 0 ? 0 : 1;
  const Schedule schedule = schedule_peft(graph);
  CHECK(schedule[1] == std::vector<TaskId>{3, 1, 2, 4});
  CHECK(makespan(graph, schedule) == 22);
}

TEST_CASE("DCP honours edges that leave its window") {
  const TaskGraph chain = graph_of(4, {3, 3, 3, 3}, {{0, 1, 7}, {1, 2, 7}, {2, 3, 7}});
  for (const int64_t window : {1, 2, 3}) CHECK(makespan(chain, schedule_dcp(chain, window)) == 12);
}

TEST_CASE("schedules of random graphs are valid") {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const TaskGraph graph = random_graph(random);
    for (const Schedule& schedule :
         {schedule_peft(graph), schedule_dcp(graph, 0), schedule_dcp(graph, 1 + seed % 20)}) {
      CHECK_NOTHROW(verify_schedule(graph, schedule));
    }
  }
}

TEST_CASE("independent tasks are spread within Graham's bound: an even share of the work, and one task more") {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<double> costs(1 + random() % 80);
    for (double& cost : costs) cost = static_cast<double>(1 + random() % 50);
    const TaskGraph graph = graph_of(static_cast<int32_t>(2 + random() % 7), costs, {});
    const double share = std::accumulate(costs.begin(), costs.end(), 0.0) / graph.cores;
    const double bound = share + *std::max_element(costs.begin(), costs.end());
    CHECK(makespan(graph, schedule_peft(graph)) <= bound);
    CHECK(makespan(graph, schedule_dcp(graph, 0)) <= bound);
  }
}

TEST_CASE("each rule of the schedule verifier fires") {
  TaskGraph graph = graph_of(2, {1, 1, 1}, {{0, 1, 1}, {1, 2, 1}});
  graph.tasks[2].core = 1;
  const auto refuses = [&](const Schedule& schedule, const char* words) {
    CHECK_THROWS_WITH_AS(verify_schedule(graph, schedule), doctest::Contains(words), UserError);
  };
  refuses({{0, 1, 2}}, "is for 1 cores");
  refuses({{0, 1, 7}, {2}}, "task 7, which does not exist");
  refuses({{0, 1}, {1, 2}}, "task 1 twice");
  refuses({{0, 1, 2}, {}}, "ties it to core 1");
  refuses({{0}, {2}}, "leaves out task 1");
  refuses({{1}, {2, 0}}, "deadlocks");
}
