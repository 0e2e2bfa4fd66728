#include "passes/channels/task_runner.h"
#include "scheduler/cost/guesses.h"

namespace pimcc::channels {

TaskRunner::TaskRunner(const SpatialModule& spatial, const Parcels& traffic, Timeline& timeline, Courier& courier,
                       bool prefetches)
    : spatial_(spatial),
      traffic_(traffic),
      timeline_(timeline),
      courier_(courier),
      progress_(spatial.chip().cores),
      was_prefetched_(spatial.tasks.size()),
      most_bytes_ahead_(static_cast<int64_t>(guess::kPrefetchMemoryShare * real(spatial.chip().local_memory.bytes))),
      results_(spatial.tasks.size()) {
  for (size_t core = 0; core < progress_.size() && prefetches; ++core) {
    for (const TaskId id : spatial.schedule[core]) {
      const Task& task = spatial.tasks[id];
      const std::vector<Op>& ops = spatial.bodies[task.body].ops;
      const bool has_crossbars = task.part != kNoPart && spatial.parts[task.part].groups > 0;
      if (has_crossbars && task.operands.empty() && ops.size() == 1 && ops[0].code == Opcode::Ld)
        progress_[core].fetches.push_back(id);
    }
  }
}

bool TaskRunner::prefetch(int32_t core) {
  Progress& progress = progress_[core];
  if (progress.fetches.empty()) return false;
  const TaskId id = progress.fetches.front();
  if (progress.bytes_ahead + spatial_.result_bytes(id) > most_bytes_ahead_) return false;
  progress.fetches.pop_front();
  progress.bytes_ahead += spatial_.result_bytes(id);
  was_prefetched_[id] = true;
  const Task& task = spatial_.tasks[id];
  Op load = spatial_.bodies[task.body].ops[0];
  load.dst = result_of(core, id) + load.dst.offset;
  timeline_.append(core, load, {task.layer, task.lag});
  post_parcels(core, id);
  return true;
}

bool TaskRunner::run_one_op(int32_t core) {
  const TaskId id = timeline_.current_task(core);
  if (id == kNoTask) return false;
  Progress& progress = progress_[core];
  if (traffic_.is_left_out[id] && !was_prefetched_[id]) {
    if (!progress.fetches.empty() && progress.fetches.front() == id) progress.fetches.pop_front();
    timeline_.finish_task(core);
    return true;
  }
  if (was_prefetched_[id]) {
    progress.bytes_ahead -= spatial_.result_bytes(id);
    timeline_.finish_task(core);
    return true;
  }
  if (progress.buffers.empty()) {
    if (!progress.fetches.empty() && progress.fetches.front() == id) progress.fetches.pop_front();
    if (!obtain_operands(core, id)) return false;
    bind_buffers(core, id);
  }
  const Task& task = spatial_.tasks[id];
  const std::vector<Op>& ops = spatial_.bodies[task.body].ops;
  if (progress.ops_run < ops.size()) {
    Op op = ops[progress.ops_run];
    for_each_ref(op, [&](Ref& ref) { ref = progress.buffers[ref.buffer] + ref.offset; });
    if (op.unit() == Unit::Matrix) op.group() += spatial_.parts[task.part].first_group;
    if (timeline_.runs_ahead() && timeline_.ready(core, op) > timeline_.now(core)) {
      timeline_.wake_at(core, timeline_.ready(core, op));
      return false;
    }
    timeline_.append(core, op, {task.layer, task.lag});
    ++progress.ops_run;
  }
  if (progress.ops_run == ops.size()) end_task(core, id);
  return true;
}

bool TaskRunner::post_finished(int32_t core) {
  std::vector<TaskId>& unposted = progress_[core].unposted;
  for (const TaskId id : unposted) {
    const double end = timeline_.flowing({core, results_[id]});
    if (end > timeline_.now(core)) {
      timeline_.wake_at(core, end);
      continue;
    }
    post_parcels(core, id);
    std::erase(unposted, TaskId{id});
    return true;
  }
  return false;
}

bool TaskRunner::loads_next(int32_t core) const {
  const TaskId id = timeline_.current_task(core);
  if (id == kNoTask) return false;
  const std::vector<Op>& ops = spatial_.bodies[spatial_.tasks[id].body].ops;
  const size_t next = progress_[core].ops_run;
  return next < ops.size() && ops[next].code == Opcode::Ld;
}

/// Returns whether the core has them all. Late ones are fetched only once it has the others.
bool TaskRunner::obtain_operands(int32_t core, TaskId id) {
  const std::vector<Source>& sources = traffic_.sources[id];
  size_t& seen = progress_[core].operands_seen;
  for (; seen < sources.size(); ++seen) {
    const int32_t delivery = sources[seen].delivery;
    if (delivery == Source::kInPlace || traffic_.deliveries[delivery].late) continue;
    if (!courier_.obtain(delivery)) return false;
  }
  for (const Source& source : sources) {
    if (source.delivery == Source::kInPlace) continue;
    if (!courier_.obtain(source.delivery)) return false;
  }
  return true;
}

/// A body's first buffers are its operands. The others are new.
void TaskRunner::bind_buffers(int32_t core, TaskId id) {
  const Task& task = spatial_.tasks[id];
  const Body& body = spatial_.bodies[task.body];
  const std::vector<Source>& sources = traffic_.sources[id];
  std::vector<Ref>& buffers = progress_[core].buffers;
  for (size_t operand = 0; operand < sources.size(); ++operand) {
    const Source& source = sources[operand];
    const bool in_place = source.delivery == Source::kInPlace;
    const Ref whole = in_place ? result_of(core, task.operands[operand].task) : courier_.collect(source.delivery);
    buffers.push_back(whole + source.offset);
  }
  buffers.push_back(result_of(core, id));
  for (size_t own = buffers.size(); own < body.buffers.size(); ++own) {
    const Buffer& buffer = body.buffers[own];
    buffers.push_back(buffer.is_ring() ? timeline_.state_buffer(core, buffer)
                                       : timeline_.add_buffer(core, buffer.bytes));
  }
}

/// Made when it is first asked for, which may be by a reader that lags behind the task.
Ref TaskRunner::result_of(int32_t core, TaskId id) {
  if (!results_[id].used()) results_[id] = timeline_.add_buffer(core, spatial_.result_bytes(id));
  return results_[id];
}

void TaskRunner::post_parcels(int32_t core, TaskId id) {
  for (const int32_t parcel : traffic_.made_by[id]) {
    const Ref packed = courier_.pack(core, traffic_.parcels[parcel], results_[id]);
    courier_.post(parcel, {core, packed});
  }
}

void TaskRunner::end_task(int32_t core, TaskId id) {
  Progress& progress = progress_[core];
  // Receivers should not be interrupted before the result exists.
  if (timeline_.runs_ahead()) {
    if (!traffic_.made_by[id].empty()) progress.unposted.push_back(id);
  } else {
    post_parcels(core, id);
    if (!traffic_.made_by[id].empty()) timeline_.wait_for_all_ops(core);
  }

  timeline_.finish_task(core);
  progress.operands_seen = 0;
  progress.ops_run = 0;
  progress.buffers.clear();
}

}  // namespace pimcc::channels
