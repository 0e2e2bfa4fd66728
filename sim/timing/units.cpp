// Takes each instruction through the steps that ir/target/steps.h gives it, and books their time and energy.
//
// Steps follow each other at once, up to one at which the order of requests matters. There the instruction pauses
// until its event is due. The templates turn each stretch between two pauses into one straight function.
#include <algorithm>
#include <tuple>

#include "ir/program/faults.h"
#include "sim/timing/engine.h"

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

/// Only results that have a format are scaled.
Scaler scaler_of(const ArrayGroup& group, const Chip& chip) {
  return group.setup.reads_codes() && chip.rules.number_formats ? chip.scaler : Scaler{};
}

Chip::ArrayEnergy array_energy(const Chip& chip, const ArrayGroup& group, const GroupCosts& widths, bool differential) {
  if (group.rows == 0) return chip.array_pj(widths.input_bits);  // other compilers do not say what a tile uses
  return chip.array_pj(widths.input_bits,
                       chip.array_use(group.rows, group.cols, group.crossbars, widths.weight_bits, differential));
}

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
  if constexpr (kThis.action == Action::AwaitGrant || kThis.action == Action::AwaitRequest) {
    flight.now = now;
    meet(core);
  } else if constexpr (kThis.action == Action::AwaitData) {
    core.awaits_data = true;
  } else if constexpr (kThis.action == Action::AwaitSignals) {
    core.awaits_peer = true;
    try_to_end_wait(core, now);
  } else {
    const int64_t count = steps::count_of(kThis.amount, flight.sizes, chip_);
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
    case Action::WriteRows:
      return write_rows(core, flight, now, count);
    case Action::Compute:
      return compute(core, flight, now, count);
    case Action::ToGlobal:
      return transmit(core, flight, now, core.id, kGlobalMemory, count, channel);
    case Action::ReadGlobal:
      result_.traffic.load_bytes += count;
      return access_global(core, flight, now, global_read_, count);
    case Action::WriteGlobal:
      result_.traffic.store_bytes += count;
      return access_global(core, flight, now, global_write_, count);
    case Action::FromGlobal:
      return transmit(core, flight, now, kGlobalMemory, core.id, count, channel);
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

[[gnu::always_inline]] inline void Engine::spend(Flight& flight, Component component, double pj) {
  result_.component_pj[static_cast<size_t>(component)] += pj;
  flight.pj += pj;
}

[[gnu::always_inline]] inline Moment Engine::work(const Core& core, Flight& flight, Moment from, Time duration,
                                                  Cause cause) {
  flight.busy += duration;
  return path_.add(from, duration, cause, core.id, flight.layer);
}

[[gnu::always_inline]] inline Moment Engine::use(const Core& core, Flight& flight, Resource& resource, Moment from,
                                                 Time duration, Cause cause) {
  resource.busy += duration;
  return resource.free = work(core, flight, later(from, resource.free), duration, cause);
}

[[gnu::always_inline]] inline Moment Engine::access_local(Core& core, Flight& flight, Moment from, const Port& port,
                                                          int64_t bytes) {
  const double accesses = port.accesses(bytes);
  result_.traffic.local_bytes += bytes;
  spend(flight, Component::LocalMemory, accesses * port.pj);
  return use(core, flight, core.port, from, accesses * port.time, Cause::LocalMemory);
}

Moment Engine::cross_chips(const Core& core, Flight& flight, Moment from, int64_t crossings, int64_t bytes,
                           Channel channel) {
  spend(flight, Component::ChipLink, real(crossings * bytes * kByteBits) * chip_.link.bit_pj);
  if (channel == Channel::Data) result_.traffic.link_bytes += crossings * bytes;
  return work(core, flight, from, to_time(real(crossings) * chip_.crossing_ns(bytes)), Cause::ChipLink);
}

Moment Engine::transmit(Core& core, Flight& flight, Moment from, int64_t source, int64_t target, int64_t bytes,
                        Channel channel) {
  const double flits = flits_(bytes);
  spend(flight, Component::Network, flits * chip_.flit_pj(source, target));
  const double path_ns = chip_.flit_ns(source, target);
  const Time hold = flits * to_time(chip_.flit_hold_ns(path_ns));
  Moment now = use(core, flight, source == kGlobalMemory ? memories_[core.chip_index].link : core.link, from, hold,
                   Cause::Network);
  if (links_ && channel == Channel::Data) {
    const LinkTraffic::Delay delay = links_->send({source, target, now.time - hold, hold, bytes}, turn_time_);
    if (delay.worst != kNoLink) now = path_.add(now, delay.total, Cause::LinkQueue, core.id, flight.layer, delay.worst);
  }
  if (const int64_t crossings = chip_.crossings(source, target))
    now = cross_chips(core, flight, now, crossings, bytes, channel);
  const Time in_flight = to_time(chip_.flight_ns(path_ns));
  return in_flight > 0 ? work(core, flight, now, in_flight, Cause::Network) : now;
}

[[gnu::always_inline]] inline Moment Engine::access_global(const Core& core, Flight& flight, Moment from,
                                                           const Port& port, int64_t bytes) {
  const double accesses = port.accesses(bytes);
  spend(flight, Component::GlobalMemory, accesses * port.pj);
  return use(core, flight, memories_[core.chip_index].port, from, accesses * port.time, Cause::GlobalMemory);
}

[[gnu::always_inline]] inline void Engine::charge_arrays(Core& core, Flight& flight) {
  const Instruction& mvmul = *flight.instruction;
  const ArrayGroup& group = core.program->groups[mvmul.c];
  GroupCosts& costs = core.group_costs[mvmul.c];
  if (costs.input_bits != flight.sizes.input_bits || costs.weight_bits != mvmul.a) {
    costs.input_bits = flight.sizes.input_bits;
    costs.weight_bits = mvmul.a;
    const Chip& chip = adc_variants_.of(group);
    const Scaler scaler = scaler_of(group, chip);
    costs.time = to_time(chip.array_ns(costs.input_bits) + scaler.time_ns);
    costs.energy = array_energy(chip, group, costs, program_.differential);
    costs.energy.periphery += scaler.result_pj * group.cols / group.crossbars;
  }
  const auto crossbars = static_cast<double>(group.crossbars);
  const Chip::ArrayEnergy& energy = costs.energy;
  spend(flight, Component::Crossbar, crossbars * energy.crossbar);
  spend(flight, Component::Dac, crossbars * energy.dac);
  spend(flight, Component::Adc, crossbars * energy.adc);
  spend(flight, Component::Periphery, crossbars * energy.periphery);
  crossbar_time_ += crossbars * costs.time;
}

[[gnu::always_inline]] inline Moment Engine::multiply(Core& core, Flight& flight, Moment from) {
  const Moment done = core.bank_free.empty()
                          ? work(core, flight, from, core.group_costs[flight.instruction->c].time, Cause::Array)
                          : multiply_on_shared_adcs(core, flight, from);
  core.matrix_busy.add(from.time, done.time);
  return done;
}

/// The crossbars of a group are written side by side.
Moment Engine::write_rows(Core& core, Flight& flight, Moment from, int64_t rows) {
  const Instruction& mwrite = *flight.instruction;
  const int64_t cells = chip_.cells_for(rows * core.program->groups[mwrite.c].cols, mwrite.a, program_.differential);
  spend(flight, Component::Write, real(cells) * chip_.crossbar.write_pj);
  const Moment done = work(core, flight, from, real(rows) * to_time(chip_.crossbar.write_ns), Cause::Write);
  core.matrix_busy.add(from.time, done.time);
  return done;
}

/// The mvmul starts once all its banks are free, and holds each for the conversions of its crossbars there. The local
/// port lets mvmuls through one by one, so they come here in the order of time.
Moment Engine::multiply_on_shared_adcs(Core& core, Flight& flight, Moment from) {
  const int32_t group = flight.instruction->c;
  const BankSpan span(chip_, core.group_costs[group].first_crossbar, core.program->groups[group].crossbars);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank) from = later(from, core.bank_free[bank]);
  const Chip& chip = adc_variants_.of(core.program->groups[group]);
  const Time turn = to_time(chip.conversion_ns(flight.sizes.input_bits));
  for (int64_t bank = span.first(); bank <= span.last(); ++bank) {
    // One event may add only a few steps to the path, so neighbours that are held alike share theirs.
    const bool as_before = bank > span.first() && span.sharers(bank) == span.sharers(bank - 1);
    core.bank_free[bank] = as_before
                               ? core.bank_free[bank - 1]
                               : path_.add(from, real(span.sharers(bank)) * turn, Cause::Array, core.id, flight.layer);
  }
  const double array_ns = chip.array_ns(flight.sizes.input_bits, span.most_sharers());
  return work(core, flight, from, to_time(array_ns + scaler_of(core.program->groups[group], chip).time_ns),
              Cause::Array);
}

[[gnu::always_inline]] inline Moment Engine::compute(const Core& core, Flight& flight, Moment from, int64_t elements) {
  const VectorUnit& unit = chip_.vector;
  const double rounds = vector_steps_(elements);
  spend(flight, Component::Vector, rounds * (unit.alu_pj + 2 * unit.register_read_pj + unit.register_write_pj));
  return work(core, flight, from, rounds * static_cast<double>(unit.cycles) * cycle_, Cause::Vector);
}

// Messages and signals.

/// The first of a send and its recv to come waits for the other.
void Engine::meet(Core& core) {
  const Instruction& own = *core.flights[core.transfer_entry].instruction;
  Core& peer = cores_[own.a];
  const Instruction* other = peer.awaits_peer ? peer.flights[peer.transfer_entry].instruction : nullptr;
  const bool sends = own.code == Opcode::Send;
  if (other == nullptr || other->a != core.id || other->code != (sends ? Opcode::Recv : Opcode::Send)) {
    core.awaits_peer = true;
    return;
  }
  peer.awaits_peer = false;
  Core& sender = sends ? core : peer;
  Core& receiver = sends ? peer : core;
  const Flight& send = sender.flights[sender.transfer_entry];
  const Flight& recv = receiver.flights[receiver.transfer_entry];
  if (own.d != other->d) {
    fail_message_sizes(program_, sender.id, send.instruction - sender.program->code.data(), receiver.id,
                       recv.instruction - receiver.program->code.data());
  }
  reach<Form::Receive, kStepAfter<Form::Receive, Action::AwaitRequest>>(receiver, receiver.transfer_entry,
                                                                        later(send.now, recv.now));
}

Moment Engine::grant(Core& receiver, Flight& flight, Moment from, int64_t bytes) {
  Core& sender = cores_[flight.instruction->a];
  const Moment arrival = transmit(receiver, flight, from, receiver.id, sender.id, bytes, Channel::Control);
  pause<Form::Send, kStepAfter<Form::Send, Action::AwaitGrant>>(sender, sender.transfer_entry, arrival);
  return arrival;
}

void Engine::send_data(Core& sender, Flight& flight, Moment from, int64_t bytes) {
  Core& receiver = cores_[flight.instruction->a];
  const Time busy = flight.busy;
  const Moment arrival = transmit(sender, flight, from, sender.id, receiver.id, bytes, Channel::Data);
  flight.busy = busy;  // the switch carries on without the transfer unit
  receiver.awaits_data = false;
  pause<Form::Receive, kStepAfter<Form::Receive, Action::AwaitData>>(receiver, receiver.transfer_entry, arrival);
  ++result_.traffic.messages;
  result_.traffic.message_bytes += bytes;
  result_.cores[sender.id].sent_bytes += bytes;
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
  if (!core.awaits_peer) return;
  Flight& flight = core.flights[core.transfer_entry];
  const Instruction& wait = *flight.instruction;
  if (wait.code != Opcode::Wait || core.events[wait.b] < wait.c) return;
  core.events[wait.b] -= wait.c;
  core.awaits_peer = false;
  flight.busy = kSequence<Form::Wait>.extra_cycles * cycle_;
  reach<Form::Wait, kStepAfter<Form::Wait, Action::AwaitSignals>>(core, core.transfer_entry, later(flight.now, now));
}

}  // namespace pimcc::timing
