// The steps in a core's arrays: products, loops of them, and writes.
#include <algorithm>

#include "sim/timing/booking.h"

namespace pimcc::timing {
namespace {

/// Only results that have a format are scaled.
Scaler scaler_of(const ArrayGroup& group, const Chip& chip) {
  return group.setup.reads_codes() && chip.rules.number_formats ? chip.scaler : Scaler{};
}

Chip::ArrayUse use_of(const Chip& chip, const ArrayGroup& group, int64_t weight_bits, bool differential) {
  if (group.rows == 0) return chip.whole_array();  // other compilers do not say what a tile uses
  return chip.array_use(group.rows, group.cols, group.crossbars, weight_bits, differential);
}

}  // namespace

/// Books the energy of so many products of one group.
const GroupCosts& Engine::charge_group(Core& core, Flight& flight, int32_t index, double products) {
  const ArrayGroup& group = core.program->groups[index];
  GroupCosts& costs = core.group_costs[index];
  if (costs.input_bits != flight.sizes.input_bits || costs.weight_bits != flight.instruction->a) {
    costs.input_bits = flight.sizes.input_bits;
    costs.weight_bits = flight.instruction->a;
    const Chip& chip = variants_.of(core.id, group);
    const Scaler scaler = scaler_of(group, chip);
    const Chip::ArrayUse use = use_of(chip, group, costs.weight_bits, program_.differential);
    // Its fullest crossbar takes longest.
    const Chip::ArrayUse fullest{use.rows, group.crossbars > 1 ? real(chip.crossbar.columns) : use.columns};
    costs.time = to_time(chip.array_ns(costs.input_bits, 1, fullest) + scaler.time_ns);
    costs.energy = chip.array_pj(costs.input_bits, use);
    for (double* pj : {&costs.energy.crossbar, &costs.energy.dac, &costs.energy.adc, &costs.energy.periphery})
      *pj *= group.setup.chosen_share();
    costs.energy.periphery += scaler.result_pj * group.cols / group.crossbars;
  }
  const double crossbars = products * group.crossbars;
  const Chip::ArrayEnergy& energy = costs.energy;
  spend(flight, Component::Crossbar, crossbars * energy.crossbar);
  spend(flight, Component::Dac, crossbars * energy.dac);
  spend(flight, Component::Adc, crossbars * energy.adc);
  spend(flight, Component::Periphery, crossbars * energy.periphery);
  return costs;
}

void Engine::charge_arrays(Core& core, Flight& flight) {
  const int32_t group = flight.instruction->c;
  const Time time = charge_group(core, flight, group, 1).time;
  layer_entry(result_, flight.layer).crossbar_ns += core.program->groups[group].crossbars * time;
}

LoopWork Engine::work_of(const Core& core, const Instruction& mloop, int32_t input_bits, int32_t sum_bits) {
  const LoopNest& nest = program_.nests[mloop.b];
  std::optional<NestReads>& reads = nest_reads_[mloop.b];
  if (!reads) reads.emplace(nest);
  return {nest, *reads, {input_bits, mloop.a, sum_bits}, variants_.of(core.id, core.program->groups[mloop.c])};
}

/// Slots that share crossbars multiply one after the other. As a rule the writes between them see to that.
Moment Engine::await_crossbars(Core& core, const Instruction& instruction, Moment from) const {
  for (int64_t index = instruction.c; index < instruction.c + program_.groups_multiplied(instruction); ++index) {
    const ArrayGroup& group = core.program->groups[index];
    if (!group.is_slot()) continue;
    for (const Moment free : std::span(core.crossbar_free).subspan(group.slot, group.crossbars))
      from = later(from, free);
  }
  return from;
}

void Engine::hold_crossbars(Core& core, const Instruction& instruction, Moment until) const {
  for (int64_t index = instruction.c; index < instruction.c + program_.groups_multiplied(instruction); ++index) {
    const ArrayGroup& group = core.program->groups[index];
    if (group.is_slot()) std::fill_n(&core.crossbar_free[group.slot], group.crossbars, until);
  }
}

/// The port's share is booked in one piece, as the loop begins.
Moment Engine::run_loop(Core& core, Flight& flight, Moment from) {
  const Instruction& mloop = *flight.instruction;
  const LoopNest& nest = program_.nests[mloop.b];
  const steps::Sizes& sizes = flight.sizes;
  const LoopWork loop = work_of(core, mloop, sizes.input_bits, sizes.result_bits);
  for (int32_t index = 0; index < nest.groups(); ++index) {
    const double products = real(ceil_div(nest.step_count() - index % nest.copies, nest.copies));
    charge_group(core, flight, mloop.c + index, products);
    const ArrayGroup& group = core.program->groups[mloop.c + index];
    layer_entry(result_, flight.layer).crossbar_ns += products * group.crossbars * to_time(loop.array_ns);
    const double buffered_pj = core.kind->line_buffer.bytes > 0 ? group.rows * core.kind->line_buffer.use_pj : 0;
    spend(flight, Component::Periphery, products * (buffered_pj + group.cols * core.kind->accumulator.use_pj));
  }
  layer_entry(result_, flight.layer).mvmuls += nest.step_count() * std::ssize(nest.tiles);

  const auto moved = [&](int64_t elements, int64_t bits) {
    return steps::moved_bytes(elements * bytes_for_bits(bits), bits, chip_);
  };
  flight.flow = to_time(loop.flow_ns);
  const Time busy = flight.busy;
  Moment accessed = from;
  if (loop.later_read > 0)
    accessed = access_local(core, flight, accessed, local_read_, moved(loop.later_read, sizes.input_bits));
  if (loop.earlier_written > 0 && !sizes.pipes.result)
    accessed = access_local(core, flight, accessed, local_write_, moved(loop.earlier_written, sizes.result_bits));
  flight.busy = busy;  // that is beside the arrays' time

  if (!core.crossbar_free.empty()) from = await_crossbars(core, mloop, from);
  std::span<Moment> banks;
  if (!core.bank_free.empty()) {
    const int32_t last = mloop.c + static_cast<int32_t>(nest.groups()) - 1;
    const auto [first, end] =
        std::minmax({core.group_costs[mloop.c].first_crossbar,
                     core.group_costs[last].first_crossbar + core.program->groups[last].crossbars - 1});
    banks = std::span(core.bank_free)
                .subspan(first / core.kind->adc.shared_by,
                         end / core.kind->adc.shared_by - first / core.kind->adc.shared_by + 1);
  }
  for (const Moment free : banks) from = later(from, free);
  const Moment computed = work(core, flight, from, to_time(loop.first_ns + loop.later_ns), Cause::Array);
  std::ranges::fill(banks, computed);
  if (!core.crossbar_free.empty()) hold_crossbars(core, mloop, computed);
  core.matrix_busy.add(from.time, computed.time);
  return later(computed, accessed);
}

Moment Engine::multiply(Core& core, Flight& flight, Moment from) {
  if (!core.crossbar_free.empty()) from = await_crossbars(core, *flight.instruction, from);
  const Moment done = core.bank_free.empty()
                          ? work(core, flight, from, core.group_costs[flight.instruction->c].time, Cause::Array)
                          : multiply_on_shared_adcs(core, flight, from);
  if (!core.crossbar_free.empty()) hold_crossbars(core, *flight.instruction, done);
  core.matrix_busy.add(from.time, done.time);
  return done;
}

/// The crossbars of a group are written side by side.
Moment Engine::write_rows(Core& core, Flight& flight, Moment from, int64_t rows) {
  const Instruction& mwrite = *flight.instruction;
  const int64_t cells =
      core.kind->cells_for(rows * core.program->groups[mwrite.c].cols, mwrite.a, program_.differential);
  spend(flight, Component::Write, real(cells) * core.kind->crossbar.write_pj);
  const Moment done = work(core, flight, from, real(rows) * to_time(core.kind->crossbar.write_ns), Cause::Write);
  core.matrix_busy.add(from.time, done.time);
  return done;
}

/// The mvmul starts once all its banks are free, and holds each for the conversions of its crossbars there. The local
/// port lets mvmuls through one by one, so they come here in the order of time.
Moment Engine::multiply_on_shared_adcs(Core& core, Flight& flight, Moment from) {
  const int32_t group = flight.instruction->c;
  const BankSpan span(*core.kind, core.group_costs[group].first_crossbar, core.program->groups[group].crossbars);
  for (int64_t bank = span.first(); bank <= span.last(); ++bank) from = later(from, core.bank_free[bank]);
  const Chip& chip = variants_.of(core.id, core.program->groups[group]);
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

}  // namespace pimcc::timing
