// In-order issue and retirement.
#include <cmath>
#include <utility>

#include "ir/program/faults.h"
#include "sim/timing/engine.h"

namespace pimcc::timing {
namespace {

/// In instructions. The cores' code is read in more streams than a processor follows by itself.
constexpr size_t kPrefetchDistance = 16;

void follow_layer_runs(Core& core) {
  const std::vector<LayerRun>& runs = core.program->layer_runs;
  while (core.next_layer_run < runs.size() && runs[core.next_layer_run].first <= static_cast<int64_t>(core.next)) {
    core.layer = runs[core.next_layer_run++].layer;
  }
}

int32_t moved_bits(const Instruction& transfer) {
  return transfer.element_bits != 0 ? transfer.element_bits : kByteBits;
}

/// Moves the sources that may flow in as they are written out of the footprint. One that every repeat reads must be
/// whole from the start.
Footprint take_chained_sources(Footprint& footprint, const Repeat& repeat) {
  Footprint chained;
  if (repeat.count == 1 || repeat.first != 0) std::swap(chained.first, footprint.first);
  if (repeat.count == 1 || repeat.second != 0) std::swap(chained.second, footprint.second);
  return chained;
}

void follow(Flight& flight, int32_t entry, Flight& feeder) {
  if (feeder.finished) return flight.take_feed_of(feeder);
  feeder.followers.push_back(entry);
  ++flight.feeders;
}

void add_layer_time(Core& core, int32_t layer, Time busy) {
  auto& times = core.layer_busy;
  auto found = std::ranges::lower_bound(times, layer, {}, &std::pair<int32_t, Time>::first);
  if (found == times.end() || found->first != layer) found = times.emplace(found, layer, 0);
  found->second += busy;
}

}  // namespace

[[gnu::always_inline]] inline void Engine::record_end(const Core& core, int32_t sample, Moment moment) {
  if (sample == 0) first_sample_finish_ = std::max(first_sample_finish_, moment.time);
  last_finish_ = later(last_finish_, moment);
  pace_.record(core.id, sample, moment.time);
}

void Engine::begin_round(Core& core) const {
  core.next = core.next_layer_run = 0;
  core.layer = kNoLayer;
  // A stream that does not overlap its samples can be carried on, to measure its interval.
  const bool is_full = options_.full_pipeline || !program_.overlaps_samples();
  core.state.restart(is_full ? Round::of_full_pipeline(program_, core.round, position_)
                             : Round{core.round, options_.samples, position_});
}

void Engine::advance(Core& core) {
  const std::vector<Instruction>& code = core.program->code;
  if (code.empty() || core.in_scalar_load || core.blocker != kNone) return;
  for (const int64_t last = rounds(); core.round < last;) {
    if (core.next == code.size()) {
      const bool may_end_in_front = code.back().info().unit() == Unit::Scalar || chip_.resident != Residence{};
      if (may_end_in_front) record_end(core, core.round, core.clock);
      ++core.round;
      if (!interval_ && core.round == std::min(options_.samples, Pace::kMostSamples)) interval_is_due_ = true;
      begin_round(core);
      continue;
    }
    if (!make_room(core)) return;
    const Instruction& instruction = code[core.next];
    __builtin_prefetch(&code[std::min(core.next + kPrefetchDistance, code.size() - 1)]);
    if (instruction.code == Opcode::Sldi) {  // half of a typical program
      core.state.registers[instruction.rd] = instruction.a;
    } else if (core.state.skips(instruction) || passes_for_free(core, instruction)) {
      // It still takes its cycle in the front end.
    } else if (instruction.info().unit() != Unit::Scalar) {
      if (!issue(core, instruction)) return;
    } else if (instruction.code != Opcode::Sld) {
      core.state.execute(instruction);
    } else if (steps::is_met(steps::kSequence<Form::ScalarLoad>.only_if, chip_.rules)) {
      core.in_scalar_load = issue_scalar_load(core, instruction);
      return;
    }
    core.clock.time += core.next < held_instructions_ ? cycle_ : cycle_ + fetch_;
    ++core.next;
  }
}

[[gnu::always_inline]] inline bool Engine::passes_for_free(Core& core, const Instruction& instruction) const {
  if (!chip_.resident.io && !chip_.resident.weights) return false;
  if (instruction.code == Opcode::Mwrite) return chip_.resident.weights;
  const auto spanned = [&] { return core.state.operands(instruction).spanned(core.state.repeat(instruction)); };
  Range& input = core.resident_input;
  if (instruction.code == Opcode::Vencode) {
    // A resident input begins as the codes that its core reads.
    const Operands operands = spanned();
    return !operands.pipes().any() && input.begin <= operands.first.begin() && operands.first.end() <= input.end;
  }
  if (instruction.code != Opcode::Ld && instruction.code != Opcode::St) return false;
  const int64_t address = core.state.global_address(instruction);
  if (!program_.is_resident(address, chip_)) return false;
  if (instruction.code == Opcode::Ld && address >= program_.constants_end()) {
    const Elements loaded = spanned().result;
    input = {loaded.begin() == input.end ? input.begin : loaded.begin(), loaded.end()};
  }
  return true;
}

MemoryLevel Engine::level_for(const Core& core, const Instruction& transfer) const {
  if (program_.homes.empty() || (transfer.code != Opcode::Ld && transfer.code != Opcode::St))
    return MemoryLevel::Global;
  const Home* home = program_.home_of(core.state.global_address(transfer));
  if (home == nullptr) return MemoryLevel::Global;
  const int64_t reached = home->level == MemoryLevel::Cluster ? chip_.cluster_of(core.id) : core.chip_index;
  if (home->owner != reached && home->owner != Home::kEveryChip) {
    fail("{}: its address lies in a memory that this core does not reach; compile for this chip",
         program_.locate(core.id, static_cast<int64_t>(core.next)));
  }
  return home->level;
}

std::span<Occupancy> Engine::groups_of(Core& core, const Instruction& instruction) const {
  return std::span(core.groups).subspan(instruction.c, std::max<int64_t>(program_.groups_multiplied(instruction), 1));
}

/// A matrix's first rows go to the set of cells that was not written last.
void Engine::take_other_set(Core& core, const Instruction& mwrite) const {
  const ArrayGroup& group = core.program->groups[mwrite.c];
  const bool in_second_set = !core.in_second_set[group.slot];
  std::fill_n(core.in_second_set.begin() + group.slot, group.crossbars, in_second_set);
  core.group_costs[mwrite.c].in_second_set = in_second_set;
}

void Engine::add_slots(Core& core, const Instruction& instruction, Footprint& footprint) const {
  const bool writes = instruction.code == Opcode::Mwrite;
  const auto groups = std::span(core.program->groups).subspan(instruction.c, groups_of(core, instruction).size());
  Range crossbars;
  for (const ArrayGroup& group : groups) {
    if (!group.is_slot()) continue;
    crossbars = {std::min<int64_t>(crossbars.begin, group.slot),
                 std::max<int64_t>(crossbars.end, group.slot + group.crossbars)};
  }
  if (crossbars.begin > crossbars.end) return;
  const bool changes_set = writes && instruction.b == 0 && core.kind->crossbar.second_set;
  const bool in_second_set =
      changes_set ? !core.in_second_set[crossbars.begin] : core.group_costs[instruction.c].in_second_set;
  timing::add_slots(footprint, crossbars, in_second_set, writes);
}

/// Its feeders are the latest instructions that write what it reads.
void Engine::follow_pipes(Core& core, Flight& flight, const Operands& operands) const {
  const auto entry = static_cast<int32_t>(&flight - core.flights.data());
  for (const Elements& source : {operands.first, operands.second}) {
    if (!source.is_piped()) continue;
    int64_t missing = source.end() - source.begin();
    for (int64_t serial = core.issued - 1; missing > 0 && serial-- > core.retired;) {
      Flight& earlier = core.flight(serial);
      if (earlier.pipe.overlaps({source.begin(), source.end()}) == 0) continue;
      missing -= std::min(earlier.pipe.end, source.end()) - std::max(earlier.pipe.begin, source.begin());
      follow(flight, entry, earlier);
    }
  }
}

void Engine::follow_writers(Core& core, Flight& flight, const Footprint& chained) const {
  const auto entry = static_cast<int32_t>(&flight - core.flights.data());
  for (int64_t serial = core.issued - 1; serial-- > core.retired;) {
    Flight& earlier = core.flight(serial);
    if (earlier.leads() && chained.conflicts(earlier.footprint, false)) follow(flight, entry, earlier);
  }
}

/// When its last element is through, if it begins with the first that it is fed, and keeps its own pace.
Moment Engine::catch_up(const Core& core, Flight& flight, Cause cause) {
  if (!chains_ || flight.fed.time == 0) return flight.fed;
  const Time fed_flow = flight.fed.time - flight.first_fed;
  const Time behind = flight.flow - fed_flow;
  flight.flow = std::max(flight.flow, fed_flow);
  if (path_.is_crowded()) path_.make_room();
  return behind > 0 ? path_.add(flight.fed, behind, cause, core.id, flight.layer) : flight.fed;
}

[[gnu::always_inline]] inline bool Engine::make_room(Core& core) const {
  if (core.issued - core.retired < chip_.rob_size) return true;
  const Flight& oldest = core.flight(core.retired);
  if (!oldest.finished) return false;
  core.clock = later(core.clock, oldest.now + steps::kRetireCycles * cycle_);
  ++core.retired;
  return true;
}

bool Engine::issue(Core& core, const Instruction& instruction) {
  const Unit unit = instruction.info().unit();
  TransferUnit& transfer = core.unit_for(instruction);
  if (unit == Unit::Matrix ? core.staged != kNone : unit == Unit::Transfer && transfer.taken) return false;
  const Operands once = core.state.operands(instruction);
  const steps::Pipes pipes = once.pipes();
  const bool takes_vector_unit = unit == Unit::Vector && !pipes.any();
  if (takes_vector_unit && core.vector.taken) return false;
  Moment moment = core.clock;
  if (unit != Unit::Vector) moment = later(moment, unit == Unit::Matrix ? core.stage_free : transfer.free);
  if (takes_vector_unit) moment = later(moment, core.vector.free);

  const Repeat repeat = core.state.repeat(instruction);
  const Operands operands = once.spanned(repeat);
  Footprint footprint;
  if (chip_.rob_size > 1)
    footprint = chip_.rules.exact_ranges || chip_.has_loops()
                    ? exact_footprint(operands)
                    : pimsim_footprint(instruction, operands, core.state, *core.kind);
  if (unit == Unit::Matrix) add_slots(core, instruction, footprint);
  const bool sends_alone = instruction.code == Opcode::Send && !core.state.joins && core.listeners.empty();
  const bool is_chained = chains_ && (sends_alone || (unit == Unit::Vector && pipes.any()));
  Footprint unchained = footprint;
  const Footprint chained = is_chained ? take_chained_sources(unchained, repeat) : Footprint{};
  for (int64_t serial = core.issued; serial-- > core.retired;) {
    const Flight& earlier = core.flight(serial);
    const Footprint& awaited = is_chained && earlier.leads() ? unchained : footprint;
    if (!awaited.conflicts(earlier.footprint, chip_.rules.write_after_write)) continue;
    if (earlier.finished && earlier.now.time + steps::kRetireCycles * cycle_ <= moment.time) continue;
    if (!earlier.finished) {
      core.blocker = core.entry_of(serial);
      return false;
    }
    moment = earlier.now + steps::kRetireCycles * cycle_;
  }
  while (core.retired < core.issued && core.flight(core.retired).finished &&
         core.flight(core.retired).now.time + steps::kRetireCycles * cycle_ <= moment.time) {
    ++core.retired;
  }
  // Programs from other compilers assume that memory is never checked.
  if (!program_.timing_only) check_local_range(program_, chip_, core.id, static_cast<int64_t>(core.next), operands);
  if (instruction.code == Opcode::Mloop || pipes.any())
    check_stream(program_, chip_, core.id, static_cast<int64_t>(core.next), core.state, operands);
  if (instruction.code == Opcode::Mwrite && instruction.b == 0 && core.kind->crossbar.second_set)
    take_other_set(core, instruction);

  follow_layer_runs(core);
  const int32_t entry = core.entry_of(core.issued++);
  Flight& flight = core.flights[entry];
  flight.footprint = footprint;
  flight.now = moment;
  flight.finished = false;
  flight.instruction = &instruction;
  flight.busy = flight.at_port = flight.at_switch = flight.pj = 0;
  const int64_t extent = core.state.extent(instruction);
  flight.sizes = {.length = extent,
                  .source_bytes = once.first.bytes(),
                  .result_bytes = once.result.bytes(),
                  .input_bits = unit == Unit::Transfer ? moved_bits(instruction) : core.state.input_bits,
                  .result_bits = instruction.info().has(kKeepsWidth) ? core.state.input_bits : core.state.output_bits,
                  .weight_bits = instruction.element_bits,
                  .reduces = instruction.info().has(kReduces),
                  .is_function = instruction.info().has(kFunction),
                  .repeats = repeat.count,
                  .keeps_second = repeat.second == 0,
                  .pipes = pipes};
  if (instruction.code == Opcode::Mloop) {
    const LoopWork loop = work_of(core, instruction, core.state.input_bits, core.state.output_bits);
    flight.sizes.source_bytes = loop.first_read * once.first.width;
    flight.sizes.result_bytes = loop.last_written * once.result.width;
  }
  if (instruction.info().form == Form::VectorRows) {
    flight.sizes.length = instruction.d;
    flight.sizes.source_bytes = instruction.d * once.first.width;
    if (instruction.c != 0) flight.sizes.weight_bits = instruction.c;
    flight.sizes.rows = static_cast<int32_t>(extent);
  }
  flight.layer = core.layer;
  flight.sample = sample_of(core);
  flight.level = level_for(core, instruction);
  flight.joins = instruction.code == Opcode::Send && core.state.joins;
  flight.pipe = pipes.result ? Range{operands.result.begin(), operands.result.end()} : Range{};
  flight.fed = {};
  flight.flow = flight.first_fed = 0;
  if (pipes.any()) follow_pipes(core, flight, operands);
  if (is_chained) follow_writers(core, flight, chained);
  core.resident_input = {};
  core.clock = moment;
  if (unit == Unit::Matrix) {
    core.staged = entry;
    leave_stage(core, entry);
    return true;
  }
  if (takes_vector_unit) core.vector.taken = true;
  if (unit == Unit::Transfer) {
    transfer.taken = true;
    transfer.entry = entry;
  }
  schedule_start(core, entry, moment);
  return true;
}

bool Engine::issue_scalar_load(Core& core, const Instruction& instruction) {
  if (core.transfers[0].taken && core.flights[core.transfers[0].entry].instruction->code == Opcode::St) return false;
  follow_layer_runs(core);
  core.flights.back() = {.instruction = &instruction, .layer = core.layer, .sample = sample_of(core)};
  schedule_start(core, core.scalar_load_entry(), later(core.clock, core.last_store));
  return true;
}

/// Unless one of its groups is taken.
void Engine::leave_stage(Core& core, int32_t entry) {
  const std::span<Occupancy> groups = groups_of(core, *core.flights[entry].instruction);
  if (std::ranges::any_of(groups, &Occupancy::taken)) return;
  core.staged = kNone;
  core.stage_free = core.flights[entry].now + cycle_;
  for (Occupancy& group : groups) {
    group.taken = true;
    core.stage_free = later(core.stage_free, group.free);
  }
  schedule_start(core, entry, core.stage_free);
}

void Engine::finish(Core& core, Flight& flight, Moment moment) {
  if (flight.feeders > 0) {
    flight.now = moment;
    flight.awaits_feeders = true;
    return;
  }
  retire(core, flight, moment);
  advance(core);
}

void Engine::retire(Core& core, Flight& flight, Moment moment) {
  if (flight.is_on_stage())
    moment = later(moment, catch_up(core, flight, Cause::Vector)) + real(chip_.stages.cycles) * cycle_;
  if (std::exchange(flight.holds_data, false)) moment = later(moment, end_chained_send(core, flight));
  moment.time = std::ceil(moment.time / cycle_) * cycle_;
  flight.now = moment;
  flight.finished = true;
  if (&flight - core.flights.data() == core.blocker) core.blocker = kNone;
  const Instruction& instruction = *flight.instruction;
  CoreTiming& timing = result_.cores[core.id];
  LayerTiming& layer = layer_entry(result_, flight.layer);
  const auto release = [&](auto& occupancy, UnitTime& time) {
    occupancy.free = moment + cycle_;
    occupancy.taken = false;
    time.busy_ns += flight.busy;
    time.stalled_ns += moment.time - flight.start - flight.busy;
  };
  switch (instruction.info().unit()) {
    case Unit::Scalar:
      core.clock = later(core.clock + cycle_, moment);
      core.in_scalar_load = false;
      ++core.next;
      break;
    case Unit::Matrix:
      layer.mvmuls += instruction.code == Opcode::Mvmul ? 1 : 0;
      core.matrix_held.add(flight.start, moment.time);
      std::ranges::fill(groups_of(core, instruction), Occupancy{moment + cycle_, false});
      if (core.staged != kNone) leave_stage(core, core.staged);
      break;
    case Unit::Vector:
      if (!flight.is_on_stage()) release(core.vector, timing.vector);
      break;
    case Unit::Transfer:
      release(core.unit_for(instruction),
              &core.unit_for(instruction) == &core.transfers[0] ? timing.transfer : timing.receiver);
      if (instruction.code == Opcode::St) core.last_store = moment;
      break;
  }
  // A layer's constants are loaded, and its recvs posted, long before it begins.
  const bool computes = instruction.info().multiplies() || instruction.info().unit() == Unit::Vector;
  if (computes || layer.computations == 0) {
    const bool is_first = (computes ? layer.computations++ : layer.instructions) == 0;
    layer.first_ns = is_first ? flight.start : std::min(layer.first_ns, flight.start);
  }
  ++layer.instructions;
  layer.last_ns = std::max(layer.last_ns, moment.time);
  layer.busy_ns += flight.busy;
  layer.energy_pj += flight.pj;
  timing.energy_pj += flight.pj;
  add_layer_time(core, flight.layer, flight.busy);
  timing.finish_ns = std::max(timing.finish_ns, moment.time);
  record_end(core, flight.sample, moment);
  if (options_.observer) {
    const auto index = static_cast<int32_t>(&instruction - core.program->code.data());
    options_.observer({core.id, index, flight.layer, flight.sample, flight.start / kPerNs, moment.time / kPerNs,
                       flight.is_on_stage(), core.is_duplex && instruction.code == Opcode::Recv, flight.busy / kPerNs,
                       flight.at_port / kPerNs, flight.at_switch / kPerNs});
  }
  for (const int32_t entry : flight.followers) {
    Flight& follower = core.flights[entry];
    follower.take_feed_of(flight);
    if (--follower.feeders == 0 && std::exchange(follower.awaits_feeders, false)) retire(core, follower, follower.now);
  }
  flight.followers.clear();
}

}  // namespace pimcc::timing
