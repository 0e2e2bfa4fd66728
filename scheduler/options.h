// The choices that a user can make about a compilation.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "ir/plan/plan.h"

#include "ir/support/enum_table.h"

namespace pimcc {

enum class Objective : uint8_t { Latency, Throughput };

struct CompileOptions {
  SchedulerKind scheduler = SchedulerKind::Peft;
  int64_t dcp_window = kDefaultDcpWindow;  // tasks; 0 is the whole graph
  Objective objective = Objective::Latency;
  std::map<std::string, std::string> lowerings;  // by layer name, such as "kn2row" or "im2col:2x2"
  std::map<std::string, int64_t> replicas;       // by layer name
  std::string explain;                           // a layer whose candidates the report lists
  std::string schedule_file;                     // a schedule to verify and use, instead of the scheduler's
  Optimizations disabled;
  std::optional<Plan> plan;  // to verify and use, instead of the mapper's. Set it with follow()
  std::string export_plan;   // a file for the plan that was used

  bool uses(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
  void disable(Optimization optimization) { disabled.set(static_cast<size_t>(optimization)); }
  /// Takes the plan with its scheduler and switches, which may be changed afterwards.
  void follow(Plan given) {
    scheduler = given.scheduler;
    dcp_window = given.dcp_window;
    disabled |= given.disabled;
    plan = std::move(given);
  }
};

}  // namespace pimcc
