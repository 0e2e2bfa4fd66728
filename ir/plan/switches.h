// The choices of method that a user makes and a plan records.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

namespace pimcc {

enum class SchedulerKind : uint8_t { Peft, Dcp };
constexpr std::array<std::string_view, 2> kSchedulerNames = {"peft", "dcp"};
constexpr int64_t kDefaultDcpWindow = 4000;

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
  Prefetch,
  SharedPhases,
  RowProducts,
};

constexpr std::array<std::string_view, 14> kOptimizationNames = {
    "fusion",       "packing", "kn2row",  "replication",    "pipelining", "placement",     "message-packing",
    "halo-sharing", "relays",  "overlap", "register-reuse", "prefetch",   "shared-phases", "row-products"};

using Optimizations = std::bitset<kOptimizationNames.size()>;

}  // namespace pimcc
