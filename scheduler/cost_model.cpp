#include "scheduler/cost_model.h"

#include <algorithm>
#include <queue>

#include "ir/support/arithmetic.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// Books a port, and returns when the access ends.
double occupy(double& port_free, double time, double duration) {
  port_free = std::max(port_free, time) + duration;
  return port_free;
}

double& slot(std::vector<double>& times, size_t index) {
  if (index >= times.size()) times.resize(2 * index + 1);
  return times[index];
}

}  // namespace

Costs::Costs(const Chip& chip)
    : chip_(chip), gap_(chip.period_ns * (chip.rob_size == 1 ? 2 + guess::kCyclesToIssue : 2)) {
  double sum = 0;
  for (int64_t sample = 0; sample < guess::kFlitSamples && chip.cores > 1; ++sample) {
    const int64_t from = sample * chip.cores / guess::kFlitSamples;
    sum += chip.flit_ns(from, (from + 1 + sample * 7919 % (chip.cores - 1)) % chip.cores);
  }
  mean_flit_ = sum / guess::kFlitSamples;
}

double Costs::copy(int64_t bytes) const {
  return chip_.local_memory.read_ns(bytes) + chip_.local_memory.write_ns(bytes) + gap_;
}

double Costs::vector(int64_t elements, int64_t element_bytes, int sources) const {
  const int64_t bytes = elements * element_bytes;
  return (sources - 1) * chip_.local_memory.read_ns(bytes) + chip_.vector_ns(elements) + copy(bytes);
}

double Costs::transfer(int64_t bytes, double flit_ns) const {
  return static_cast<double>(chip_.flits(bytes) + 2) * flit_ns + copy(bytes);
}

double Costs::global_load(int64_t bytes) const {
  const double reply = chip_.rules.load_reply ? chip_.message_ns(kGlobalMemory, 0, bytes) : 0;
  return std::max(chip_.global_memory.read_ns(bytes), reply);
}

ChipClock::ChipClock(const Chip& chip, int64_t cores)
    : chip_(chip), array_ns_(chip.array_ns(chip.precision.activation)), cores_(cores) {
  for (Core& core : cores_) core.retired.resize(std::min(chip.rob_size, guess::kLargestRob));
}

double ChipClock::next_issue(int64_t core) const {
  const Core& state = cores_[core];
  return std::max(state.issue, state.retired[state.oldest] + 2 * chip_.period_ns);
}

void ChipClock::hold(int64_t core, double time) { cores_[core].issue = std::max(cores_[core].issue, time); }

double ChipClock::start(Core& core, const Op& op, double unit_free) const {
  const double cycle = chip_.period_ns;
  double time = std::max(core.issue, core.retired[core.oldest] + 2 * cycle) + (guess::kCyclesToIssue - 1) * cycle;
  time = std::max(time, unit_free + cycle);
  if (op.a.used()) time = std::max(time, slot(core.written, op.a.buffer) + 2 * cycle);
  if (op.b.used()) time = std::max(time, slot(core.written, op.b.buffer) + 2 * cycle);
  core.issue = time + cycle;
  return time;
}

void ChipClock::finish(Core& core, const Op& op, double time) const {
  if (op.dst.used()) slot(core.written, op.dst.buffer) = std::max(slot(core.written, op.dst.buffer), time);
  core.last_finish = std::max(core.last_finish, time);
  core.retired[core.oldest] = core.last_finish;
  if (++core.oldest == core.retired.size()) core.oldest = 0;
}

double ChipClock::run_matrix(Core& core, const Op& op) const {
  double& group_free = slot(core.group_free, op.matrix().group);
  const double issued = start(core, op, core.stage_free);
  core.stage_free = std::max(issued, group_free) + chip_.period_ns;
  const double port = chip_.local_memory.read_ns(chip_.mvmul_read_bytes(op.in_bits)) +
                      chip_.local_memory.write_ns(written_range(op).size());
  // The port is booked at issue, so that an mvmul that waits for its group does not hold up later accesses.
  group_free = std::max(occupy(core.port_free, issued, port), core.stage_free + port) + array_ns_;
  return group_free;
}

double ChipClock::run_vector(Core& core, const Op& op) const {
  const Memory& memory = chip_.local_memory;
  const bool pays_for_all = opcode_info(op.code).has(kReduces) && !chip_.rules.one_element_results;
  const double port = (op.b.used() ? 2 : 1) * memory.read_ns(op.len * bytes_for_bits(op.in_bits)) +
                      memory.write_ns(written_range(op).size() * (pays_for_all ? op.len : 1));
  core.vector_free = occupy(core.port_free, start(core, op, core.vector_free), port) + chip_.vector_ns(op.len);
  return core.vector_free;
}

double ChipClock::run_transfer(int64_t id, const Op& op) {
  Core& core = cores_[id];
  const Memory& local = chip_.local_memory;
  double time = start(core, op, core.transfer_free);
  if (op.code == Opcode::St) {
    time = occupy(core.port_free, time, local.read_ns(op.len));
    time = occupy(core.switch_free, time, chip_.message_ns(id, kGlobalMemory, op.len));
    time = std::max(time, global_port_free_) + chip_.global_memory.write_ns(op.len);
    global_port_free_ = std::max(global_port_free_, core.issue) + chip_.global_memory.write_ns(op.len);
  } else if (op.code == Opcode::Ld || op.code == Opcode::Sld) {
    if (op.code == Opcode::Sld) time += 2 * chip_.flit_ns(id, kGlobalMemory) + chip_.global_memory.read_ns(1);
    time = occupy(global_port_free_, time + chip_.flit_ns(id, kGlobalMemory), chip_.global_memory.read_ns(op.len));
    if (chip_.rules.load_reply) time = occupy(global_switch_free_, time, chip_.message_ns(kGlobalMemory, id, op.len));
    time += local.write_ns(op.len);
  } else {
    time = occupy(core.port_free, time, (op.a.used() ? local.read_ns(op.len) : 0) + local.write_ns(op.len));
  }
  core.transfer_free = time;
  return time;
}

void ChipClock::run(int64_t core, const Op& op) {
  Core& state = cores_[core];
  const Unit unit = op.unit();
  const double time = unit == Unit::Matrix   ? run_matrix(state, op)
                      : unit == Unit::Vector ? run_vector(state, op)
                                             : run_transfer(core, op);
  finish(state, op, time);
}

void ChipClock::exchange(int64_t from, const Op& send, int64_t to, const Op& receive) {
  Core& sender = cores_[from];
  Core& receiver = cores_[to];
  const double flit = chip_.flit_ns(from, to);
  const double request = occupy(sender.switch_free, start(sender, send, sender.transfer_free), flit);
  const double listening = start(receiver, receive, receiver.transfer_free);
  const double grant = occupy(receiver.switch_free, std::max(request, listening), chip_.flit_ns(to, from));
  sender.transfer_free = occupy(sender.port_free, grant, chip_.local_memory.read_ns(send.len));
  const double arrival =
      occupy(sender.switch_free, sender.transfer_free, flit * static_cast<double>(chip_.flits(send.len)));
  const double write = chip_.local_memory.write_ns(send.len);
  receiver.transfer_free = std::max(arrival + write, occupy(receiver.port_free, listening, write));
  finish(sender, send, sender.transfer_free);
  finish(receiver, receive, receiver.transfer_free);
}

double body_ns(const Body& body, const Chip& chip) {
  ChipClock clock(chip, 1);
  for (const Op& op : body.ops) clock.run(0, op);
  return std::max(clock.last_finish(0), chip.period_ns);
}

double predict_latency(const CoreModule& module) {
  const int64_t cores = std::ssize(module.cores);
  ChipClock clock(module.chip(), cores);
  std::vector<size_t> next(cores);
  std::vector<bool> parked(cores);
  using Turn = std::pair<double, int64_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (int64_t core = 0; core < cores; ++core) turns.emplace(0, core);

  double latency = 0;
  while (!turns.empty()) {
    const int64_t core = turns.top().second;
    turns.pop();
    const std::vector<Op>& ops = module.cores[core].ops;
    for (; next[core] < ops.size(); ++next[core]) {
      const Op& op = ops[next[core]];
      if (op.is_message()) {
        const int64_t peer = op.message().peer;
        parked[core] = !parked[peer] || module.cores[peer].ops[next[peer]].message().order != op.message().order;
        if (parked[core]) break;
        const Op& other = module.cores[peer].ops[next[peer]++];
        op.code == Opcode::Send ? clock.exchange(core, op, peer, other) : clock.exchange(peer, other, core, op);
        parked[peer] = false;
        turns.emplace(clock.next_issue(peer), peer);
        continue;
      }
      // Only the global memory is shared, so only its users have to wait for their turn.
      const bool global = op.code == Opcode::Ld || op.code == Opcode::St || op.code == Opcode::Sld;
      if (global && !turns.empty() && turns.top().first < clock.next_issue(core)) {
        turns.emplace(clock.next_issue(core), core);
        break;
      }
      clock.run(core, op);
    }
    latency = std::max(latency, clock.last_finish(core));
  }
  return latency + 2 * module.chip().period_ns;
}

}  // namespace pimcc
