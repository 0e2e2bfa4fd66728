// Turns each core's list of tasks into a list of ops, with messages for the operands that other cores make.
//
// The pass plays the schedule on the compiler's clock. The core that can issue soonest takes a turn, in which it runs
// one op or sends one message. Say that task A on core 0 makes 64 bytes, which tasks on cores 1, 2 and 3 read. The 64
// bytes are a parcel, and it has three deliveries (parcels.h):
//
//   turn of  what it does                          core 0      core 1      core 2      core 3
//   1        runs the first op of its task B                   B: mvmul
//   2, 3     lack the parcel, and fall asleep
//   0        runs A; the parcel enters its outbox  A: vrelu
//   0        sends it to the nearest reader        send #0     recv #0
//   1        relays it, since two readers wait                 send #1     recv #1
//   0        sends it to the last reader           send #2                             recv #2
//   1        goes on with B                                    B: vvadd
//   2, 3     were woken, and begin their tasks                             C: mvmul    D: mvmul
//
// A message is appended to both of its cores at once, so all cores see one global order and cannot deadlock. Message
// #0 lands in the middle of B. A send waits for its recv, so a recv after B would have stalled core 0 until then.
//
// channels/ has the three parts: the Timeline says whose turn it is and collects the ops, the TaskRunner turns tasks
// into ops, and the Courier moves the parcels. This file decides between computing and sending.
#include <algorithm>

#include "ir/base/error.h"
#include "passes/channels/courier.h"
#include "passes/channels/insert_channels.h"
#include "passes/channels/task_runner.h"
#include "passes/channels/timeline.h"

namespace pimcc {
namespace {

using namespace channels;

/// Returns whether the core did anything. If not, it sleeps until a parcel wakes it.
bool take_turn(int32_t core, Timeline& timeline, TaskRunner& runner, Courier& courier) {
  if (!timeline.is_transmitting(core)) {
    // Others may be waiting for a message, so sending comes first, as long as it does not stall the core.
    if (courier.send_one(core, true)) return true;
    // Weights are fetched ahead whenever the global memory, or the core, has nothing else to do.
    if (!timeline.is_global_memory_busy(core) && runner.prefetch(core)) return true;
    return runner.run_one_op(core) || courier.send_one(core, false) || runner.prefetch(core);
  }
  if (!courier.has_mail(core)) return runner.run_one_op(core);
  // The mail must wait for the switch. The core computes meanwhile, but a load would hold the transfer unit for long.
  if (!runner.loads_next(core) && runner.run_one_op(core)) return true;
  timeline.wait_for_switch(core);
  return true;
}

/// The same for a core that goes on while its arrays work. It never waits in its front end, where it would hold up the
/// messages of others, but sleeps until something can be done.
bool take_turn_ahead(int32_t core, Timeline& timeline, TaskRunner& runner, Courier& courier) {
  if (runner.post_finished(core)) return true;
  const bool can_send = timeline.sender_free(core) <= timeline.now(core);
  if (can_send && courier.send_one(core, true)) return true;
  if (runner.run_one_op(core)) return true;
  if (can_send) return runner.prefetch(core);
  timeline.wake_at(core, timeline.sender_free(core));
  return false;
}

}  // namespace

CoreModule insert_channels(const SpatialModule& spatial, const std::vector<Booking>& bookings,
                           const CompileOptions& options) {
  const Parcels parcels = find_parcels(spatial, bookings, options);
  Timeline timeline(spatial);
  Courier courier(spatial.chip(), parcels, timeline, options.uses(Optimization::Relays));
  TaskRunner runner(spatial, parcels, timeline, courier, options.uses(Optimization::Prefetch));
  while (const std::optional<int32_t> core = timeline.next_turn()) {
    if ((timeline.runs_ahead() ? take_turn_ahead : take_turn)(*core, timeline, runner, courier)) timeline.wake(*core);
  }
  for (int32_t core = 0; core < spatial.chip().cores; ++core) {
    const TaskId stuck = timeline.current_task(core);
    if (stuck != kNoTask) bug("task {} never got its operands", stuck);
  }
  CoreModule module{spatial.image, timeline.take_code()};
  if (module.image.overlaps_samples()) std::ranges::for_each(module.cores, mark_rings);
  return module;
}

}  // namespace pimcc
