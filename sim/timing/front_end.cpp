// In-order issue and retirement.
#include <cmath>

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
      if (code.back().info().unit() == Unit::Scalar) record_end(core, core.round, core.clock);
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
    } else if (core.state.skips(instruction)) {
      // It still takes its cycle in the front end.
    } else if (instruction.info().unit() != Unit::Scalar) {
      if (!issue(core, instruction)) return;
    } else if (instruction.code != Opcode::Sld) {
      core.state.execute(instruction);
    } else if (steps::is_met(steps::kSequence<Form::ScalarLoad>.only_if, chip_.rules)) {
      core.in_scalar_load = issue_scalar_load(core, instruction);
      return;
    }
    core.clock.time += cycle_;
    ++core.next;
  }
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
  Occupancy& occupancy = unit == Unit::Vector ? core.vector : core.transfer;
  if (unit == Unit::Matrix ? core.staged != kNone : occupancy.taken) return false;
  Moment moment = later(core.clock, unit == Unit::Matrix ? core.stage_free : occupancy.free);

  const Operands operands = core.state.operands(instruction);
  Footprint footprint;
  if (chip_.rob_size > 1)
    footprint = chip_.rules.exact_ranges ? exact_footprint(operands)
                                         : pimsim_footprint(instruction, operands, core.state, chip_);
  if (unit == Unit::Matrix && core.program->groups[instruction.c].is_slot())
    add_slot(footprint, core.program->groups[instruction.c], instruction.code == Opcode::Mwrite);
  for (int64_t serial = core.issued; serial-- > core.retired;) {
    const Flight& earlier = core.flight(serial);
    if (!footprint.conflicts(earlier.footprint, chip_.rules.write_after_write)) continue;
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

  follow_layer_runs(core);
  const int32_t entry = core.entry_of(core.issued++);
  Flight& flight = core.flights[entry];
  flight.footprint = footprint;
  flight.now = moment;
  flight.finished = false;
  flight.instruction = &instruction;
  flight.busy = flight.pj = 0;
  const int64_t extent = core.state.extent(instruction);
  flight.sizes = {.length = extent,
                  .source_bytes = operands.first.bytes(),
                  .result_bytes = operands.result.bytes(),
                  .input_bits = unit == Unit::Transfer ? moved_bits(instruction) : core.state.input_bits,
                  .result_bits = instruction.info().has(kKeepsWidth) ? core.state.input_bits : core.state.output_bits,
                  .weight_bits = instruction.element_bits,
                  .reduces = instruction.info().has(kReduces),
                  .is_function = instruction.info().has(kFunction)};
  if (instruction.info().form == Form::VectorRows) {
    flight.sizes.length = instruction.d;
    flight.sizes.source_bytes = instruction.d * operands.second.width;
    flight.sizes.rows = static_cast<int32_t>(extent);
  }
  flight.layer = core.layer;
  flight.sample = sample_of(core);
  core.clock = moment;
  if (unit == Unit::Matrix) {
    core.staged = entry;
    if (!core.groups[instruction.c].taken) leave_stage(core, entry);
    return true;
  }
  occupancy.taken = true;
  if (unit == Unit::Transfer) core.transfer_entry = entry;
  schedule_start(core, entry, moment);
  return true;
}

bool Engine::issue_scalar_load(Core& core, const Instruction& instruction) {
  if (core.transfer.taken && core.flights[core.transfer_entry].instruction->code == Opcode::St) return false;
  follow_layer_runs(core);
  core.flights.back() = {.instruction = &instruction, .layer = core.layer, .sample = sample_of(core)};
  schedule_start(core, core.scalar_load_entry(), later(core.clock, core.last_store));
  return true;
}

void Engine::leave_stage(Core& core, int32_t entry) {
  Occupancy& group = core.groups[core.flights[entry].instruction->c];
  group.taken = true;
  core.staged = kNone;
  core.stage_free = later(core.flights[entry].now + cycle_, group.free);
  schedule_start(core, entry, core.stage_free);
}

void Engine::finish(Core& core, Flight& flight, Moment moment) {
  moment.time = std::ceil(moment.time / cycle_) * cycle_;
  flight.now = moment;
  flight.finished = true;
  if (&flight - core.flights.data() == core.blocker) core.blocker = kNone;
  const Instruction& instruction = *flight.instruction;
  CoreTiming& timing = result_.cores[core.id];
  LayerTiming& layer = layer_entry(result_, flight.layer);
  const auto release = [&](Occupancy& occupancy, UnitTime& time) {
    occupancy = {moment + cycle_, false};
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
      core.groups[instruction.c] = {moment + cycle_, false};
      if (core.staged != kNone && core.flights[core.staged].instruction->c == instruction.c)
        leave_stage(core, core.staged);
      break;
    case Unit::Vector:
      release(core.vector, timing.vector);
      break;
    case Unit::Transfer:
      release(core.transfer, timing.transfer);
      if (instruction.code == Opcode::St) core.last_store = moment;
      break;
  }
  // A layer's constants are loaded, and its recvs posted, long before it begins.
  const bool computes = instruction.code == Opcode::Mvmul || instruction.info().unit() == Unit::Vector;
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
    options_.observer({core.id, index, flight.layer, flight.sample, flight.start / kPerNs, moment.time / kPerNs});
  }
  advance(core);
}

}  // namespace pimcc::timing
