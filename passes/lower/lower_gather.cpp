// Rows of a table, chosen by run-time indices. Only a global address may depend on data, so the table is read from
// there.
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "passes/lower/lowerings.h"

namespace pimcc {
namespace {

// An index out of range is sent this far before its table, so its address wraps round past the program's memory.
constexpr int64_t kFaultingOffset = int64_t{3} << 29;
// With room for the rounding of that index to a float32.
constexpr int64_t kTablesEnd = kFaultingOffset - (1 << 10);

/// Counts negative indices from the end, and replaces those that are still out of range.
Ref checked_indices(TaskBuilder& builder, Ref indices, int64_t count, int64_t rows, int64_t row_bytes) {
  const Ref zeros = builder.filled(0, count);
  const Ref checked = builder.scratch(count);
  const Ref outside = builder.scratch(count);
  builder.vector(Opcode::Vvlt, checked, indices, zeros, count);
  builder.vector(Opcode::Vvmul, checked, checked, builder.filled(static_cast<int32_t>(rows), count), count);
  builder.vector(Opcode::Vvadd, checked, checked, indices, count);
  const Ref faulting = builder.filled(static_cast<int32_t>(-kFaultingOffset / row_bytes), count);
  builder.vector(Opcode::Vvlt, outside, checked, zeros, count);
  builder.vector(Opcode::Vvsel, checked, outside, faulting, count);
  builder.vector(Opcode::Vvlt, outside, builder.filled(static_cast<int32_t>(rows - 1), count), checked, count);
  builder.vector(Opcode::Vvsel, checked, outside, faulting, count);
  return checked;
}

/// The core that stored the table may start the next sample, and so overwrite it, only once all its readers are done.
void hold_table_until_read(const Tiler& tiler, const View& rows_read) {
  TaskBuilder builder = tiler.begin_task();
  for (const Segment& segment : rows_read.segments()) builder.await(segment.task);
  // Only a store keeps a task from being dropped as dead.
  const Ref token = builder.result(1);
  builder.emit(fill_op(token, 0, builder.bytes(1)));
  builder.emit(store_op(tiler.reserve_global(1), token, builder.bytes(1)));
  builder.finish({.part = tiler.first_loader()});
}

}  // namespace

View lower_gather(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const ValueId table = node.operands[0];
  const int64_t rows = tiler.graph().shape(table)[0];
  const int64_t width = element_count(tiler.graph().shape(table)) / rows;
  const Tiler indexer = tiler.at_width(std::max<int64_t>(tiler.bits(), tiler.graph()[node.operands[1]].type.bits));
  const View& indices = indexer.view(node.operands[1]);

  const std::optional<int64_t> constant = tiler.table_address(table);
  const int64_t address = constant ? *constant : tiler.reserve_table(rows * width);
  const std::vector<TaskId> stores =
      constant ? std::vector<TaskId>{} : tiler.store_at(address, tiler.view(table), tiler.first_loader());
  const int64_t index_address = tiler.reserve_indices(value);
  const int64_t end = std::max(index_address + indices.size() * indexer.element_bytes(),
                               address + rows * width * tiler.element_bytes());
  if (end > kTablesEnd || tiler.has_values_beyond(kTablesEnd) || rows > limits::kExactInteger) {
    does_not_fit(
        "a table read by run-time indices must have at most 2^24 rows and lie in the first {} bytes of global memory; "
        "use a smaller table",
        kTablesEnd);
  }

  const int64_t total = indices.size() * width;
  const int64_t piece = std::clamp<int64_t>(tiler.grain(total, width) / width, 1, indexer.capacity()) * width;
  const auto read_rows = [&](TaskBuilder& builder, Span span, Ref result) {
    for (const TaskId store : stores) builder.await(store);
    const Span mine{span.begin / width, span.count / width};
    const int64_t row_bytes = builder.bytes(width);
    builder.set_width(indexer.bits());
    const Ref checked =
        checked_indices(builder, builder.contiguous(indices.select({mine})), mine.count, rows, row_bytes);
    builder.emit(store_op(index_address + builder.bytes(mine.begin), checked, builder.bytes(mine.count)));
    for (int64_t row = 0; row < mine.count; ++row) {
      const TableRowArgs place{.index_address = static_cast<int32_t>(index_address + builder.bytes(mine.begin + row)),
                               .table_address = static_cast<int32_t>(address)};
      builder.emit(table_row_op(result + row * row_bytes, place, row_bytes, tiler.bits()));
    }
  };
  // A stored table is in one chip's global memory only.
  View rows_read = tiler.produce(total, piece, read_rows,
                                 !constant && tiler.may_leave_first_chip() ? tiler.first_loader() : kNoPart);
  if (!constant) hold_table_until_read(tiler, rows_read);
  return rows_read;
}

}  // namespace pimcc
