// A product of two run-time tensors, as dot products on the vector unit: a row of them in one instruction.
#include "ir/base/arithmetic.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// Rows [first, first + count) of a tensor whose rows have `depth` elements, each cut to `slice`.
std::vector<Ref> fetch_rows(TaskBuilder& builder, const View& view, Span rows, int64_t depth, Span slice,
                            int64_t bits) {
  std::vector<Ref> refs;
  for (int64_t row = rows.begin; row < rows.begin + rows.count; ++row) {
    refs.push_back(builder.contiguous(view.select({{row * depth + slice.begin, slice.count}}), bits));
  }
  return refs;
}

void dot_all(TaskBuilder& builder, Ref dst, const std::vector<Ref>& left, const std::vector<Ref>& right, int64_t depth,
             OpWidths widths) {
  // So few rows at a time that their addresses stay in registers.
  constexpr size_t kBlock = 12;
  for (size_t first = 0; first < right.size(); first += kBlock) {
    for (size_t m = 0; m < left.size(); ++m) {
      for (size_t n = first; n < std::min(right.size(), first + kBlock); ++n) {
        const Ref place = dst + builder.bytes(static_cast<int64_t>(m * right.size() + n));
        builder.emit(vector_op(Opcode::Vvdmul, place, left[m], right[n], depth, widths));
      }
    }
  }
}

/// The results of one task.
struct DotTile {
  int64_t rows = 1;
  int64_t columns = 1;
};

/// Each task reads a share of one operand and much of the other, so it is the larger one that is shared out.
DotTile choose_tile(const Tiler& tiler, const Shape& shape, int64_t slice) {
  const int64_t batch = shape[0];
  const int64_t rows = shape[1];
  const int64_t columns = shape[2];
  const auto even = [&](int64_t most) { return ceil_div(columns, ceil_div(columns, most)); };
  const auto fitting_rows = [&](int64_t width) { return tiler.capacity() / std::max(slice, width); };
  const int64_t widest = even(tiler.capacity() / slice);
  // More tasks than this would spend longer on receiving the right operand than on using it.
  const Costs costs(tiler.chip());
  const double worth = costs.transfer(slice * widest * tiler.element_bytes(), costs.mean_flit()) /
                       (static_cast<double>(widest) * costs.vector(slice, tiler.element_bytes(), 2));
  const int64_t shared = std::max({ceil_div(batch * rows, tiler.chip().cores),
                                   ceil_div(guess::kFewestDotsPerTask, widest), static_cast<int64_t>(worth)});
  if (rows <= shared || columns <= rows) return {std::clamp<int64_t>(fitting_rows(widest), 1, shared), widest};
  const int64_t share = std::max(ceil_div(batch * columns, tiler.chip().cores), guess::kFewestChannels);
  const int64_t width = even(std::min(widest, share));
  return {std::clamp<int64_t>(fitting_rows(width), 1, rows), width};
}

}  // namespace

View lower_dot(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const int64_t batch = node.type.shape[0];
  const int64_t rows = node.type.shape[1];
  const int64_t columns = node.type.shape[2];
  const int64_t depth = tiler.graph().shape(node.operands[0])[2];
  const int64_t slice = std::min(depth, tiler.capacity());
  const DotTile tile = choose_tile(tiler, node.type.shape, slice);
  const int64_t task_rows = tile.rows;
  const int64_t task_columns = tile.columns;

  const bool by_rows = tiler.plan().uses(Optimization::RowProducts) && task_columns > 1 &&
                       batch * rows * columns >= guess::kFewestRowProducts;
  const int64_t weight_bits = node.is_digital_product() ? tiler.graph()[node.operands[1]].type.bits : 0;
  const Tiler right_tiler = weight_bits != 0 ? tiler.for_weights(weight_bits) : tiler;
  const View& left = tiler.view(node.operands[0]);
  // Every task of a batch reads all of the right operand, so it is gathered once and travels in large pieces.
  const View right =
      rows > task_rows ? right_tiler.consolidate(tiler.view(node.operands[1]),
                                                 std::max<int64_t>(1, task_columns / guess::kDotOperandPieces) * slice)
                       : tiler.view(node.operands[1]);
  std::vector<View::Piece> pieces;
  for (int64_t index = 0; index < batch; ++index) {
    for (int64_t row = 0; row < rows; row += task_rows) {
      for (int64_t column = 0; column < columns; column += task_columns) {
        const Span ms{index * rows + row, std::min(task_rows, rows - row)};
        const Span ns{index * columns + column, std::min(task_columns, columns - column)};
        TaskBuilder builder = tiler.begin_task();
        const Ref result = builder.result(ms.count * ns.count);
        for (int64_t begin = 0; begin < depth; begin += slice) {
          const Span part{begin, std::min(slice, depth - begin)};
          const Ref dst = begin == 0 ? result : builder.scratch(ms.count * ns.count);
          const std::vector<Ref> left_rows = fetch_rows(builder, left, ms, depth, part, tiler.bits());
          if (by_rows) {
            const Ref matrix = builder.contiguous(
                right.select(box_region(1, depth, {ns.begin, 0}, {ns.count, 1}, part.begin, part.count)),
                right_tiler.bits());
            for (int64_t m = 0; m < ms.count; ++m) {
              Op dots = rows_op(Opcode::Vdots, dst + builder.bytes(m * ns.count), left_rows[m], matrix, ns.count,
                                part.count, builder.bits());
              dots.weight_bits = static_cast<uint8_t>(weight_bits);
              builder.emit(dots);
            }
          } else {
            dot_all(builder, dst, left_rows, fetch_rows(builder, right, ns, depth, part, right_tiler.bits()),
                    part.count, {tiler.bits(), tiler.bits(), weight_bits});
          }
          if (begin > 0) builder.vector(Opcode::Vvadd, result, result, dst, ms.count * ns.count);
        }
        pieces.push_back({builder.finish(), box_region(1, columns, {ms.begin, 0}, {ms.count, 1}, column, ns.count)});
      }
    }
  }
  return View(pieces);
}

}  // namespace pimcc
