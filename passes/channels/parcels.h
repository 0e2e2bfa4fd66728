// What has to travel between cores under a schedule.
#pragma once

#include <optional>
#include <vector>

#include "ir/plan/options.h"
#include "ir/tasks/spatial_module.h"
#include "scheduler/cost/task_graph.h"

namespace pimcc {

/// A parcel's arrival at one core.
struct Delivery {
  int32_t parcel = 0;
  int32_t core = 0;
  TaskId first_reader = kNoTask;
  double due_ns = 0;          // when that reader is to start, counted on into the next round if it lags
  bool is_for_later = false;  // its readers lag behind the producer, and find it in a ring
  bool late = false;          // fetched when its reader has all else, instead of sent as soon as it exists
};

/// A part of one task's result that travels, or is packed, as a unit.
struct Parcel {
  TaskId task = kNoTask;
  Selection selection;
  int64_t bytes = 0;
  int32_t layer = kNoLayer;         // of a reader, for whose sake it moves
  std::vector<int32_t> deliveries;  // the most urgent first
  std::optional<int64_t> address;   // of its task's result in global memory, if each reader loads it for itself
  int32_t lag = 0;                  // of its task
  int32_t bits = 0;                 // of its widest element, up to 8
  std::optional<Op> encoding{};     // that makes it from what lies at the address
};

/// Where an operand is found on its reader's core.
struct Source {
  static constexpr int32_t kInPlace = -1;
  int32_t delivery = kInPlace;  // or the producer's own result buffer
  int32_t offset = 0;
};

struct Parcels {
  std::vector<Parcel> parcels;
  std::vector<Delivery> deliveries;
  std::vector<std::vector<int32_t>> made_by;  // by task: the parcels that it has to send
  std::vector<std::vector<Source>> sources;   // by task and operand
  std::vector<bool> is_left_out;              // by task: each of its readers makes what it needs of the result
};

/// Overlapping operands of one core, such as halos, share a parcel; so do equal operands of different cores.
Parcels find_parcels(const SpatialModule& module, const std::vector<Booking>& bookings, const CompileOptions& options);

}  // namespace pimcc
