#include "scheduler/cost/clock.h"

#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/target/adc_banks.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

using steps::Action;
using steps::held_ns;
using steps::Holds;
using steps::kSequence;

/// Books a resource for a step that arrives at `now`, and returns when the step ends.
double book(double& free, double now, double duration) {
  free = std::max(free, now) + duration;
  return free;
}

/// The same, but the resource is booked as if the step had arrived at `early`.
double book_early(double& free, double early, double now, double duration) {
  const double end = std::max(free, now) + duration;
  book(free, early, duration);
  return end;
}

double& entry(std::vector<double>& times, size_t index) {
  if (index >= times.size()) times.resize(2 * index + 1);
  return times[index];
}

double known(const std::vector<double>& times, size_t index) { return index < times.size() ? times[index] : 0; }

}  // namespace

ChipClock::ChipClock(const Chip& chip, int64_t cores, std::span<const LoopNest> nests)
    : chip_(chip), nests_(nests), cores_(cores), memories_(chip.chips) {
  for (Core& core : cores_) core.retired.resize(std::min(chip.rob_size, guess::kLargestRob));
  if (LinkTraffic::is_needed(chip) && cores > 1) links_.emplace(chip, 1);
}

ChipClock::ChipClock(const Program& image) : ChipClock(*image.chip, image.chip->cores, image.nests) {
  image_ = &image;
  variants_.emplace(image, chip_);
}

void ChipClock::hold(int64_t core, double time) { cores_[core].issue = std::max(cores_[core].issue, time); }

double ChipClock::arrival(int64_t core, const Op& op) const {
  const Core& state = cores_[core];
  const double start =
      op.code == Opcode::Sld ? address_load_start(state) : std::max(earliest_issue(state), state.transfer_free);
  return start + chip_.flit_ns(core, kGlobalMemory);
}

double ChipClock::written(int64_t core, BufferId buffer) const { return known(cores_[core].written, buffer); }

double ChipClock::flowing(int64_t core, BufferId buffer) const {
  return known(chip_.has_chaining() ? cores_[core].flowing : cores_[core].written, buffer);
}

double ChipClock::source_ready(const Core& core, const Op& op, OpSource which,
                               const std::vector<double>& chained) const {
  const bool is_first = which == &Op::a;
  if (!(op.*which).used() || (is_first ? op.pipes.first : op.pipes.second)) return -HUGE_VAL;
  const bool moves = op.repeat.count == 1 || (is_first ? op.repeat.first : op.repeat.second) != 0;
  const bool streams = (op.code == Opcode::Send && !op.joins) || (op.unit() == Unit::Vector && op.pipes.any());
  return known(chip_.has_chaining() && streams && moves ? chained : core.written, (op.*which).buffer);
}

double ChipClock::catch_up(Core& core, Ref source, double own_flow) const {
  const double first = known(core.flowing, source.buffer);
  const double last = known(core.written, source.buffer);
  core.flow = std::max({core.flow, own_flow, last - first});
  return std::max(last, first + own_flow);
}

double ChipClock::ready(int64_t id, const Op& op) const {
  const Core& core = cores_[id];
  if (is_free(core, op)) return 0;
  double time = op.unit() == Unit::Matrix ? core.stage_free : op.computes() ? core.vector_free : core.transfer_free;
  if (op.unit() == Unit::Vector && op.pipes.any()) time = 0;
  // A write holds up the front end until its cells are free, and a product until they are written.
  if (op.code == Opcode::Mwrite) time = std::max(time, slots_free(id, op));
  if (const ByteRange slots = slots_of(id, op); op.multiplies() && slots.size() > 0)
    time = std::max(time, known(core.group_free, op.group()));
  for (const OpSource which : kOpSources) time = std::max(time, source_ready(core, op, which, core.flowing));
  return time;
}

bool ChipClock::is_free(const Core& core, const Op& op) const {
  if (op.code == Opcode::Vencode) return op.a.buffer == core.resident_input && !op.pipes.any();
  if (op.code == Opcode::Mwrite) return chip_.resident.weights;
  return image_ != nullptr && (op.code == Opcode::Ld || op.code == Opcode::St) &&
         image_->is_resident(op.address(), chip_);
}

ByteRange ChipClock::slots_of(int64_t id, const Op& op) const {
  if (image_ == nullptr || op.unit() != Unit::Matrix || !chip_.has_loops()) return {};
  const std::vector<ArrayGroup>& groups = image_->cores[id].groups;
  const ArrayGroup& first = groups[op.group()];
  const ArrayGroup& last = groups[op.group() + (op.code == Opcode::Mloop ? nests_[op.nest].groups() - 1 : 0)];
  return first.is_slot() ? ByteRange{first.slot, std::max(last.slot + last.crossbars, first.slot + 1)} : ByteRange{};
}

double ChipClock::slots_free(int64_t id, const Op& op) const {
  const Core& core = cores_[id];
  const bool takes_other_set = op.code == Opcode::Mwrite && chip_of(id).crossbar.second_set;
  const ByteRange slots = slots_of(id, op);
  double time = 0;
  for (int64_t crossbar = slots.begin; crossbar < slots.end; ++crossbar)
    time = std::max(time, known(takes_other_set ? core.set_free : core.crossbar_free, crossbar));
  return time;
}

void ChipClock::take_slots(int64_t id, const Op& op, double until) {
  Core& core = cores_[id];
  const ByteRange slots = slots_of(id, op);
  for (int64_t crossbar = slots.begin; crossbar < slots.end; ++crossbar) {
    double& computed = entry(core.crossbar_free, crossbar);
    // Once a set is whole, the next write goes to the one that has been computing.
    const bool ends_write = op.code == Opcode::Mwrite &&
                            op.write().first_row + op.write().rows == image_->cores[id].groups[op.group()].rows;
    if (ends_write) entry(core.set_free, crossbar) = computed;
    if (op.multiplies() || ends_write) computed = std::max(computed, until);
  }
}

double ChipClock::start(Core& core, const Op& op, double unit_free) const {
  const double cycle = chip_.period_ns;
  double time = earliest_issue(core) + (guess::kCyclesToIssue - 1) * cycle;
  time = std::max(time, unit_free + cycle);
  time = std::max(time, source_ready(core, op, &Op::a, core.settled) + steps::kRetireCycles * cycle);
  time = std::max(time, source_ready(core, op, &Op::b, core.settled) + steps::kRetireCycles * cycle);
  core.issue = time + cycle;
  core.resident_input = kNoBuffer;
  core.flow = 0;
  return time;
}

void ChipClock::finish(Core& core, const Op& op, double time) const {
  if (op.dst.used()) {
    double& written = entry(core.written, op.dst.buffer);
    written = std::max(written, time);
  }
  if (op.dst.used() && chip_.has_chaining()) {
    double& flowing = entry(core.flowing, op.dst.buffer);
    flowing = std::max(flowing, time - core.flow);
    double& settled = entry(core.settled, op.dst.buffer);
    if (core.flow == 0) settled = std::max(settled, time);
  }
  core.last_finish = std::max(core.last_finish, time);
  core.retired[core.oldest] = core.last_finish;
  ++core.oldest;
  if (core.oldest == core.retired.size()) core.oldest = 0;
}

// An op that stays on its core books all its accesses to the local memory as one, at its start.

template <Form kForm>
double ChipClock::run_matrix(int64_t id, const Op& op) {
  Core& core = cores_[id];
  const Chip& converter = converter_of(id, op);
  const steps::Sizes sizes = computation_sizes(op);
  if (sizes.input_bits != array_bits_ || &converter != array_converter_) {
    array_converter_ = &converter;
    array_bits_ = sizes.input_bits;
    array_ns_ = held_ns<kForm, Holds::ArrayGroup>(sizes, converter);
  }
  double& group_free = entry(core.group_free, op.matrix().group);
  const double started = start(core, op, core.stage_free);
  core.stage_free = std::max({started, group_free, slots_free(id, op)}) + chip_.period_ns;
  const double port_ns = held_ns<kForm, Holds::LocalPort>(sizes, converter);
  const double ready = book_early(core.port_free, started, core.stage_free, port_ns);
  group_free = converter.adc.shared_by == 1 ? ready + array_ns_ : multiply_on_shared_adcs(core, op, converter, ready);
  take_slots(id, op, group_free);
  return group_free;
}

double ChipClock::run_loop(int64_t id, const Op& op) {
  Core& core = cores_[id];
  const Chip& converter = converter_of(id, op);
  const LoopNest& nest = nests_[op.nest];
  const NestReads& reads = nest_reads_.try_emplace(op.nest, nest).first->second;
  const LoopWork work(nest, reads, {op.in_bits, op.weight_bits, op.out_bits}, converter);
  const auto bytes = [&](int64_t elements, int64_t bits) {
    return steps::moved_bytes(elements * bytes_for_bits(bits), bits, chip_);
  };
  const Memory& local = chip_.local_memory;
  double& group_free = entry(core.group_free, op.group());
  const double started = start(core, op, core.stage_free);
  core.stage_free = std::max({started, group_free, slots_free(id, op)}) + chip_.period_ns;
  const double port_ns = local.read_ns(bytes(work.first_read + work.later_read, op.in_bits)) +
                         (op.pipes.result ? 0 : local.write_ns(bytes(nest.results(), op.out_bits)));
  const double drained = book_early(core.port_free, started, core.stage_free, port_ns);
  const double computed =
      core.stage_free + local.read_ns(bytes(work.first_read, op.in_bits)) + work.first_ns + work.later_ns;
  core.flow = work.flow_ns;
  group_free = std::max(drained, computed);
  take_slots(id, op, group_free);
  return group_free;
}

double ChipClock::multiply_on_shared_adcs(Core& core, const Op& op, const Chip& converter, double ready) const {
  const int64_t crossbars =
      ceil_div(op.matrix().results, converter.weights_per_row(op.weight_bits, chip_.device.differential));
  const BankSpan span(converter, op.matrix().group * crossbars, crossbars);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank) ready = std::max(ready, entry(core.bank_free, bank));
  const double turn_ns = converter.conversion_ns(op.in_bits);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank)
    core.bank_free[bank] = ready + real(span.sharers(bank)) * turn_ns;
  return ready + converter.array_ns(op.in_bits, span.most_sharers());
}

template <Form kForm>
double ChipClock::run_write(int64_t id, const Op& op) {
  Core& core = cores_[id];
  const steps::Sizes sizes = computation_sizes(op);
  double& group_free = entry(core.group_free, op.group());
  const double started = start(core, op, std::max(core.stage_free, slots_free(id, op)));
  core.stage_free = std::max(started, group_free) + chip_.period_ns;
  const double read = book(core.port_free, core.stage_free, held_ns<kForm, Holds::LocalPort>(sizes, chip_));
  group_free = read + held_ns<kForm, Holds::ArrayGroup>(sizes, chip_of(id));
  take_slots(id, op, group_free);
  return group_free;
}

/// It works as its values arrive, and so ends just after what feeds it.
template <Form kForm>
double ChipClock::run_stage(Core& core, const Op& op) const {
  const steps::Sizes sizes = computation_sizes(op);
  const double started = start(core, op, 0);
  const double port_ns = held_ns<kForm, Holds::LocalPort>(sizes, chip_);
  const double accessed = port_ns > 0 ? book(core.port_free, started, port_ns) : started;
  const auto kind = static_cast<size_t>(stage_for(op.code).value_or(StageKind::Scale));
  double& stage_free =
      chip_.has_chaining() && op.code == Opcode::Vvsum ? core.chain_adder_free : core.stage_units_free[kind];
  const double own_flow = held_ns<kForm, Holds::VectorUnit>(sizes, chip_);
  double end = book_early(stage_free, started, accessed, own_flow);
  for (const Ref source : {op.a, op.b}) {
    if (source.used() && chip_.has_chaining()) end = std::max(end, catch_up(core, source, own_flow));
  }
  if (op.pipes.first) end = std::max(end, entry(core.written, op.a.buffer));
  if (op.pipes.second) end = std::max(end, entry(core.written, op.b.buffer));
  return end + real(chip_.stages.cycles) * chip_.period_ns;
}

template <Form kForm>
double ChipClock::run_vector(int64_t id, const Op& op) {
  Core& core = cores_[id];
  if (op.pipes.any()) return run_stage<kForm>(core, op);
  const steps::Sizes sizes = computation_sizes(op);
  const double started = start(core, op, core.vector_free);
  const double accessed = book(core.port_free, started, held_ns<kForm, Holds::LocalPort>(sizes, chip_));
  core.vector_free = accessed + held_ns<kForm, Holds::VectorUnit>(sizes, chip_of(id));
  return core.vector_free;
}

template <Form kForm>
double ChipClock::run_local_transfer(Core& core, const Op& op) const {
  const double started = start(core, op, core.transfer_free);
  core.transfer_free = book(core.port_free, started, held_ns<kForm, Holds::LocalPort>(transfer_sizes(op), chip_));
  return core.transfer_free;
}

// An op that leaves its core goes step by step.

ChipClock::Trip ChipClock::begin_trip(int64_t id, const Op& op, int64_t other_end) {
  Core& core = cores_[id];
  const double started = start(core, op, op.code == Opcode::Recv ? receiver_free(id) : core.transfer_free);
  return {.core = core,
          .id = id,
          .other_end = other_end,
          .sizes = transfer_sizes(op),
          .flit_out = chip_.flit_ns(id, other_end),
          .start = started,
          .now = started};
}

void ChipClock::transmit(const steps::Step& step, Trip& trip) {
  const Holds resource = steps::resource_of(step.action);
  const bool is_reply = resource == Holds::GlobalSwitch;
  const double path_ns = is_reply ? trip.flit_back : trip.flit_out;
  const double hold_ns = steps::step_ns(step, trip.sizes, chip_, path_ns);
  const bool is_one_flit = step.amount == steps::Amount::One;
  const bool passes_switch =
      is_one_flit && (step.action == Action::ToGlobal || (step.action == Action::Grant && chip_.duplex));
  const double sent = passes_switch ? trip.now + hold_ns : book_step(resource, trip, hold_ns);
  const int64_t bytes = steps::count_of(step.amount, trip.sizes, chip_);
  trip.now = sent + chip_.flight_ns(path_ns);
  if (const int64_t crossings = chip_.crossings(trip.id, trip.other_end))
    trip.now += real(crossings) * chip_.crossing_ns(bytes);
  if (step.action == Action::SendData && !trip.core.listeners.empty()) serve_listeners(trip, sent);
  if (!links_ || is_one_flit) return;
  const LinkTraffic::Message message{is_reply ? trip.other_end : trip.id, is_reply ? trip.id : trip.other_end,
                                     sent - hold_ns, hold_ns, bytes};
  trip.now += links_->send(message, trip.start).total;
}

/// The links that only they need are not booked.
void ChipClock::serve_listeners(const Trip& sender, double sent) {
  const int64_t bytes = steps::count_of(steps::Amount::Length, sender.sizes, chip_);
  for (const auto& [id, receive] : std::exchange(sender.core.listeners, {})) {
    Core& core = cores_[id];
    const double arrival =
        sent + chip_.flit_ns(sender.id, id) + real(chip_.crossings(sender.id, id)) * chip_.crossing_ns(bytes);
    const double end = book_early(core.port_free, sender.start, arrival, chip_.local_memory.write_ns(bytes));
    (chip_.duplex ? core.receiver_free : core.transfer_free) = end;
    finish(core, receive, end);
  }
}

void ChipClock::take(const steps::Step& step, Trip& trip) {
  if (steps::transmits(step.action)) {
    if (trip.level != MemoryLevel::Cluster) transmit(step, trip);
    return;
  }
  Core& core = trip.core;
  const Holds resource = steps::resource_of(step.action);
  double duration = steps::step_ns(step, trip.sizes, chip_, 0);
  if (resource == Holds::GlobalPort) {
    const Memory& memory = chip_.memory(trip.level);
    const int64_t bytes = steps::count_of(step.amount, trip.sizes, chip_);
    duration = step.action == Action::ReadGlobal ? memory.read_ns(bytes) : memory.write_ns(bytes);
  }
  if (resource == Holds::Nothing) {
    trip.now += duration;
  } else if (step.action == Action::WriteLocal) {
    trip.now = book_early(core.port_free, trip.start, trip.now, duration);
  } else if (step.action == Action::WriteGlobal) {
    trip.now = book_early(free_time(resource, trip), core.issue, trip.now, duration);
  } else {
    trip.now = book_step(resource, trip, duration);
  }
  if (resource == Holds::GlobalPort) trip.now += chip_.memory(trip.level).latency_ns;
}

double ChipClock::book_step(Holds resource, const Trip& trip, double duration) {
  return book_early(free_time(resource, trip), trip.now - trip.detour, trip.now, duration);
}

double& ChipClock::free_time(Holds resource, const Trip& trip) {
  switch (resource) {
    case Holds::LocalPort:
      return trip.core.port_free;
    case Holds::CoreSwitch:
      return trip.core.switch_free;
    case Holds::GlobalPort:
      if (trip.level == MemoryLevel::Cluster) return entry(cluster_ports_free_, chip_.cluster_of(trip.id));
      if (trip.level == MemoryLevel::Shared) return memories_[chip_.chip_of(trip.id)].shared_port_free;
      return memories_[chip_.chip_of(trip.id)].port_free;
    case Holds::GlobalSwitch:
      return memories_[chip_.chip_of(trip.id)].switch_free;
    case Holds::Nothing:
    case Holds::ArrayGroup:
    case Holds::VectorUnit:
      break;
  }
  bug("the clock cannot book this resource for an op of the transfer unit");
}

template <Form kForm, size_t kFirst, size_t kEnd>
[[gnu::flatten]] void ChipClock::follow(Trip& trip) {
  steps::for_each_step<kForm, kFirst, kEnd>(chip_.rules, [&](const steps::Step& step) { take(step, trip); });
}

template <Form kForm>
double ChipClock::run_global_transfer(int64_t id, const Op& op) {
  const double address_start = address_load_start(cores_[id]);
  Trip trip = begin_trip(id, op, kGlobalMemory);
  trip.flit_back = chip_.flit_ns(kGlobalMemory, id);
  if constexpr (kForm == Form::ScalarLoad) {
    // The op stands for the load of an index, and then of the row that it names.
    trip.now = address_start;
    follow<Form::ScalarLoad>(trip);
    trip.now = std::max(trip.now + guess::kCyclesToIssue * chip_.period_ns, trip.start);
    trip.detour = trip.now - address_start;
    hold(id, trip.now);
    follow<Form::Load>(trip);
  } else {
    if (const Home* home = image_ != nullptr ? image_->home_of(op.address()) : nullptr) trip.level = home->level;
    follow<kForm>(trip);
  }
  if constexpr (kForm == Form::Store) trip.core.stored = trip.now;
  trip.core.transfer_free = trip.now;
  return trip.now;
}

template <Form kForm>
double ChipClock::run_form(int64_t id, const Op& op) {
  constexpr const steps::Sequence& kSteps = kSequence<kForm>;
  if constexpr (kSteps.has(Action::Multiply)) {
    return run_matrix<kForm>(id, op);
  } else if constexpr (kSteps.has(Action::RunLoop)) {
    return run_loop(id, op);
  } else if constexpr (kSteps.has(Action::WriteRows)) {
    return run_write<kForm>(id, op);
  } else if constexpr (kSteps.has(Action::Compute)) {
    return run_vector<kForm>(id, op);
  } else if constexpr (kSteps.has(Action::ToGlobal)) {
    return run_global_transfer<kForm>(id, op);
  } else if constexpr (kSteps.holds_only(Holds::LocalPort)) {
    return run_local_transfer<kForm>(cores_[id], op);
  } else {
    bug("the clock cannot run {} by itself", opcode_info(op.code).name);
  }
}

void ChipClock::run(int64_t core, const Op& op) {
  static constexpr auto kRunners = steps::table_by_form([]<Form kForm>() { return &ChipClock::run_form<kForm>; });
  if (is_free(cores_[core], op)) {
    if (op.code == Opcode::Ld && op.address() >= image_->constants_end()) cores_[core].resident_input = op.dst.buffer;
    return hold(core, next_issue(core) + guess::kCyclesToIssue * chip_.period_ns);
  }
  const auto runner = kRunners[static_cast<size_t>(opcode_info(op.code).form)];
  finish(cores_[core], op, (this->*runner)(core, op));
}

void ChipClock::exchange(int64_t from, const Op& send, int64_t to, const Op& receive) {
  constexpr size_t kAwaitGrant = kSequence<Form::Send>.find(Action::AwaitGrant);
  constexpr size_t kSendData = kSequence<Form::Send>.find(Action::SendData);
  constexpr size_t kAwaitRequest = kSequence<Form::Receive>.find(Action::AwaitRequest);
  constexpr size_t kAwaitData = kSequence<Form::Receive>.find(Action::AwaitData);
  Trip sender = begin_trip(from, send, to);
  Trip receiver = begin_trip(to, receive, from);

  follow<Form::Send, 0, kAwaitGrant>(sender);
  follow<Form::Receive, 0, kAwaitRequest>(receiver);
  receiver.now = std::max(receiver.now, sender.now);
  follow<Form::Receive, kAwaitRequest + 1, kAwaitData>(receiver);

  sender.now = receiver.now;
  if (send.joins) {
    sender.core.listeners.push_back({to, receive});
    sender.core.transfer_free = sender.now;
    return finish(sender.core, send, sender.now);
  }
  follow<Form::Send, kAwaitGrant + 1, kSendData>(sender);
  sender.core.transfer_free = sender.now;
  follow<Form::Send, kSendData>(sender);
  if (chip_.has_chaining()) {
    const int64_t bytes = steps::count_of(steps::Amount::Length, sender.sizes, chip_);
    const double sent = catch_up(sender.core, send.a, real(chip_.flits(bytes)) * chip_.period_ns);
    const double way_ns = sender.flit_out + real(chip_.crossings(from, to)) * chip_.crossing_ns(bytes);
    sender.core.transfer_free = std::max(sender.core.transfer_free, written(from, send.a.buffer));
    sender.core.switch_free = std::max(sender.core.switch_free, sent);
    sender.now = std::max(sender.now, sent + way_ns);
    receiver.core.flow = sender.core.flow;
  }

  receiver.now = sender.now;
  follow<Form::Receive, kAwaitData + 1>(receiver);
  (chip_.duplex ? receiver.core.receiver_free : receiver.core.transfer_free) = receiver.now;

  finish(sender.core, send, sender.core.transfer_free);
  finish(receiver.core, receive, receiver.now);
}

}  // namespace pimcc
