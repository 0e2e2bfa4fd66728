// The spatial level of the IR: tasks with explicit operands, and their order on the cores.
#pragma once

#include <vector>

#include "ir/code/core_module.h"

namespace pimcc {

/// An index into SpatialModule::tasks. A task has one result buffer, so it names both.
using TaskId = int32_t;
constexpr TaskId kNoTask = -1;
constexpr int32_t kAnyCore = -1;

/// The code of a task. Its buffers are the operands, then the result, then scratch and pieces of its core's state.
struct Body {
  int32_t operands = 0;
  std::vector<Buffer> buffers;
  std::vector<Op> ops;

  BufferId result() const { return operands; }
  bool writes_state() const;
};

/// Ascending ranges of a result, which an operand holds back to back.
using Selection = std::vector<ByteRange>;
int64_t selected_bytes(const Selection& selection);

struct Operand {
  TaskId task = kNoTask;
  int32_t selection = 0;     // into SpatialModule::selections
  int32_t bits = kByteBits;  // of the widest element in it, or 8 if that is wider
};

/// Consecutive array groups of one core. The tasks that use them run there, and count groups from the first.
/// A part without groups only keeps its tasks together.
struct Part {
  int32_t core = 0;
  int32_t first_group = 0;
  int32_t groups = 0;
  bool is_fixed = false;  // it never moves to another core, as where it keeps state
};
using PartId = int32_t;
constexpr PartId kNoPart = -1;

struct Task {
  int32_t body = 0;
  int32_t layer = kNoLayer;
  PartId part = kNoPart;  // with none, any core can run it
  int32_t lag = 0;        // the rounds by which its sample is behind the newest
  std::vector<Operand> operands;
  std::vector<TaskId> after;  // earlier tasks of its part, or of one that had its crossbars, that it follows
};

/// For each core, its tasks in order.
using Schedule = std::vector<std::vector<TaskId>>;

/// Tasks come after those that they depend on.
struct SpatialModule {
  Program image;  // the chip, weights, groups, constants and ports: all but the instructions
  std::vector<Part> parts;
  std::vector<Body> bodies;
  std::vector<Selection> selections;
  std::vector<Task> tasks;
  bool staged = false;  // tiled for throughput: a core serves one stage of the pipeline, and later passes keep it so
  bool placed = false;  // whether the parts have their final cores
  bool prefers_dcp = false;  // unless the user chooses the scheduler
  int64_t region_cores = 0;  // as in the plan
  Schedule schedule;         // empty until scheduled

  const Chip& chip() const { return *image.chip; }
  int32_t required_core(const Task& task) const { return task.part == kNoPart ? kAnyCore : parts[task.part].core; }
  /// Whether the task only loads what is resident, and perhaps encodes it. Its result begins in each core that reads
  /// it.
  bool is_resident(TaskId task) const;
  int64_t result_bytes(TaskId task) const {
    const Body& body = bodies[tasks[task].body];
    return body.buffers[body.result()].bytes;
  }
};

/// Throws a UserError unless bodies, operands and groups agree. scheduler/cost/task_graph.h verifies the schedule's
/// order.
void verify_spatial(const SpatialModule& module);

}  // namespace pimcc
