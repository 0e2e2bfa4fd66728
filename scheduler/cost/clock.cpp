#include "scheduler/cost/clock.h"

#include <algorithm>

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

}  // namespace

ChipClock::ChipClock(const Chip& chip, int64_t cores) : chip_(chip), cores_(cores), memories_(chip.chips) {
  for (Core& core : cores_) core.retired.resize(std::min(chip.rob_size, guess::kLargestRob));
  if (LinkTraffic::is_needed(chip) && cores > 1) links_.emplace(chip, 1);
}

ChipClock::ChipClock(const Program& image) : ChipClock(*image.chip, image.chip->cores) {
  image_ = &image;
  adc_variants_.emplace(image, chip_);
}

void ChipClock::hold(int64_t core, double time) { cores_[core].issue = std::max(cores_[core].issue, time); }

double ChipClock::arrival(int64_t core, const Op& op) const {
  const Core& state = cores_[core];
  const double start =
      op.code == Opcode::Sld ? address_load_start(state) : std::max(earliest_issue(state), state.transfer_free);
  return start + chip_.flit_ns(core, kGlobalMemory);
}

double ChipClock::start(Core& core, const Op& op, double unit_free) const {
  const double cycle = chip_.period_ns;
  double time = earliest_issue(core) + (guess::kCyclesToIssue - 1) * cycle;
  time = std::max(time, unit_free + cycle);
  if (op.a.used()) time = std::max(time, entry(core.written, op.a.buffer) + steps::kRetireCycles * cycle);
  if (op.b.used()) time = std::max(time, entry(core.written, op.b.buffer) + steps::kRetireCycles * cycle);
  core.issue = time + cycle;
  return time;
}

void ChipClock::finish(Core& core, const Op& op, double time) {
  if (op.dst.used()) {
    double& written = entry(core.written, op.dst.buffer);
    written = std::max(written, time);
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
  const Chip& converter = image_ != nullptr ? adc_variants_->of(image_->cores[id].groups[op.group()]) : chip_;
  const steps::Sizes sizes = computation_sizes(op);
  if (sizes.input_bits != array_bits_ || &converter != array_converter_) {
    array_converter_ = &converter;
    array_bits_ = sizes.input_bits;
    array_ns_ = held_ns<kForm, Holds::ArrayGroup>(sizes, converter);
  }
  double& group_free = entry(core.group_free, op.matrix().group);
  const double started = start(core, op, core.stage_free);
  core.stage_free = std::max(started, group_free) + chip_.period_ns;
  const double port_ns = held_ns<kForm, Holds::LocalPort>(sizes, chip_);
  const double ready = book_early(core.port_free, started, core.stage_free, port_ns);
  group_free = chip_.adc.shared_by == 1 ? ready + array_ns_ : multiply_on_shared_adcs(core, op, converter, ready);
  return group_free;
}

double ChipClock::multiply_on_shared_adcs(Core& core, const Op& op, const Chip& converter, double ready) const {
  const int64_t crossbars =
      ceil_div(op.matrix().results, chip_.weights_per_row(op.weight_bits, chip_.device.differential));
  const BankSpan span(chip_, op.matrix().group * crossbars, crossbars);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank) ready = std::max(ready, entry(core.bank_free, bank));
  const double turn_ns = converter.conversion_ns(op.in_bits);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank)
    core.bank_free[bank] = ready + real(span.sharers(bank)) * turn_ns;
  return ready + converter.array_ns(op.in_bits, span.most_sharers());
}

template <Form kForm>
double ChipClock::run_write(Core& core, const Op& op) const {
  const steps::Sizes sizes = computation_sizes(op);
  double& group_free = entry(core.group_free, op.group());
  const double started = start(core, op, core.stage_free);
  core.stage_free = std::max(started, group_free) + chip_.period_ns;
  const double read = book(core.port_free, core.stage_free, held_ns<kForm, Holds::LocalPort>(sizes, chip_));
  group_free = read + held_ns<kForm, Holds::ArrayGroup>(sizes, chip_);
  return group_free;
}

template <Form kForm>
double ChipClock::run_vector(Core& core, const Op& op) const {
  const steps::Sizes sizes = computation_sizes(op);
  const double started = start(core, op, core.vector_free);
  const double accessed = book(core.port_free, started, held_ns<kForm, Holds::LocalPort>(sizes, chip_));
  core.vector_free = accessed + held_ns<kForm, Holds::VectorUnit>(sizes, chip_);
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
  const double started = start(core, op, core.transfer_free);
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
  const bool asks_for_load = step.action == Action::ToGlobal && is_one_flit;
  const double sent = asks_for_load ? trip.now + hold_ns : book_step(resource, trip, hold_ns);
  const int64_t bytes = steps::count_of(step.amount, trip.sizes, chip_);
  trip.now = sent + chip_.flight_ns(path_ns);
  if (const int64_t crossings = chip_.crossings(trip.id, trip.other_end))
    trip.now += real(crossings) * chip_.crossing_ns(bytes);
  if (!links_ || is_one_flit) return;
  const LinkTraffic::Message message{is_reply ? trip.other_end : trip.id, is_reply ? trip.id : trip.other_end,
                                     sent - hold_ns, hold_ns, bytes};
  trip.now += links_->send(message, trip.start).total;
}

void ChipClock::take(const steps::Step& step, Trip& trip) {
  if (steps::transmits(step.action)) return transmit(step, trip);
  Core& core = trip.core;
  const Holds resource = steps::resource_of(step.action);
  const double duration = steps::step_ns(step, trip.sizes, chip_, 0);
  if (resource == Holds::Nothing) {
    trip.now += duration;
  } else if (step.action == Action::WriteLocal) {
    trip.now = book_early(core.port_free, trip.start, trip.now, duration);
  } else if (step.action == Action::WriteGlobal) {
    trip.now = book_early(free_time(resource, trip), core.issue, trip.now, duration);
  } else {
    trip.now = book_step(resource, trip, duration);
  }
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
  } else if constexpr (kSteps.has(Action::WriteRows)) {
    return run_write<kForm>(cores_[id], op);
  } else if constexpr (kSteps.has(Action::Compute)) {
    return run_vector<kForm>(cores_[id], op);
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
  follow<Form::Send, kAwaitGrant + 1, kSendData>(sender);
  sender.core.transfer_free = sender.now;
  follow<Form::Send, kSendData>(sender);

  receiver.now = sender.now;
  follow<Form::Receive, kAwaitData + 1>(receiver);
  receiver.core.transfer_free = receiver.now;

  finish(sender.core, send, sender.core.transfer_free);
  finish(receiver.core, receive, receiver.core.transfer_free);
}

}  // namespace pimcc
