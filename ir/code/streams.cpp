#include "ir/code/streams.h"

namespace pimcc {
namespace {

/// Returns whether `next` was the op's next repeat.
bool absorb(Op& op, const Op& next) {
  if (!opcode_info(op.code).repeats() || op.window != kNoWindow) return false;
  const Repeat steps = op.repeat.count > 1 ? op.repeat
                                           : Repeat{1, next.dst.offset - op.dst.offset, next.a.offset - op.a.offset,
                                                    next.b.offset - op.b.offset};
  Op expected = op;
  expected.repeat = {};
  expected.dst = op.dst + int64_t{steps.count} * steps.result;
  expected.a = op.a + int64_t{steps.count} * steps.first;
  expected.b = op.b + int64_t{steps.count} * steps.second;
  // The repeats overlap in time, so none may read what an earlier one writes.
  const auto is_chained = [&](Ref source, int32_t stride) {
    return source.buffer == op.dst.buffer && (source != op.dst || stride != steps.result || stride == 0);
  };
  if (expected != next || is_chained(op.a, steps.first) || is_chained(op.b, steps.second)) return false;
  op.repeat = steps;
  ++op.repeat.count;
  return true;
}

bool runs_on_stage(const Op& op, const Chip& chip) {
  const std::optional<StageKind> stage = stage_for(op.code);
  return stage && chip.has_stage(*stage) && op.window == kNoWindow;
}

/// A pipe passes values on in their order, and may fork once.
struct Flow {
  static constexpr int64_t kMostReaders = 2;

  int64_t written = 0;
  int64_t read = 0;
  bool is_stream = true;

  void add(int64_t Flow::*total, int64_t bytes, const Repeat& repeat, int32_t stride, bool suits) {
    this->*total += bytes * repeat.count;
    is_stream = is_stream && suits && (repeat.count == 1 || stride == bytes);
  }
};

}  // namespace

void roll_repeats(std::vector<Op>& ops) {
  size_t kept = 0;
  for (const Op& op : ops) {
    if (kept == 0 || !absorb(ops[kept - 1], op)) ops[kept++] = op;
  }
  ops.resize(kept);
}

void lay_pipes(std::vector<Op>& ops, const std::vector<Buffer>& buffers, BufferId first_scratch, const Chip& chip) {
  std::vector<Flow> flows(buffers.size());
  for (const Op& op : ops) {
    const bool on_stage = runs_on_stage(op, chip);
    const int64_t source_bytes = op.len * bytes_for_bits(op.in_bits);
    if (op.a.used()) flows[op.a.buffer].add(&Flow::read, source_bytes, op.repeat, op.repeat.first, on_stage);
    if (op.b.used()) flows[op.b.buffer].add(&Flow::read, source_bytes, op.repeat, op.repeat.second, on_stage);
    if (op.dst.used()) {
      flows[op.dst.buffer].add(&Flow::written, written_bytes(op), op.repeat, op.repeat.result,
                               on_stage || op.code == Opcode::Mloop);
    }
  }
  int64_t pipe_bytes = 0;
  std::vector<bool> is_pipe(buffers.size());
  for (BufferId id = first_scratch; id < std::ssize(buffers); ++id) {
    const Flow& flow = flows[id];
    is_pipe[id] = flow.is_stream && !buffers[id].is_ring() && flow.read > 0 &&
                  flow.read <= Flow::kMostReaders * flow.written &&
                  (pipe_bytes += buffers[id].bytes) <= PipeAddress::kCount / 2;
  }
  for (Op& op : ops)
    op.pipes = {op.a.used() && is_pipe[op.a.buffer], op.b.used() && is_pipe[op.b.buffer],
                op.dst.used() && is_pipe[op.dst.buffer]};
}

}  // namespace pimcc
