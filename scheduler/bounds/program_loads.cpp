#include "scheduler/bounds/program_loads.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/text.h"
#include "ir/program/core_variants.h"
#include "scheduler/cost/costs.h"

namespace pimcc {
namespace {

/// What the program asks of each resource, in the cores of one kind.
struct Demand {
  int64_t mvmuls = 0;
  int64_t crossbar_uses = 0;
  std::optional<int64_t> narrowest_input;  // of an mvmul; it has the shortest array time
  int64_t vector_ops = 0;
  double vector_ns = 0;
  int64_t port_bytes = 0;
  double port_ns = 0;
  int64_t loaded_bytes = 0;
  int64_t rows_written = 0;
};

template <Form kForm>
void add_steps(Demand& demand, const Op& op, const Chip& chip) {
  const steps::Sizes sizes = computation_sizes(op);
  steps::for_each_step<kForm>(chip.rules, [&](const steps::Step& step) {
    if (steps::resource_of(step.action) == steps::Holds::LocalPort)
      demand.port_bytes += steps::count_of(step.amount, sizes, chip);
  });
  demand.port_ns += steps::held_ns<kForm, steps::Holds::LocalPort>(sizes, chip);
  if (!op.pipes.any()) demand.vector_ns += steps::held_ns<kForm, steps::Holds::VectorUnit>(sizes, chip);
}

void add_op(Demand& demand, const Op& op, const Program& image, const Chip& chip) {
  if (op.window != kNoWindow) return;  // at some position it may have nothing to do
  if (op.code == Opcode::Mwrite && chip.resident.weights) return;
  if (op.code == Opcode::Vencode && chip.resident.io && !op.pipes.any()) return;  // it may be an input's
  if (op.code == Opcode::Ld && image.home_of(op.address()) == nullptr && !image.is_resident(op.address(), chip))
    demand.loaded_bytes += steps::moved_bytes(op.len, op.in_bits, chip);
  if (op.code == Opcode::Mwrite) {
    demand.rows_written += op.write().rows;
    add_steps<Form::MatrixWrite>(demand, op, chip);
  } else if (op.code == Opcode::Mloop) {
    const LoopNest& nest = image.nests[op.nest];
    for (const NestTile& tile : nest.tiles)
      demand.crossbar_uses +=
          nest.step_count() * ceil_div(tile.results, chip.weights_per_row(op.weight_bits, chip.device.differential));
    demand.narrowest_input = std::min<int64_t>(demand.narrowest_input.value_or(op.in_bits), op.in_bits);
  } else if (op.code == Opcode::Mvmul) {
    ++demand.mvmuls;
    demand.crossbar_uses += op.matrix().results / chip.weights_per_row(op.weight_bits, chip.device.differential);
    demand.narrowest_input = std::min<int64_t>(demand.narrowest_input.value_or(op.in_bits), op.in_bits);
    add_steps<Form::Matrix>(demand, op, chip);
  } else if (opcode_info(op.code).form == Form::VectorRows) {
    ++demand.vector_ops;
    add_steps<Form::VectorRows>(demand, op, chip);
  } else if (op.unit() == Unit::Vector) {
    ++demand.vector_ops;
    const auto add = op.b.used() ? add_steps<Form::VectorBinary> : add_steps<Form::VectorUnary>;
    add(demand, op, chip);
  }
}

int64_t busiest_crossing_bytes(const CoreModule& module) {
  const Chip& chip = module.chip();
  std::vector<int64_t> bytes(2 * chip.chips);  // onwards and back, by the chip before the link
  for (int64_t core = 0; core < chip.cores; ++core) {
    for (const Op& op : module.cores[core].ops) {
      if (op.code != Opcode::Send || op.joins) continue;
      const int64_t from = chip.chip_of(core);
      const int64_t to = chip.chip_of(op.message().peer);
      for (int64_t link = std::min(from, to); link < std::max(from, to); ++link)
        bytes[2 * link + (from < to ? 0 : 1)] += steps::moved_bytes(op.len, op.in_bits, chip);
    }
  }
  return std::ranges::max(bytes);
}

/// `chip` has only the cores of one kind, and the ADCs that convert soonest.
std::vector<BoundTerm> bounds_of_cores(const Demand& demand, const Chip& chip) {
  const auto [mvmuls, crossbar_uses, narrowest_input, vector_ops, vector_ns, port_bytes, port_ns, loaded_bytes,
              rows_written] = demand;
  const auto cores = static_cast<double>(chip.cores);
  const int64_t input_bits = narrowest_input.value_or(chip.precision.activation);
  const double array_ns = chip.least_array_ns(input_bits);
  const int64_t in_flight = std::clamp<int64_t>(chip.crossbar.count, 1, chip.rob_size);
  const int64_t crossbars = std::max<int64_t>(chip.crossbar_total(), 1);
  const std::string each = format_time(array_ns);
  const std::string all_cores = counted(chip.cores, "core");
  const std::string reads = counted(crossbar_uses, "crossbar read");
  std::vector<BoundTerm> terms = {
      {"mvmuls in flight", static_cast<double>(ceil_div(mvmuls, chip.cores * in_flight)) * array_ns,
       fmt::format("{} x {} / ({} x {} at a time)", counted(mvmuls, "mvmul"), each, all_cores, in_flight)},
      {"crossbars", static_cast<double>(ceil_div(crossbar_uses, crossbars)) * array_ns,
       fmt::format("{} x {} / {}", reads, each, counted(crossbars, "crossbar"))},
      {"vector units", vector_ns / cores,
       fmt::format("{} in {} / {}", format_time(vector_ns), counted(vector_ops, "instruction"), all_cores)},
      {"local memory ports", port_ns / cores,
       fmt::format("{} for {} of operands / {}", format_time(port_ns), format_bytes(port_bytes), all_cores)},
  };
  if (chip.adc.shared_by > 1 && chip.crossbar.count > 0 && chip.crossbar.bank_rows == 0 &&
      chip.crossbar.bank_columns == 0) {
    const int64_t banks = chip.cores * chip.adc_banks();
    const double turn_ns = chip.conversion_ns(input_bits);
    terms.push_back({"shared ADCs", real(ceil_div(crossbar_uses, banks)) * turn_ns,
                     fmt::format("{} x {} / {}", reads, format_time(turn_ns), counted(banks, "bank"))});
  }
  if (rows_written > 0) {
    terms.push_back({"crossbar writes", real(rows_written) * chip.crossbar.write_ns / (cores * real(in_flight)),
                     fmt::format("{} x {} / ({} x {} at a time)", counted(rows_written, "row"),
                                 format_time(chip.crossbar.write_ns), all_cores, in_flight)});
  }
  return terms;
}

}  // namespace

std::vector<BoundTerm> program_loads(const CoreModule& module) {
  const Chip& chip = module.chip();
  const CoreVariants variants(module.image, chip);
  std::vector<Demand> demands(chip.kind_count());
  for (int64_t core = 0; core < std::ssize(module.cores); ++core) {
    for (const Op& op : module.cores[core].ops)
      add_op(demands[chip.kind_of(core)], op, module.image, variants.of_core(core));
  }
  std::vector<BoundTerm> terms;
  int64_t loaded_bytes = 0;
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
    loaded_bytes += demands[kind].loaded_bytes;
    for (BoundTerm& term : bounds_of_cores(demands[kind], variants.coarsest(kind))) {
      if (chip.kind_count() > 1) term.name += fmt::format(" ({})", chip.kind_name(kind));
      terms.push_back(std::move(term));
    }
  }
  terms.push_back(
      {"global memory", Costs(chip).global_load(loaded_bytes / chip.chips),
       fmt::format("{} loaded through one port{}", format_bytes(loaded_bytes), chip.chips > 1 ? " a chip" : "")});
  if (chip.chips > 1) {
    const int64_t bytes = busiest_crossing_bytes(module);
    terms.push_back({"links between chips", real(bytes) / chip.link.bytes_per_ns,
                     fmt::format("{} over the busiest link, as the model is cut", format_bytes(bytes))});
  }
  return terms;
}

}  // namespace pimcc
