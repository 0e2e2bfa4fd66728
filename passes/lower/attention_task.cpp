#include "passes/lower/attention_task.h"

#include <algorithm>

#include "ir/base/limits.h"
#include "passes/lower/constants.h"

namespace pimcc {
namespace {

using Moves = RowWindow::Moves;

bool is_zero(const Node& node) { return node.data && as_immediate(*node.data) == 0; }

}  // namespace

AttentionWork::AttentionWork(const Tiler& tiler, ValueId value)
    : how(std::get<Attending>(tiler.graph()[value].attributes)),
      heads(tiler.graph().shape(value)[0]),
      tokens(tiler.graph().shape(value)[2]),
      head_queries(tiler.graph().shape(value)[1] * tokens),
      keys(tiler.graph().shape(tiler.graph()[value].operands[1])[1]),
      key_size(tiler.graph().shape(tiler.graph()[value].operands[1])[2]),
      value_size(tiler.graph().shape(value)[3]),
      bias_shape(tiler.graph().shape(tiler.graph()[value].operands[3])),
      queries(tiler.view(tiler.graph()[value].operands[0])),
      bias(tiler.view(tiler.graph()[value].operands[3])),
      has_bias(!is_zero(tiler.graph()[tiler.graph()[value].operands[3]])),
      cap(tiler.scalar(how.cap)) {}

int64_t AttentionWork::most_queries(const Tiler& tiler) const {
  return std::max<int64_t>(1, tiler.capacity() / std::max(key_size, value_size + 1));
}

Segments AttentionWork::bias_of(int64_t query, Span span) const {
  // An axis that broadcasts has one element, which every index names.
  const int64_t head = query / head_queries % bias_shape[0];
  const int64_t sharer = query % head_queries / tokens % bias_shape[1];
  const int64_t row = (head * bias_shape[1] + sharer) * bias_shape[2] + query % tokens % bias_shape[2];
  const int64_t step = bias_shape[3] > 1 ? 1 : 0;
  Segments segments;
  bias.walk(row * bias_shape[3] + span.begin * step, span.count, step, segments);
  return segments;
}

AttentionTask::AttentionTask(TaskBuilder& builder, const AttentionWork& work, Span queries, Span keys, bool more_blocks)
    : builder_(builder),
      work_(work),
      queries_(queries),
      keys_(keys),
      result_(builder.result(queries.count * (work.value_size + (more_blocks ? 1 : 0)))) {
  if (work.how.cap != 0) caps_ = builder.contiguous({work.cap.part(0, keys.count, 0)});
  if (!more_blocks) return;
  totals_ = output(queries.count);
  if (work.how.context == 0) return;
  // A query that sees none of this block skips all its instructions, and the merge then gives the block no weight.
  builder.emit(fill_op(result_, 0, builder.bytes(queries.count * work.value_size), builder.bits()));
  builder.emit(fill_op(totals_, -limits::kExactInteger, builder.bytes(queries.count), builder.bits()));
}

Ref AttentionTask::query(int64_t row) const {
  return builder_.contiguous(work_.queries.select({{(queries_.begin + row) * work_.key_size, work_.key_size}}));
}

std::optional<RowWindow> AttentionTask::window_of(int64_t row) const {
  if (work_.how.context == 0) return std::nullopt;
  const int64_t end = (queries_.begin + row) % work_.tokens + 1 - keys_.begin;
  return RowWindow{static_cast<int32_t>(end - work_.how.reach), static_cast<int32_t>(work_.how.reach),
                   static_cast<int32_t>(keys_.count), Moves::Nothing,
                   work_.sequence_of(queries_.begin / work_.head_queries)};
}

void AttentionTask::emit(const Op& op, std::optional<RowWindow> window, Moves moves) {
  if (!window) return builder_.emit(op);
  window->moves = moves;
  builder_.emit(op, *window);
}

/// Queries that follow each other mostly have the same.
Ref AttentionTask::bias(int64_t row) {
  Segments source = work_.bias_of(queries_.begin + row, keys_);
  if (source == bias_source_) return bias_;
  bias_source_ = std::move(source);
  if (work_.how.context == 0) return bias_ = builder_.contiguous(bias_source_);
  // A window may move over all of it, so all of it has to be on this core.
  bias_ = builder_.scratch(keys_.count);
  builder_.gather(bias_, bias_source_);
  return bias_;
}

void AttentionTask::weigh(int64_t row, Ref scores, int64_t count, const std::optional<RowWindow>& window) {
  const auto op = [&](Opcode code, Ref dst, Ref second = {}) {
    return vector_op(code, dst, scores, second, count, {builder_.bits(), builder_.bits()});
  };
  if (caps_.used()) {
    emit(op(Opcode::Vtanh, scores), window);
    emit(op(Opcode::Vvmul, scores, caps_), window);
  }
  if (work_.has_bias) emit(op(Opcode::Vvadd, scores, bias(row)), window, Moves::SecondSource);
  if (!totals_.used()) return emit(op(Opcode::Vsoftmax, scores), window);
  const Ref total = totals_ + builder_.bytes(row);
  emit(op(Opcode::Vlse, total), window);
  // A block whose keys are all masked has the weight 0, but its own softmax must not be NaN.
  if (work_.has_bias && !window) builder_.vector(Opcode::Vrsl, scores, scores, {}, count, -limits::kExactInteger);
  emit(op(Opcode::Vsoftmax, scores), window);
}

void AttentionTask::on_vector_unit(const KeysAndValues& block) {
  const int64_t bits = builder_.bits();
  for (int64_t row = 0; row < queries_.count; ++row) {
    const std::optional<RowWindow> window = window_of(row);
    const int64_t count = window ? window->most_rows() : keys_.count;
    const Ref scores = builder_.scratch(count);
    const auto scale_by = [&](Ref scales) {
      if (scales.used())
        emit(vector_op(Opcode::Vvmul, scores, scores, scales, count, {bits, bits}), window, Moves::SecondSource);
    };
    emit(rows_op(Opcode::Vdots, scores, query(row), block.keys, count, work_.key_size, bits, block.code_bits), window,
         Moves::SecondSource);
    scale_by(block.key_scales);
    weigh(row, scores, count, window);
    scale_by(block.value_scales);
    emit(rows_op(Opcode::Vmix, output(row), scores, block.values, count, work_.value_size, bits, block.code_bits),
         window, Moves::SecondSource);
  }
}

TaskId merge_blocks(const Tiler& tiler, const std::vector<TaskId>& blocks, int64_t queries, int64_t value_size) {
  TaskBuilder builder = tiler.begin_task();
  const Ref result = builder.result(queries * value_size);
  const int64_t count = std::ssize(blocks);
  const int64_t room = tiler.chip().local_memory.bytes / 2 - builder.bytes(count);
  const int64_t batch = std::clamp<int64_t>(room / builder.bytes(value_size), 1, count);
  for (int64_t row = 0; row < queries; ++row) {
    const Ref output = result + builder.bytes(row * value_size);
    const Ref weights = builder.scratch(count);
    const Ref parts = builder.scratch(batch * value_size);
    const auto fetch_part = [&](int64_t block) {
      const Ref source = TaskBuilder::result_of(blocks[block], builder.bytes(row * value_size));
      builder.copy(parts + builder.bytes(block % batch * value_size), source, value_size);
    };
    for (int64_t block = 0; block < count; ++block) {
      if (block < batch) fetch_part(block);
      const Ref source = TaskBuilder::result_of(blocks[block], builder.bytes(queries * value_size + row));
      builder.copy(weights + builder.bytes(block), source, 1);
    }
    builder.vector(Opcode::Vsoftmax, weights, weights, {}, count);
    builder.emit(rows_op(Opcode::Vmix, output, weights, parts, batch, value_size, builder.bits()));
    // The memory may not hold all blocks' parts at once.
    for (int64_t first = batch; first < count; first += batch) {
      const int64_t taken = std::min(batch, count - first);
      for (int64_t block = first; block < first + taken; ++block) fetch_part(block);
      const Ref mixed = builder.scratch(value_size);
      builder.emit(
          rows_op(Opcode::Vmix, mixed, weights + builder.bytes(first), parts, taken, value_size, builder.bits()));
      builder.vector(Opcode::Vvadd, output, output, mixed, value_size);
    }
  }
  return builder.finish();
}

}  // namespace pimcc
