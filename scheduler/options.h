// The choices that a user can make about a compilation.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "ir/support/enum_table.h"

namespace pimcc {

enum class SchedulerKind : uint8_t { Peft, Dcp };
enum class Objective : uint8_t { Latency, Throughput };

/// What can be switched off, to measure its worth.
enum class Optimization : uint8_t {
  Fusion,
  Packing,
  Kn2row,
  Replication,
  Pipelining,
  Placement,
  MessagePacking,
  HaloSharing,
  Relays,
  Overlap,
  RegisterReuse,
};

constexpr auto kOptimizationNames = enum_table<Optimization, std::string_view>({
    {Optimization::Fusion, "fusion"},
    {Optimization::Packing, "packing"},
    {Optimization::Kn2row, "kn2row"},
    {Optimization::Replication, "replication"},
    {Optimization::Pipelining, "pipelining"},
    {Optimization::Placement, "placement"},
    {Optimization::MessagePacking, "message-packing"},
    {Optimization::HaloSharing, "halo-sharing"},
    {Optimization::Relays, "relays"},
    {Optimization::Overlap, "overlap"},
    {Optimization::RegisterReuse, "register-reuse"},
});

/// Guesses that the cost model cannot settle. The throughput objective tries several, and times each program.
struct Heuristics {
  double stage_delay_share = 0.1;      // the most that one layer may lag its input, as a share of a stage
  double stage_vector_weight = 1;      // on the estimated work of nodes without weights
  double window_tasks_per_core = 1.5;  // of a pool or a depthwise layer
};

struct CompileOptions {
  SchedulerKind scheduler = SchedulerKind::Peft;
  int64_t dcp_window = 4000;  // tasks; 0 is the whole graph
  Objective objective = Objective::Latency;
  std::map<std::string, std::string> lowerings;  // by layer name, such as "kn2row" or "im2col:2x2"
  std::map<std::string, int64_t> replicas;       // by layer name
  std::string explain;                           // a layer whose candidates the report lists
  std::string schedule_file;                     // a schedule to verify and use, instead of the scheduler's
  std::bitset<kOptimizationNames.size()> disabled;
  Heuristics heuristics;

  bool uses(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
  void disable(Optimization optimization) { disabled.set(static_cast<size_t>(optimization)); }
};

}  // namespace pimcc
