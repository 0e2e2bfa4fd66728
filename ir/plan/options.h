// The choices that a user can make about a compilation.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "ir/plan/plan.h"

#include "ir/base/enum_table.h"
#include "ir/plan/layer_rules.h"

namespace pimcc {

enum class Objective : uint8_t { Latency, Throughput, Energy };

struct CompileOptions {
  SchedulerKind scheduler = SchedulerKind::Peft;
  int64_t dcp_window = kDefaultDcpWindow;  // tasks; 0 is the whole graph
  Objective objective = Objective::Latency;
  LayerRules layers;
  std::string explain;        // a layer whose candidates the report lists
  std::string schedule_file;  // a schedule to verify and use, instead of the scheduler's
  Optimizations disabled;
  std::optional<Plan> plan;  // to verify and use, instead of the mapper's. Set it with follow()
  std::string export_plan;   // a file for the plan that was used
  int64_t effort = 1;        // of the search over plans: 0 is none, 2 a long one
  bool keeps_peft = false;   // the search may not try DCP
  /// Hears of the share of the search that is done, and of the best cost so far, in ns or pJ.
  std::function<void(double, double)> search_progress;

  /// Hears of what the compiler decides for the user.
  std::function<void(const std::string&)> note;

  StatePorts states;
  CachePlace cache = CachePlace::Auto;
  bool stores_outputs = true;  // else the program only adds to its state, and does nothing that the outputs alone need

  bool fixes_scheduler() const { return keeps_peft || scheduler != SchedulerKind::Peft; }

  bool uses(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
  void disable(Optimization optimization) { disabled.set(static_cast<size_t>(optimization)); }
  /// Takes the plan with its scheduler and switches, which may be changed afterwards.
  void follow(Plan given) {
    scheduler = given.scheduler;
    keeps_peft = true;
    dcp_window = given.dcp_window;
    disabled |= given.disabled;
    states.insert(given.states.begin(), given.states.end());
    if (cache == CachePlace::Auto) cache = given.cache;
    plan = std::move(given);
  }
};

}  // namespace pimcc
