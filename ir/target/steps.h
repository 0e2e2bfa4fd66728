// The steps that each instruction takes, and the resource that each step holds. The simulator (sim/timing/units.cpp)
// and the compiler (scheduler/cost/) both follow this one description. They read it as they are compiled, so it costs
// nothing when they run.
#pragma once

#include <array>
#include <utility>

#include "ir/base/arithmetic.h"
#include "ir/target/chip.h"
#include "ir/target/isa.h"

namespace pimcc::steps {

/// From an instruction's finish until it leaves the reorder buffer, and one that conflicts with it may issue.
constexpr int kRetireCycles = 2;

/// What serves one step at a time.
enum class Holds : uint8_t { Nothing, LocalPort, ArrayGroup, VectorUnit, CoreSwitch, GlobalPort, GlobalSwitch };

enum class Action : uint8_t {
  None,
  ReadLocal,
  WriteLocal,
  WriteRegister,  // takes as long as WriteLocal
  Multiply,
  RunLoop,  // a nest of products, beside which the port feeds and drains it
  WriteRows,
  Compute,

  ToGlobal,
  ReadGlobal,
  WriteGlobal,
  FromGlobal,

  // A message is a rendezvous: request, grant, data.
  Request,
  AwaitRequest,
  Grant,
  AwaitGrant,
  SendData,  // the switch carries on by itself, so the instruction does not wait for this step
  AwaitData,

  Signal,  // nor for this one
  AwaitSignals,
};

constexpr Holds resource_of(Action action) {
  switch (action) {
    case Action::ReadLocal:
    case Action::WriteLocal:
      return Holds::LocalPort;
    case Action::Multiply:
    case Action::RunLoop:
    case Action::WriteRows:
      return Holds::ArrayGroup;
    case Action::Compute:
      return Holds::VectorUnit;
    case Action::ToGlobal:
    case Action::Request:
    case Action::Grant:
    case Action::SendData:
    case Action::Signal:
      return Holds::CoreSwitch;
    case Action::ReadGlobal:
    case Action::WriteGlobal:
      return Holds::GlobalPort;
    case Action::FromGlobal:
      return Holds::GlobalSwitch;
    case Action::None:
    case Action::WriteRegister:
    case Action::AwaitRequest:
    case Action::AwaitGrant:
    case Action::AwaitData:
    case Action::AwaitSignals:
      break;
  }
  return Holds::Nothing;
}

constexpr bool transmits(Action action) {
  return resource_of(action) == Holds::CoreSwitch || resource_of(action) == Holds::GlobalSwitch;
}

/// How much a step handles.
enum class Amount : uint8_t {
  One,            // one flit, or one access
  Elements,       // of a vector, or the rows that are written
  Length,         // the bytes of a transfer
  Source,         // the bytes of one source
  SecondSource,   // the same, unless it holds weights, which have their own width
  Result,         // the bytes of the result
  RowSources,     // the bytes of one source of each row's product, in whole accesses
  MatrixRows,     // the same of the second source
  RowElements,    // the elements of all rows, each in whole steps of the vector unit
  CrossbarInput,  // the bytes that feed all rows of a crossbar
};

/// A timing rule without which something is left out; null if it always happens.
using Condition = bool TimingRules::*;

constexpr bool is_met(Condition condition, const TimingRules& rules) {
  return condition == nullptr || rules.*condition;
}

struct Step {
  Action action = Action::None;
  Amount amount = Amount::One;
  Condition only_if = nullptr;
};

/// What an instruction does between its start and its finish.
struct Sequence {
  static constexpr size_t kMostSteps = 4;

  std::array<Step, kMostSteps> steps{};
  int least_cycles = 0;  // from its last request for a port, or else from its start, to its finish
  int extra_cycles = 0;  // after its last step
  Condition only_if = nullptr;

  /// The index of the first such step; size() if there is none.
  constexpr size_t find(Action action) const {
    size_t index = 0;
    while (index < kMostSteps && steps[index].action != action && steps[index].action != Action::None) ++index;
    return index;
  }
  constexpr size_t size() const { return find(Action::None); }
  constexpr bool has(Action action) const { return find(action) < size(); }
  constexpr bool transmits() const {
    for (size_t index = 0; index < size(); ++index) {
      if (steps::transmits(steps[index].action)) return true;
    }
    return false;
  }
  constexpr bool holds_only(Holds resource) const {
    for (size_t index = 0; index < size(); ++index) {
      if (resource_of(steps[index].action) != resource) return false;
    }
    return size() > 0;
  }
};

/// An instruction without steps takes one cycle of the front end.
constexpr Sequence sequence_of(Form form) {
  using enum Action;
  using enum Amount;
  switch (form) {
    case Form::Matrix:
      return {.steps = {{{ReadLocal, CrossbarInput}, {Multiply}, {WriteLocal, Result}}}};
    case Form::MatrixLoop:  // its source is the first window, and its result that of the last step
      return {.steps = {{{ReadLocal, Source}, {RunLoop}, {WriteLocal, Result}}}};
    case Form::MatrixWrite:
      return {.steps = {{{ReadLocal, Source}, {WriteRows, Elements}}}};
    case Form::VectorUnary:
    case Form::VectorWithScalar:
      return {.steps = {{{ReadLocal, Source}, {Compute, Elements}, {WriteLocal, Result}}}};
    case Form::VectorBinary:
      return {.steps = {{{ReadLocal, Source}, {ReadLocal, SecondSource}, {Compute, Elements}, {WriteLocal, Result}}}};
    case Form::VectorRows:
      return {
          .steps = {{{ReadLocal, RowSources}, {ReadLocal, MatrixRows}, {Compute, RowElements}, {WriteLocal, Result}}}};
    case Form::Fill:
      return {.steps = {{{WriteLocal, Length}}}, .least_cycles = 2};
    case Form::Move:
      return {.steps = {{{ReadLocal, Length}, {WriteLocal, Length}}}};
    case Form::Load:
      return {.steps = {{{ToGlobal},
                         {ReadGlobal, Length},
                         {FromGlobal, Length, &TimingRules::load_reply},
                         {WriteLocal, Length}}},
              .least_cycles = 2};
    case Form::ScalarLoad:
      return {.steps = {{{ToGlobal}, {ReadGlobal}, {FromGlobal, One, &TimingRules::load_reply}, {WriteRegister}}},
              .least_cycles = 2,
              .only_if = &TimingRules::scalar_load_waits};
    case Form::Store:
      return {.steps = {{{ReadLocal, Length}, {ToGlobal, Length}, {WriteGlobal, Length}}}, .extra_cycles = 1};
    case Form::Send:
      return {.steps = {{{Request}, {AwaitGrant}, {ReadLocal, Length}, {SendData, Length}}}, .least_cycles = 2};
    case Form::Receive:
      return {.steps = {{{AwaitRequest}, {Grant}, {AwaitData}, {WriteLocal, Length}}}, .least_cycles = 2};
    case Form::Sync:
      return {.steps = {{{Signal}}}, .least_cycles = 2};
    case Form::Wait:
      return {.steps = {{{AwaitSignals}}}, .extra_cycles = 1};
    case Form::Invalid:
    case Form::Nop:
    case Form::ScalarImmediate:
    case Form::ScalarRegisters:
    case Form::ScalarWithConstant:
    case Form::SetWidths:
    case Form::SetLag:
    case Form::RingAddress:
    case Form::SetWindow:
    case Form::RowAddress:
    case Form::SetRepeat:
    case Form::SetJoin:
      break;
  }
  return {};
}

template <Form kForm>
inline constexpr Sequence kSequence = sequence_of(kForm);

/// The operands that are pipes, and so take no access to the local memory.
struct Pipes {
  bool first : 1 = false;
  bool second : 1 = false;
  bool result : 1 = false;

  bool any() const { return first || second || result; }
  bool operator==(const Pipes&) const = default;
};

/// The figures of one instruction on which its steps depend.
struct Sizes {
  int64_t length = 0;
  int64_t source_bytes = 0;
  int64_t result_bytes = 0;
  int32_t input_bits = 8;  // of the sources' elements, or of those that a transfer moves
  int32_t result_bits = 8;
  int32_t weight_bits = 0;  // of the second source, if it holds a layer's weights or a cache's codes
  bool reduces = false;
  bool is_function = false;
  int32_t rows = 1;           // of a vdots or a vmix, whose length and source are those of one row
  int32_t repeats = 1;        // all other figures are those of one
  bool keeps_second = false;  // every repeat has the same second source, which is read once
  Pipes pipes{};
};

/// The bytes that memories and links move for so many addresses, which hold elements of that width.
[[gnu::always_inline]] inline int64_t moved_bytes(int64_t addresses, int64_t bits, const Chip& chip) {
  return bits < kByteBits && chip.rules.packed_elements ? bytes_for_bits(addresses * bits) : addresses;
}

[[gnu::always_inline]] inline int64_t second_source_bytes(const Sizes& sizes, const Chip& chip) {
  if (sizes.weight_bits == 0) return moved_bytes(sizes.source_bytes, sizes.input_bits, chip);
  return moved_bytes(sizes.length * bytes_for_bits(sizes.weight_bits), sizes.weight_bits, chip);
}

[[gnu::always_inline]] inline int64_t count_once(Amount amount, const Sizes& sizes, const Chip& chip) {
  switch (amount) {
    case Amount::One:
      break;
    case Amount::Elements:
      if (!sizes.is_function || !chip.rules.number_formats) return sizes.length;
      return round_up(sizes.length, chip.vector.width) * chip.vector.function_steps;
    case Amount::Length:
      return moved_bytes(sizes.length, sizes.input_bits, chip);
    case Amount::Source:
      return moved_bytes(sizes.source_bytes, sizes.input_bits, chip);
    case Amount::SecondSource:
      return second_source_bytes(sizes, chip);
    case Amount::MatrixRows:
      return sizes.rows * round_up(second_source_bytes(sizes, chip), chip.local_memory.width);
    case Amount::Result:
      return sizes.reduces && !chip.rules.one_element_results
                 ? moved_bytes(sizes.source_bytes, sizes.input_bits, chip)
                 : moved_bytes(sizes.result_bytes, sizes.result_bits, chip);
    case Amount::RowSources:
      return sizes.rows * round_up(moved_bytes(sizes.source_bytes, sizes.input_bits, chip), chip.local_memory.width);
    case Amount::RowElements:
      return sizes.rows * round_up(sizes.length, chip.vector.width);
    case Amount::CrossbarInput:
      return moved_bytes(chip.mvmul_read_bytes(sizes.input_bits), sizes.input_bits, chip);
  }
  return 1;
}

/// Of all repeats, each in whole accesses or steps.
[[gnu::always_inline]] inline int64_t count_of(Amount amount, const Sizes& sizes, const Chip& chip) {
  const int64_t once = count_once(amount, sizes, chip);
  if (sizes.repeats == 1 && !sizes.pipes.any()) return once;
  if (amount == Amount::Elements || amount == Amount::RowElements) {
    // A stage has a table for its functions, and takes the elements of all repeats as one stream.
    return sizes.repeats * (sizes.pipes.any() ? sizes.length : round_up(once, chip.vector.width));
  }
  const bool is_second = amount == Amount::SecondSource || amount == Amount::MatrixRows;
  if (amount == Amount::Result ? sizes.pipes.result : is_second ? sizes.pipes.second : sizes.pipes.first) return 0;
  if (sizes.repeats == 1 || (is_second && sizes.keeps_second)) return once;
  return sizes.repeats * round_up(once, chip.local_memory.width);
}

/// For how long the step holds its resource. `flit_ns` is the latency of the path on which the instruction transmits;
/// such a step ends Chip::flight_ns() after it lets go of its switch, and later if it waits for a link.
[[gnu::always_inline]] inline double step_ns(const Step& step, const Sizes& sizes, const Chip& chip, double flit_ns) {
  const int64_t count = count_of(step.amount, sizes, chip);
  switch (resource_of(step.action)) {
    case Holds::LocalPort:
      return step.action == Action::ReadLocal ? chip.local_memory.read_ns(count) : chip.local_memory.write_ns(count);
    case Holds::GlobalPort:
      return step.action == Action::ReadGlobal ? chip.global_memory.read_ns(count) : chip.global_memory.write_ns(count);
    case Holds::ArrayGroup:
      return step.action == Action::Multiply ? chip.array_ns(sizes.input_bits) : real(count) * chip.crossbar.write_ns;
    case Holds::VectorUnit:
      return sizes.pipes.any() ? chip.stage_ns(count) : chip.vector_ns(count);
    case Holds::CoreSwitch:
    case Holds::GlobalSwitch:
      return static_cast<double>(step.amount == Amount::One ? 1 : chip.flits(count)) * chip.flit_hold_ns(flit_ns);
    case Holds::Nothing:
      break;
  }
  return step.action == Action::WriteRegister ? chip.local_memory.write_ns(count) : 0;
}

/// Calls visit(step) on each step from kFirst up to kEnd that the rules keep. The loop is unrolled, so a switch over
/// the step folds away in a caller that is marked [[gnu::flatten]].
template <Form kForm, size_t kFirst = 0, size_t kEnd = kSequence<kForm>.size(), typename Visit>
void for_each_step(const TimingRules& rules, const Visit& visit) {
  if constexpr (kFirst < kEnd) {
    static constexpr Step kStep = kSequence<kForm>.steps[kFirst];
    if (is_met(kSequence<kForm>.only_if, rules) && is_met(kStep.only_if, rules)) visit(kStep);
    for_each_step<kForm, kFirst + 1, kEnd>(rules, visit);
  }
}

/// For how long, in all, an instruction holds the resource.
template <Form kForm, Holds kResource>
[[gnu::flatten]] double held_ns(const Sizes& sizes, const Chip& chip, double flit_ns = 0) {
  double total = 0;
  for_each_step<kForm>(chip.rules, [&](const Step& step) {
    if (resource_of(step.action) == kResource) total += step_ns(step, sizes, chip, flit_ns);
  });
  return total;
}

/// An array, indexed by form, of what `make.operator()<kForm>()` returns: the way from a form to a template for it.
template <typename Make>
constexpr auto table_by_form(Make make) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{make.template operator()<static_cast<Form>(kIndex)>()...};
  }
  (std::make_index_sequence<kForms.size()>());
}

}  // namespace pimcc::steps
