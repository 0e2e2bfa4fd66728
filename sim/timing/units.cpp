// Takes each instruction through the steps that ir/target/steps.h gives it, and books their time and energy.
//
// Steps follow each other at once, up to one at which the order of requests matters. There the instruction pauses
// until its event is due. The templates turn each stretch between two pauses into one straight function.
#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/program/faults.h"
#include "sim/timing/booking.h"

namespace pimcc::timing {
namespace {

using steps::Action;
using steps::Holds;
using steps::kSequence;

constexpr bool is_shared(Holds resource) { return resource == Holds::GlobalPort || resource == Holds::GlobalSwitch; }

/// Whether other instructions may ask for the step's resource in the meantime. An instruction keeps the local port
/// from one access to the next, and a core's switch has only the transfer unit to serve.
constexpr bool needs_event(const steps::Sequence& sequence, size_t step) {
  const Action action = sequence.steps[step].action;
  const Holds resource = steps::resource_of(action);
  if (resource == Holds::LocalPort) return steps::resource_of(sequence.steps[step - 1].action) != Holds::LocalPort;
  return is_shared(resource) || action == Action::WriteRegister;
}

constexpr auto kTransmits = steps::table_by_form([]<Form kForm>() { return kSequence<kForm>.transmits(); });

/// Whether the step leads straight to a transmission.
constexpr bool precedes_transmission(const steps::Sequence& sequence, size_t step) {
  return step + 1 < sequence.size() && steps::transmits(sequence.steps[step + 1].action);
}

template <Form kForm, Action kAction>
constexpr size_t kStepAfter = kSequence<kForm>.find(kAction) + 1;

}  // namespace

// Events.

void Engine::schedule(Core& core, Event event) {
  std::vector<Event>& agenda = core.agenda;
  size_t at = agenda.size();
  agenda.emplace_back();
  for (; at > 0 && std::tie(agenda[at - 1].time, agenda[at - 1].rank) <= std::tie(event.time, event.rank); --at)
    agenda[at] = agenda[at - 1];
  agenda[at] = event;
  if (&core != running_ && at + 1 == agenda.size()) queue_turn(core);
}

void Engine::schedule_start(Core& core, int32_t entry, Moment moment) {
  Flight& flight = core.flights[entry];
  flight.now = moment;
  const Form form = flight.instruction->info().form;
  const bool shared = links_ && kTransmits[static_cast<size_t>(form)];
  const uint8_t rank = flight.instruction->info().unit() == Unit::Matrix ? 2 : 1;
  schedule(core, {.time = moment.time, .entry = entry, .form = form, .step = 0, .rank = rank, .shared = shared});
}

void Engine::handle_next_event(Core& core) {
  static constexpr auto kResumes = steps::table_by_form([]<Form kForm>() {
    return []<size_t... kStep>(std::index_sequence<kStep...>) { return std::array{&Engine::resume<kForm, kStep>...}; }
    (std::make_index_sequence<steps::Sequence::kMostSteps>());
  });
  const Event event = core.agenda.back();
  core.agenda.pop_back();
  if (event.step == Event::kSignalArrives) return land_signal(core);
  kResumes[static_cast<size_t>(event.form)][event.step](*this, core, event.entry);
}

// The way through a sequence.

/// The instruction is ready for the step, which may be one past its last.
template <Form kForm, size_t kStep>
[[gnu::always_inline]] inline void Engine::reach(Core& core, int32_t entry, Moment now) {
  if constexpr (kStep == kSequence<kForm>.size()) {
    conclude<kForm>(core, core.flights[entry], now);
  } else if (!steps::is_met(kSequence<kForm>.steps[kStep].only_if, chip_.rules)) {
    reach<kForm, kStep + 1>(core, entry, now);
  } else if constexpr (needs_event(kSequence<kForm>, kStep)) {
    pause<kForm, kStep>(core, entry, now);
  } else {
    take<kForm, kStep>(core, entry, now);
  }
}

/// Leaves the step to an event.
template <Form kForm, size_t kStep>
[[gnu::always_inline]] inline void Engine::pause(Core& core, int32_t entry, Moment now) {
  constexpr bool kShared = is_shared(steps::resource_of(kSequence<kForm>.steps[kStep].action));
  const bool shared = kShared || (precedes_transmission(kSequence<kForm>, kStep) && links_);
  core.flights[entry].now = now;
  schedule(core, {.time = now.time, .entry = entry, .form = kForm, .step = kStep, .rank = 0, .shared = shared});
}

/// The step's event is due.
template <Form kForm, size_t kStep>
void Engine::resume(Engine& engine, Core& core, int32_t entry) {
  constexpr const steps::Sequence& kSteps = kSequence<kForm>;
  if constexpr (kStep < kSteps.size()) {
    Flight& flight = core.flights[entry];
    if constexpr (kStep == 0) {
      static_assert(kSteps.steps[0].only_if == nullptr && !is_shared(steps::resource_of(kSteps.steps[0].action)),
                    "an instruction's first step is taken always, and in its own core's order");
      flight.start = flight.now.time;
      if constexpr (kSteps.has(Action::Multiply)) engine.charge_arrays(core, flight);
    }
    engine.take<kForm, kStep>(core, entry, flight.now);
  }
}

/// Takes the step, and goes on unless it is one that waits for another core.
template <Form kForm, size_t kStep>
[[gnu::always_inline]] inline void Engine::take(Core& core, int32_t entry, Moment now) {
  constexpr steps::Step kThis = kSequence<kForm>.steps[kStep];
  Flight& flight = core.flights[entry];
  if constexpr (kForm == Form::Send && kThis.action == Action::ReadLocal) {
    if (flight.joins) {
      core.listeners.push_back(flight.instruction->a);
      return conclude<kForm>(core, flight, now);
    }
  }
  if constexpr (kThis.action == Action::AwaitGrant || kThis.action == Action::AwaitRequest) {
    flight.now = now;
    meet(core, core.unit_for(*flight.instruction));
  } else if constexpr (kThis.action == Action::AwaitData) {
    core.receiver().awaits_data = true;
  } else if constexpr (kThis.action == Action::AwaitSignals) {
    core.transfers[0].awaits_peer = true;
    try_to_end_wait(core, now);
  } else {
    const int64_t count = steps::count_of(kThis.amount, flight.sizes, *core.kind);
    constexpr Channel kChannel = kThis.amount == steps::Amount::One ? Channel::Control : Channel::Data;
    reach<kForm, kStep + 1>(core, entry, perform<kThis.action>(core, flight, now, count, kChannel));
  }
}

template <Form kForm>
[[gnu::always_inline]] inline void Engine::conclude(Core& core, Flight& flight, Moment now) {
  constexpr const steps::Sequence& kSteps = kSequence<kForm>;
  if constexpr (kSteps.extra_cycles > 0) now = now + kSteps.extra_cycles * cycle_;
  if constexpr (kSteps.least_cycles > 0) now = later(now, flight.now + kSteps.least_cycles * cycle_);
  finish(core, flight, now);
}

// What each action does.

/// Returns when the instruction can go on.
template <Action kAction>
[[gnu::always_inline]] inline Moment Engine::perform(Core& core, Flight& flight, Moment now, int64_t count,
                                                     Channel channel) {
  switch (kAction) {
    case Action::ReadLocal:
      return access_local(core, flight, now, local_read_, count);
    case Action::WriteLocal:
      return access_local(core, flight, now, local_write_, count);
    case Action::WriteRegister:
      return work(core, flight, now, local_write_.time, Cause::LocalMemory);
    case Action::Multiply:
      return multiply(core, flight, now);
    case Action::RunLoop:
      return run_loop(core, flight, now);
    case Action::WriteRows:
      return write_rows(core, flight, now, count);
    case Action::Compute:
      return compute(core, flight, now, count);
    case Action::ToGlobal:  // a cluster's memory is not on the mesh
      return flight.level == MemoryLevel::Cluster ? now
                                                  : transmit(core, flight, now, core.id, kGlobalMemory, count, channel);
    case Action::ReadGlobal:
      return access_global(core, flight, now, false, count);
    case Action::WriteGlobal:
      return access_global(core, flight, now, true, count);
    case Action::FromGlobal:
      return flight.level == MemoryLevel::Cluster ? now
                                                  : transmit(core, flight, now, kGlobalMemory, core.id, count, channel);
    case Action::Request:
      return transmit(core, flight, now, core.id, flight.instruction->a, count, channel);
    case Action::Grant:
      return grant(core, flight, now, count);
    case Action::SendData:
      send_data(core, flight, now, count);
      break;
    case Action::Signal:
      signal(core, flight, now, count);
      break;
    case Action::None:
    case Action::AwaitRequest:
    case Action::AwaitGrant:
    case Action::AwaitData:
    case Action::AwaitSignals:
      break;
  }
  return now;
}

void Engine::spend_on_wires(const Core& core, Flight& flight, Component component, Channel channel, double pj) {
  spend(flight, component, pj);
  if (!options_.lists_wire_costs || channel != Channel::Data || flight.sample != 0 || pj == 0) return;
  const auto index = static_cast<int32_t>(flight.instruction - core.program->code.data());
  result_.wire_costs.push_back({core.id, index, flight.layer, component, pj});
}

Moment Engine::cross_chips(const Core& core, Flight& flight, Moment from, int64_t crossings, int64_t bytes,
                           Channel channel) {
  spend_on_wires(core, flight, Component::ChipLink, channel, real(crossings * bytes * kByteBits) * chip_.link.bit_pj);
  if (channel == Channel::Data) result_.traffic.link_bytes += crossings * bytes;
  return work(core, flight, from, to_time(real(crossings) * chip_.crossing_ns(bytes)), Cause::ChipLink);
}

Moment Engine::transmit(Core& core, Flight& flight, Moment from, int64_t source, int64_t target, int64_t bytes,
                        Channel channel) {
  const double flits = flits_(bytes);
  spend_on_wires(core, flight, Component::Network, channel, flits * chip_.flit_pj(source, target));
  const double path_ns = chip_.flit_ns(source, target);
  const Time hold = flits * to_time(chip_.flit_hold_ns(path_ns));
  // A duplex core's grants do not wait for what it sends.
  const bool passes_switch = core.is_duplex && flight.instruction->code == Opcode::Recv;
  Resource& link = source == kGlobalMemory ? memories_[core.chip_index].link : core.link;
  Moment now = passes_switch ? work(core, flight, from, hold, Cause::Network)
                             : use(core, flight, link, from, hold, Cause::Network);
  if (links_ && channel == Channel::Data) {
    const LinkTraffic::Delay delay = links_->send({source, target, now.time - hold, hold, bytes}, turn_time_);
    if (delay.worst != kNoLink) now = path_.add(now, delay.total, Cause::LinkQueue, core.id, flight.layer, delay.worst);
  }
  if (const int64_t crossings = chip_.crossings(source, target))
    now = cross_chips(core, flight, now, crossings, bytes, channel);
  const Time in_flight = to_time(chip_.flight_ns(path_ns));
  return in_flight > 0 ? work(core, flight, now, in_flight, Cause::Network) : now;
}

[[gnu::always_inline]] inline Moment Engine::access_global(const Core& core, Flight& flight, Moment from, bool writes,
                                                           int64_t bytes) {
  const Port& port = far_ports_[2 * static_cast<size_t>(flight.level) + (writes ? 1 : 0)];
  const bool is_off_chip = flight.level == MemoryLevel::Global;
  Traffic& traffic = result_.traffic;
  (!is_off_chip ? traffic.shared_bytes : writes ? traffic.store_bytes : traffic.load_bytes) += bytes;
  spend(flight, is_off_chip ? Component::GlobalMemory : Component::SharedMemory, port.accesses(bytes) * port.pj);
  GlobalMemory& of_chip = memories_[core.chip_index];
  Resource& resource = is_off_chip                           ? of_chip.port
                       : flight.level == MemoryLevel::Shared ? of_chip.shared_port
                                                             : cluster_ports_[chip_.cluster_of(core.id)];
  const Moment done = use(core, flight, resource, from, port.turns(bytes) * port.time, Cause::GlobalMemory);
  return port.latency > 0 ? work(core, flight, done, port.latency, Cause::GlobalMemory) : done;
}

[[gnu::always_inline]] inline Moment Engine::compute(Core& core, Flight& flight, Moment from, int64_t elements) {
  if (flight.is_on_stage()) {
    const Opcode code = flight.instruction->code;
    const auto kind = static_cast<size_t>(stage_for(code).value_or(StageKind::Scale));
    Resource& stage = chains_ && code == Opcode::Vvsum ? core.chain_adder : core.stages[kind];
    spend(flight, Component::Vector, real(elements) * chip_.stages.element_pj);
    flight.flow = to_time(chip_.stage_ns(elements));
    return use(core, flight, stage, from, flight.flow, Cause::Vector);
  }
  const VectorUnit& unit = core.kind->vector;
  const double rounds = core.vector_steps(elements);
  spend(flight, Component::Vector, rounds * (unit.alu_pj + 2 * unit.register_read_pj + unit.register_write_pj));
  return work(core, flight, from, rounds * static_cast<double>(unit.cycles) * cycle_, Cause::Vector);
}

// Messages and signals.

/// The first of a send and its recv to come waits for the other.
void Engine::meet(Core& core, TransferUnit& unit) {
  const Instruction& own = *core.flights[unit.entry].instruction;
  Core& peer = cores_[own.a];
  const bool sends = own.code == Opcode::Send;
  TransferUnit& peer_unit = sends ? peer.receiver() : peer.transfers[0];
  const Instruction* other = peer_unit.awaits_peer ? peer.flights[peer_unit.entry].instruction : nullptr;
  if (other == nullptr || other->a != core.id || other->code != (sends ? Opcode::Recv : Opcode::Send)) {
    unit.awaits_peer = true;
    return;
  }
  peer_unit.awaits_peer = false;
  Core& sender = sends ? core : peer;
  Core& receiver = sends ? peer : core;
  const Flight& send = sender.flights[sender.transfers[0].entry];
  const Flight& recv = receiver.flights[receiver.receiver().entry];
  if (own.d != other->d) {
    fail_message_sizes(program_, sender.id, send.instruction - sender.program->code.data(), receiver.id,
                       recv.instruction - receiver.program->code.data());
  }
  reach<Form::Receive, kStepAfter<Form::Receive, Action::AwaitRequest>>(receiver, receiver.receiver().entry,
                                                                        later(send.now, recv.now));
}

Moment Engine::grant(Core& receiver, Flight& flight, Moment from, int64_t bytes) {
  Core& sender = cores_[flight.instruction->a];
  const Moment arrival = transmit(receiver, flight, from, receiver.id, sender.id, bytes, Channel::Control);
  pause<Form::Send, kStepAfter<Form::Send, Action::AwaitGrant>>(sender, sender.transfers[0].entry, arrival);
  return arrival;
}

void Engine::land_data(int64_t id, Moment arrival, int64_t bytes, Time flow) {
  Core& receiver = cores_[id];
  receiver.flights[receiver.receiver().entry].flow = flow;
  receiver.receiver().awaits_data = false;
  pause<Form::Receive, kStepAfter<Form::Receive, Action::AwaitData>>(receiver, receiver.receiver().entry, arrival);
  ++result_.traffic.messages;
  result_.traffic.message_bytes += bytes;
}

void Engine::send_data(Core& sender, Flight& flight, Moment from, int64_t bytes) {
  const Time busy = flight.busy;
  if (sender.listeners.empty()) {
    const int64_t receiver = flight.instruction->a;
    flight.flow = flits_(bytes) * cycle_;
    flight.arrival = transmit(sender, flight, from, sender.id, receiver, bytes, Channel::Data);
    flight.holds_data = flight.feeders > 0 || flight.fed.time > from.time;
    if (!flight.holds_data) land_data(receiver, flight.arrival, bytes, flight.flow);
  } else {
    multicast(sender, flight, from, bytes);
  }
  flight.busy = busy;  // the switch carries on without the transfer unit
  result_.cores[sender.id].sent_bytes += bytes;
}

/// Its feeders have finished. Returns when the last of them did.
Moment Engine::end_chained_send(Core& sender, Flight& flight) {
  const int64_t receiver = flight.instruction->a;
  const int64_t bytes = steps::count_of(steps::Amount::Length, flight.sizes, chip_);
  const Moment sent = catch_up(sender, flight, Cause::Network);
  sender.link.free = later(sender.link.free, sent);
  const double way_ns =
      chip_.flit_ns(sender.id, receiver) + real(chip_.crossings(sender.id, receiver)) * chip_.crossing_ns(bytes);
  const Moment arrival = path_.add(sent, to_time(way_ns), Cause::Network, sender.id, flight.layer);
  land_data(receiver, later(flight.arrival, arrival), bytes, flight.flow);
  return flight.fed;
}

/// The flits leave once, and routers copy them where the routes part. So each link of the tree carries them once.
void Engine::multicast(Core& sender, Flight& flight, Moment from, int64_t bytes) {
  const double flits = flits_(bytes);
  const Time hold = flits * cycle_;
  const Moment sent = use(sender, flight, sender.link, from, hold, Cause::Network);
  const Mesh mesh(chip_);
  std::vector<LinkTraffic::Branch> booked;
  std::vector<LinkId> tree;
  sender.listeners.push_back(flight.instruction->a);
  for (const int32_t receiver : std::exchange(sender.listeners, {})) {
    if (cores_[receiver].flights[cores_[receiver].receiver().entry].instruction->d != flight.instruction->d)
      fail("{}: a send that joins it has another size",
           program_.locate(sender.id, flight.instruction - sender.program->code.data()));
    mesh.for_each_link(sender.id, receiver, [&](LinkId link) { tree.push_back(link); });
    const Time queued =
        links_ ? links_->send({sender.id, receiver, sent.time - hold, hold, bytes}, turn_time_, &booked).total : 0;
    const double crossing_ns = real(chip_.crossings(sender.id, receiver)) * chip_.crossing_ns(bytes);
    if (path_.is_crowded()) path_.make_room();
    const Time way = queued + to_time(chip_.flit_ns(sender.id, receiver) + crossing_ns);
    land_data(receiver, path_.add(sent, way, Cause::Network, sender.id, flight.layer), bytes, hold);
  }
  std::ranges::sort(tree);
  tree.erase(std::unique(tree.begin(), tree.end()), tree.end());
  const int64_t crossings = std::ranges::count_if(tree, [&](LinkId link) { return mesh.joins_chips(link); });
  spend_on_wires(sender, flight, Component::Network, Channel::Data,
                 flits * (chip_.network.flit_pj + chip_.network.hop_pj * real(std::ssize(tree) - crossings)));
  spend_on_wires(sender, flight, Component::ChipLink, Channel::Data,
                 real(crossings * bytes * kByteBits) * chip_.link.bit_pj);
  result_.traffic.link_bytes += crossings * bytes;
}

void Engine::signal(Core& core, Flight& flight, Moment from, int64_t bytes) {
  const Moment arrival = transmit(core, flight, from, core.id, flight.instruction->a, bytes, Channel::Control);
  flight.busy = kSequence<Form::Sync>.least_cycles * cycle_;
  // On pipelined links, a signal to a near core overtakes an earlier one to a far core.
  const auto later_ones = std::ranges::upper_bound(core.signals, arrival.time, {},
                                                   [](const Core::Signal& sent) { return sent.arrival.time; });
  core.signals.insert(later_ones, {arrival, flight.instruction});
  schedule(core, {.time = arrival.time,
                  .entry = kNone,
                  .form = Form::Sync,
                  .step = Event::kSignalArrives,
                  .rank = 0,
                  .shared = true});
}

void Engine::land_signal(Core& core) {
  const Core::Signal landed = core.signals.front();
  core.signals.pop_front();
  Core& target = cores_[landed.sync->a];
  ++target.events[landed.sync->b];
  try_to_end_wait(target, landed.arrival);
}

void Engine::try_to_end_wait(Core& core, Moment now) {
  TransferUnit& unit = core.transfers[0];
  if (!unit.awaits_peer) return;
  Flight& flight = core.flights[unit.entry];
  const Instruction& wait = *flight.instruction;
  if (wait.code != Opcode::Wait || core.events[wait.b] < wait.c) return;
  core.events[wait.b] -= wait.c;
  unit.awaits_peer = false;
  flight.busy = kSequence<Form::Wait>.extra_cycles * cycle_;
  reach<Form::Wait, kStepAfter<Form::Wait, Action::AwaitSignals>>(core, unit.entry, later(flight.now, now));
}

}  // namespace pimcc::timing
