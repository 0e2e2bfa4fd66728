// Plays the schedule on the cost model's clock, one op at a time, and lets a message cross as soon as it exists.
// Each message is appended to both of its cores at once, so all cores see one global order and cannot deadlock.
// A receive may land in the middle of a task: that is what keeps a rendezvous from stalling the sender.
#include <algorithm>
#include <limits>
#include <queue>
#include <utility>

#include "ir/support/error.h"
#include "passes/core/parcels.h"
#include "passes/core/passes.h"
#include "scheduler/cost/clock.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

class ChannelInserter {
 public:
  ChannelInserter(const SpatialModule& spatial, const std::vector<Slot>& slots, const CompileOptions& options)
      : spatial_(spatial),
        chip_(spatial.chip()),
        relays_(options.uses(Optimization::Relays)),
        slots_(slots),
        plan_(plan_parcels(spatial, slots_, options)),
        clock_(chip_, chip_.cores),
        cores_(chip_.cores),
        code_(chip_.cores),
        results_(spatial.tasks.size(), kNoBuffer),
        transits_(plan_.parcels.size()),
        delivered_(plan_.deliveries.size()),
        unread_(plan_.deliveries.size()) {}

  std::vector<CoreCode> run() {
    for (int32_t core = 0; core < chip_.cores; ++core) {
      size_t ops = 0;
      for (const TaskId task : spatial_.schedule[core]) {
        ops += spatial_.bodies[spatial_.tasks[task].body].ops.size() + 2 * spatial_.tasks[task].operands.size();
      }
      code_[core].ops.reserve(ops);
      wake(core);
    }
    while (!turns_.empty()) {
      const auto [time, core] = turns_.top();
      turns_.pop();
      cores_[core].queued = false;
      // A receive may have moved the core's clock since it queued.
      if (clock_.next_issue(core) > time || take_turn(core)) wake(core);
    }
    for (int32_t core = 0; core < chip_.cores; ++core) {
      if (current_task(core) != kNoTask) bug("task {} never got its operands", current_task(core));
    }
    return std::move(code_);
  }

 private:
  struct Holder {
    int32_t core;
    Ref ref;
  };
  struct Transit {
    std::vector<Holder> holders;
    std::vector<int32_t> waiting;  // deliveries that are still to be offered
  };
  struct Outgoing {
    int32_t parcel;
    Ref ref;
  };
  struct CoreState {
    size_t task = 0;  // into its schedule
    size_t operands_held = 0;
    size_t op = 0;
    std::vector<Ref> buffers;  // of the running task's body; empty between tasks
    std::vector<Outgoing> outbox;
    int64_t unread_bytes = 0;
    bool queued = false;
  };

  TaskId current_task(int32_t core) const {
    const std::vector<TaskId>& order = spatial_.schedule[core];
    return cores_[core].task < order.size() ? order[cores_[core].task] : kNoTask;
  }

  void wake(int32_t core) {
    if (!std::exchange(cores_[core].queued, true)) turns_.emplace(clock_.next_issue(core), core);
  }

  void append(int32_t core, const Op& op) {
    code_[core].ops.push_back(op);
    clock_.run(core, op);
  }

  /// A load would hold the transfer unit for long, while its earlier results wait to be sent.
  bool loads_next(int32_t core) const {
    if (current_task(core) == kNoTask) return false;
    const std::vector<Op>& ops = spatial_.bodies[spatial_.tasks[current_task(core)].body].ops;
    return cores_[core].op < ops.size() && ops[cores_[core].op].code == Opcode::Ld;
  }

  /// Returns whether the core did anything.
  bool take_turn(int32_t core) {
    const bool switch_busy = clock_.switch_free(core) > clock_.next_issue(core);
    if (switch_busy && !(loads_next(core) && !cores_[core].outbox.empty()) && compute(core)) return true;
    if (switch_busy && !cores_[core].outbox.empty()) {
      clock_.hold(core, clock_.switch_free(core));
      return true;
    }
    return send_one(core) || compute(core);
  }

  bool compute(int32_t core) {
    CoreState& state = cores_[core];
    const TaskId id = current_task(core);
    if (id == kNoTask || (state.buffers.empty() && !begin_task(core, id))) return false;
    const Task& task = spatial_.tasks[id];
    const Body& body = spatial_.bodies[task.body];
    if (state.op < body.ops.size()) {
      Op op = body.ops[state.op++];
      for_each_ref(op, [&](Ref& ref) { ref = state.buffers[ref.buffer] + ref.offset; });
      op.layer = task.layer;
      if (op.code == Opcode::Mvmul) op.matrix().group += spatial_.parts[task.part].first_group;
      append(core, op);
    }
    if (state.op == body.ops.size()) end_task(core, id);
    return true;
  }

  bool begin_task(int32_t core, TaskId id) {
    CoreState& state = cores_[core];
    const std::vector<Source>& sources = plan_.sources[id];
    for (; state.operands_held < sources.size(); ++state.operands_held) {
      const int32_t delivery = sources[state.operands_held].delivery;
      if (delivery == Source::kInPlace || delivered_[delivery].used() || comes_late(delivery)) continue;
      if (!load_privately(delivery) && !fetch_declined(delivery)) return false;
    }
    for (const Source& source : sources) {
      if (source.delivery != Source::kInPlace && !delivered_[source.delivery].used() &&
          !fetch_declined(source.delivery))
        return false;
    }
    const Task& task = spatial_.tasks[id];
    for (size_t index = 0; index < sources.size(); ++index) {
      const Source& source = sources[index];
      if (source.delivery == Source::kInPlace) {
        state.buffers.push_back({results_[task.operands[index].task], source.offset});
        continue;
      }
      state.buffers.push_back(delivered_[source.delivery] + source.offset);
      state.unread_bytes -= std::exchange(unread_[source.delivery], 0);
    }
    const Body& body = spatial_.bodies[task.body];
    for (size_t index = sources.size(); index < body.buffers.size(); ++index) {
      state.buffers.push_back({code_[core].add_buffer(body.buffers[index].bytes), 0});
    }
    results_[id] = state.buffers[body.result()].buffer;
    return true;
  }

  void end_task(int32_t core, TaskId id) {
    CoreState& state = cores_[core];
    for (const int32_t index : plan_.made_by[id]) {
      const Parcel& parcel = plan_.parcels[index];
      const Ref ref = pack(core, parcel);
      Transit& transit = transits_[index];
      transit.holders.push_back({core, ref});
      for (const int32_t delivery : parcel.deliveries) {
        if (plan_.deliveries[delivery].core == core) {
          delivered_[delivery] = ref;
        } else if (comes_late(delivery)) {
          wake(plan_.deliveries[delivery].core);
        } else {
          transit.waiting.push_back(delivery);
        }
      }
      if (!transit.waiting.empty()) state.outbox.push_back({index, ref});
    }
    // Receivers should not be interrupted before the result exists.
    if (!plan_.made_by[id].empty()) clock_.hold(core, clock_.last_finish(core));
    ++state.task;
    state.operands_held = state.op = 0;
    state.buffers.clear();
  }

  Ref pack(int32_t core, const Parcel& parcel) {
    const Ref result{results_[parcel.task], 0};
    if (parcel.selection.size() == 1) return result + parcel.selection[0].begin;
    const Ref packed{code_[core].add_buffer(parcel.bytes), 0};
    int64_t offset = 0;
    for (const ByteRange& range : parcel.selection) {
      Op op = copy_op(packed + offset, result + range.begin, range.size());
      op.layer = parcel.layer;
      append(core, op);
      offset += range.size();
    }
    return packed;
  }

  bool comes_late(int32_t delivery) const { return plan_.deliveries[delivery].late; }

  bool load_privately(int32_t index) {
    const Delivery& delivery = plan_.deliveries[index];
    const Parcel& parcel = plan_.parcels[delivery.parcel];
    if (!parcel.address) return false;
    Ref place = delivered_[index] = {code_[delivery.core].add_buffer(parcel.bytes), 0};
    for (const ByteRange& range : parcel.selection) {
      Op op = load_op(std::exchange(place, place + range.size()), *parcel.address + range.begin, range.size());
      op.layer = parcel.layer;
      append(delivery.core, op);
    }
    return true;
  }

  /// A core declines data that it does not need yet once a quarter of its memory holds such data.
  bool accepts(int32_t index) const {
    const Delivery& delivery = plan_.deliveries[index];
    const auto room = static_cast<int64_t>(guess::kUnreadMemoryShare * static_cast<double>(chip_.local_memory.bytes));
    return cores_[delivery.core].unread_bytes + plan_.parcels[delivery.parcel].bytes <= room ||
           delivery.first_reader == current_task(delivery.core);
  }

  /// Brings a parcel that the core declined earlier, from the nearest holder.
  bool fetch_declined(int32_t index) {
    const Delivery& delivery = plan_.deliveries[index];
    Transit& transit = transits_[delivery.parcel];
    const bool offered = std::find(transit.waiting.begin(), transit.waiting.end(), index) != transit.waiting.end();
    if (transit.holders.empty() || (offered && delivery.first_reader == current_task(delivery.core))) return false;
    std::erase(transit.waiting, index);
    const auto cost = [&](const Holder& holder) {
      const bool producer = &holder == transit.holders.data();
      return std::pair(producer && comes_late(index), chip_.flit_ns(holder.core, delivery.core));
    };
    deliver(*std::min_element(transit.holders.begin(), transit.holders.end(),
                              [&](const Holder& a, const Holder& b) { return cost(a) < cost(b); }),
            index);
    return true;
  }

  /// Sends the message that can be through soonest, preferring those whose readers are due.
  bool send_one(int32_t core) {
    std::vector<Outgoing>& outbox = cores_[core].outbox;
    const double now = clock_.next_issue(core);
    double best_score = std::numeric_limits<double>::infinity();
    int32_t best = -1;
    Ref best_ref;
    for (size_t at = 0; at < outbox.size() && at < guess::kParcelsTried;) {
      const Outgoing outgoing = outbox[at];
      std::vector<int32_t>& waiting = transits_[outgoing.parcel].waiting;
      const auto flits = static_cast<double>(chip_.flits(plan_.parcels[outgoing.parcel].bytes));
      for (size_t place = 0; place < waiting.size() && place < guess::kDeliveriesTried;) {
        if (!accepts(waiting[place])) {
          waiting.erase(waiting.begin() + static_cast<ptrdiff_t>(place));
          continue;
        }
        const Delivery& delivery = plan_.deliveries[waiting[place]];
        const double score = std::max(now, clock_.next_issue(delivery.core)) +
                             flits * chip_.flit_ns(core, delivery.core) +
                             guess::kUrgencyWeight * slots_[delivery.first_reader].start_ns;
        if (score < best_score) std::tie(best_score, best, best_ref) = std::tuple(score, waiting[place], outgoing.ref);
        ++place;
      }
      if (waiting.empty()) {
        outbox.erase(outbox.begin() + static_cast<ptrdiff_t>(at));
      } else {
        ++at;
      }
    }
    if (best < 0) return false;
    std::erase(transits_[plan_.deliveries[best].parcel].waiting, best);
    deliver({core, best_ref}, best);
    return true;
  }

  void deliver(Holder from, int32_t index) {
    const Delivery& delivery = plan_.deliveries[index];
    const Parcel& parcel = plan_.parcels[delivery.parcel];
    const int32_t to = delivery.core;
    if (from.core == to) {
      delivered_[index] = from.ref;
      return wake(to);
    }
    const Ref ref{code_[to].add_buffer(parcel.bytes), 0};
    Op send = send_op(from.ref, parcel.bytes, {.peer = to, .order = messages_});
    Op receive = receive_op(ref, parcel.bytes, {.peer = from.core, .order = messages_});
    send.layer = receive.layer = parcel.layer;
    ++messages_;
    code_[from.core].ops.push_back(send);
    code_[to].ops.push_back(receive);
    clock_.exchange(from.core, send, to, receive);

    delivered_[index] = ref;
    unread_[index] = parcel.bytes;
    cores_[to].unread_bytes += parcel.bytes;
    Transit& transit = transits_[delivery.parcel];
    if (relays_ && !comes_late(index)) transit.holders.push_back({to, ref});
    if (relays_ && transit.waiting.size() > 1) {
      cores_[to].outbox.push_back({delivery.parcel, ref});
      clock_.hold(to, clock_.last_finish(to));
    }
    wake(to);
  }

  const SpatialModule& spatial_;
  const Chip& chip_;
  bool relays_;
  const std::vector<Slot>& slots_;
  Parcels plan_;
  ChipClock clock_;
  std::vector<CoreState> cores_;
  std::vector<CoreCode> code_;
  std::vector<BufferId> results_;  // by task
  std::vector<Transit> transits_;  // by parcel
  std::vector<Ref> delivered_;     // by delivery
  std::vector<int64_t> unread_;    // by delivery
  int32_t messages_ = 0;
  using Turn = std::pair<double, int32_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
};

}  // namespace

CoreModule insert_channels(const SpatialModule& spatial, const std::vector<Slot>& slots,
                           const CompileOptions& options) {
  return {spatial.image, ChannelInserter(spatial, slots, options).run()};
}

}  // namespace pimcc
