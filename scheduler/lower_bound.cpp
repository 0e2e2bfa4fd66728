#include "scheduler/lower_bound.h"

#include <algorithm>

#include "ir/support/arithmetic.h"
#include "ir/support/text.h"
#include "scheduler/cost_model.h"

namespace pimcc {

std::vector<BoundTerm> latency_bounds(const CoreModule& module) {
  const Chip& chip = module.chip();
  const Memory& local = chip.local_memory;
  int64_t mvmuls = 0;
  int64_t crossbar_uses = 0;
  int64_t vector_ops = 0;
  int64_t port_bytes = 0;
  int64_t loaded_bytes = 0;
  double vector_ns = 0;
  double port_ns = 0;
  for (const CoreCode& code : module.cores) {
    for (const Op& op : code.ops) {
      if (op.code == Opcode::Ld) loaded_bytes += op.len;
      if (!op.computes()) continue;
      const bool matrix = op.code == Opcode::Mvmul;
      const int64_t read = matrix ? chip.mvmul_read_bytes(op.in_bits) : op.len * bytes_for_bits(op.in_bits);
      const int sources = op.b.used() ? 2 : 1;
      port_bytes += sources * read + written_range(op).size();
      port_ns += sources * local.read_ns(read) + local.write_ns(written_range(op).size());
      ++(matrix ? mvmuls : vector_ops);
      crossbar_uses += matrix ? op.matrix().results / chip.weights_per_row() : 0;
      vector_ns += matrix ? 0 : chip.vector_ns(op.len);
    }
  }
  const auto cores = static_cast<double>(chip.cores);
  const double array_ns = chip.array_ns(chip.precision.activation);
  const int64_t in_flight = std::min(chip.rob_size, chip.crossbar.count);
  const std::string each = format_time(array_ns);
  return {
      {"mvmuls in flight", static_cast<double>(ceil_div(mvmuls, chip.cores * in_flight)) * array_ns,
       fmt::format("{} mvmuls x {} / ({} cores x {} at a time)", format_count(mvmuls), each, chip.cores, in_flight)},
      {"crossbars", static_cast<double>(ceil_div(crossbar_uses, chip.cores * chip.crossbar.count)) * array_ns,
       fmt::format("{} crossbar reads x {} / {} crossbars", format_count(crossbar_uses), each,
                   format_count(chip.cores * chip.crossbar.count))},
      {"vector units", vector_ns / cores,
       fmt::format("{} in {} instructions / {} cores", format_time(vector_ns), format_count(vector_ops), chip.cores)},
      {"local memory ports", port_ns / cores,
       fmt::format("{} for {} of operands / {} cores", format_time(port_ns), format_bytes(port_bytes), chip.cores)},
      {"global memory", Costs(chip).global_load(loaded_bytes),
       fmt::format("{} loaded through one port", format_bytes(loaded_bytes))},
  };
}

}  // namespace pimcc
