// Closed forms for planning, in ns: sums over the steps of ir/target/steps.h, as if nothing had to wait.
#pragma once

#include "ir/base/arithmetic.h"
#include "ir/code/op.h"
#include "ir/target/steps.h"

namespace pimcc {

/// Of an op of the matrix or the vector unit.
inline steps::Sizes computation_sizes(const Op& op) {
  return {.length = op.code == Opcode::Mwrite ? op.write().rows : op.len,
          .source_bytes = op.len * bytes_for_bits(op.in_bits),
          .result_bytes = written_bytes(op),
          .input_bits = op.in_bits,
          .result_bits = op.result_bits(),
          .weight_bits = op.code_bits() != 0 ? op.code_bits() : op.weight_bits,
          .reduces = opcode_info(op.code).has(kReduces),
          .is_function = opcode_info(op.code).has(kFunction),
          .rows = opcode_info(op.code).form == Form::VectorRows ? op.rows() : 1,
          .repeats = op.repeat.count,
          .keeps_second = op.repeat.second == 0,
          .pipes = op.pipes};
}

inline steps::Sizes transfer_sizes(const Op& op) {
  return {.length = op.len, .input_bits = op.in_bits, .repeats = op.repeat.count};
}

/// For placement: the latency of a path, with each link between chips counted as a long stretch of mesh.
double distance_ns(const Chip& chip, int64_t from, int64_t to);

class Costs {
 public:
  explicit Costs(const Chip& chip);

  /// Between two instructions of one unit.
  double gap() const { return gap_; }
  /// The mean time of a flit between two cores of one chip.
  double mean_flit() const { return mean_flit_; }
  double copy(int64_t bytes) const;
  /// Of an instruction with one source or two.
  double vector(int64_t elements, int64_t element_bytes, int sources) const;
  /// From the request to the end of the receiver's write.
  double transfer(int64_t bytes, double flit_ns) const;
  /// The same between two cores, which may be on different chips.
  double transfer_between(int64_t from, int64_t to, int64_t bytes) const;
  /// The part of that which distance does not change.
  double transfer_at_any_distance(int64_t bytes) const;
  /// What a longer path costs for each ns of its latency: the message itself, and those that it crowds on its links.
  double distance_weight(int64_t bytes) const;
  /// For how long a load keeps the global memory or its switch from other cores.
  double global_load(int64_t bytes) const;

 private:
  double waits_for_path(int64_t bytes) const;

  const Chip& chip_;
  double gap_;
  double mean_flit_;
};

}  // namespace pimcc
