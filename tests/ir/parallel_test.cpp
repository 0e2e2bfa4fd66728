#include "ir/base/parallel.h"

#include <atomic>
#include <vector>

#include "tests/support/refusals.h"

namespace pimcc {
namespace {

TEST_CASE("a parallel loop runs every index before the first that fails, and reports that one") {
  std::vector<int> runs(1000);
  const auto body = [&](int64_t index) {
    ++runs[index];
    if (index >= 499) fail("index {}", index);
  };
  CHECK_REFUSAL("index 499", parallel_for(std::ssize(runs), body));
  runs.resize(500);
  CHECK(runs == std::vector<int>(500, 1));
}

TEST_CASE("a task group waits for the tasks that its tasks start, and passes a failure on") {
  TaskGroup group;
  std::atomic<int> done = 0;
  for (int task = 0; task < 50; ++task) group.run([&] { group.run([&] { ++done; }); });
  group.wait();
  CHECK(done == 50);
  group.run([] { fail("from a task"); });
  CHECK_REFUSAL("from a task", group.wait());
}

TEST_CASE("a limit on threads holds while it lives") {
  const int64_t before = thread_count();
  {
    const ThreadLimit limit(1);
    CHECK(thread_count() == 1);
  }
  CHECK(thread_count() == before);
}

}  // namespace
}  // namespace pimcc
