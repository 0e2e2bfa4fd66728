// Prints how long evaluate() takes on one thread, for tools/benchmark.py: time_evaluate MODEL CHIP
#include <chrono>

#include "ir/base/parallel.h"
#include "tools/api/pimcc.h"

int main(int argc, char** argv) try {
  using namespace pimcc;
  if (argc != 3) fail("usage: time_evaluate MODEL CHIP");
  const ThreadLimit one_thread(1);
  const MappedModel model = map_model(load_model(argv[1]), load_chip(argv[2]), {.effort = 0});
  Json result = Json::object();
  for (const bool critical_path : {true, false}) {
    const auto start = std::chrono::steady_clock::now();
    result.set("latency_ns", evaluate(model, model.plan, {.critical_path = critical_path}).latency_ns);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    result.set(critical_path ? "seconds" : "seconds_without_path", taken.count());
  }
  fmt::print("{}\n", result.dump());
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
