#include "passes/channels/timeline.h"

#include <cmath>

namespace pimcc::channels {
namespace {

/// The ops of the tasks, and a send and a recv for each operand.
size_t expected_ops(const SpatialModule& spatial, int32_t core) {
  size_t ops = 0;
  for (const TaskId id : spatial.schedule[core]) {
    const Task& task = spatial.tasks[id];
    ops += spatial.bodies[task.body].ops.size() + 2 * task.operands.size();
  }
  return ops;
}

}  // namespace

Timeline::Timeline(const SpatialModule& spatial)
    : schedule_(spatial.schedule),
      clock_(spatial.image),
      runs_ahead_(spatial.chip().has_product_loops()),
      code_(spatial.chip().cores),
      tasks_done_(code_.size()),
      next_turns_(code_.size(), HUGE_VAL) {
  for (int32_t core = 0; core < std::ssize(code_); ++core) {
    code_[core].ops.reserve(expected_ops(spatial, core));
    wake(core);
  }
}

std::optional<int32_t> Timeline::next_turn() {
  while (!turns_.empty()) {
    const auto [time, core] = turns_.top();
    turns_.pop();
    if (time != next_turns_[core]) continue;  // it was woken earlier
    next_turns_[core] = HUGE_VAL;
    if (clock_.next_issue(core) <= time) {
      if (runs_ahead_) now_ = time;
      return core;
    }
    wake(core);  // a message has moved the core's clock since it was woken
  }
  return std::nullopt;
}

void Timeline::wake(int32_t core) { wake_at(core, now(core)); }

void Timeline::wake_at(int32_t core, double time) {
  if (time >= next_turns_[core]) return;
  next_turns_[core] = time;
  turns_.emplace(time, core);
}

Ref Timeline::state_buffer(int32_t core, const Buffer& piece) {
  std::vector<Buffer>& buffers = code_[core].buffers;
  const auto [entry, is_new] = state_buffers_.try_emplace({core, piece.address}, buffers.size());
  if (is_new) buffers.push_back(piece);
  if (buffers[entry->second].bytes != piece.bytes)
    fail("tasks on core {} disagree on the size of its state at {}", core, piece.address);
  return {entry->second, 0};
}

void Timeline::append(int32_t core, Op op, Owner owner) {
  op.layer = owner.layer;
  op.lag = owner.lag;
  code_[core].ops.push_back(op);
  clock_.run(core, op);
}

void Timeline::append_message(Location from, Location to, int64_t bytes, int64_t bits, Owner owner, bool joins_next) {
  Op send = send_op(from.ref, bytes, {.peer = to.core, .order = messages_}, bits);
  Op receive = receive_op(to.ref, bytes, {.peer = from.core, .order = messages_}, bits);
  ++messages_;
  send.joins = joins_next;
  send.layer = receive.layer = owner.layer;
  send.lag = receive.lag = owner.lag;
  code_[from.core].ops.push_back(send);
  code_[to.core].ops.push_back(receive);
  clock_.exchange(from.core, send, to.core, receive);
}

}  // namespace pimcc::channels
