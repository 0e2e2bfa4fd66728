// Reductions and softmax. A long axis is reduced in rounds, each of which shortens it by what one task can hold.
#include "ir/base/arithmetic.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// A tensor as [outer, length, inner], reduced over the middle.
struct Reduction {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  Opcode code = Opcode::Vvadd;
  std::optional<Segment> scale;  // of the final result
};

/// Folds `rows` rows of `width` onto themselves until one is left, at `dst`.
void fold_rows(TaskBuilder& builder, Opcode code, Ref dst, Ref source, int64_t rows, int64_t width) {
  if (rows == 1) return builder.copy(dst, source, width);
  const Ref work = rows > 3 ? builder.scratch(rows / 2 * width) : dst;
  for (; rows > 1; rows /= 2) {
    const int64_t half = rows / 2 * width;
    const Ref target = rows <= 3 ? dst : work;
    builder.vector(code, target, source, source + builder.bytes(half), half);
    if (rows % 2 == 1) builder.vector(code, target, target, source + builder.bytes(2 * half), width);
    source = target;
  }
}

/// Reduces blocks of the axis, and sets `length` to their number.
View reduce_round(const Tiler& tiler, const View& input, Reduction& reduction) {
  const auto [outer, length, inner] = std::tuple(reduction.outer, reduction.length, reduction.inner);
  // Follow the producers where they split the inner axis.
  const int64_t natural = input.segments()[0].count >= guess::kFewestChannels ? input.segments()[0].count : inner;
  const int64_t width = std::clamp<int64_t>(tiler.capacity() / std::min(length, guess::kFewestRowsReduced), 1,
                                            std::min({inner, natural, guess::kWidestReduction}));
  const int64_t wanted = inner == 1 ? length
                                    : std::max(guess::kFewestRowsReduced,
                                               tiler.grain(input.size(), 1) * guess::kGrainsKeptTogether / width);
  const int64_t blocks = ceil_div(length, std::max<int64_t>(2, std::min(wanted, tiler.capacity() / width)));
  const int64_t block = ceil_div(length, blocks);
  const int64_t rows = outer * blocks;
  const int64_t task_rows = std::max<int64_t>(1, tiler.grain(input.size(), 1) / (block * width));

  std::vector<View::Piece> pieces;
  for (int64_t first = 0; first < rows; first += task_rows) {
    for (int64_t column = 0; column < inner; column += width) {
      const int64_t count = std::min(width, inner - column);
      const int64_t end = std::min(rows, first + task_rows);
      TaskBuilder builder = tiler.begin_task();
      const Ref result = builder.result((end - first) * count);
      const bool dots = inner == 1 && reduction.code == Opcode::Vvadd;
      const Ref ones = dots ? builder.filled(1, block) : Ref{};
      for (int64_t row = first; row < end; ++row) {
        const int64_t begin = length * (row % blocks) / blocks;
        const int64_t taken = length * (row % blocks + 1) / blocks - begin;
        const Ref source = builder.contiguous(
            input.select(box_region(1, inner, {row / blocks * length + begin, 0}, {taken, 1}, column, count)));
        const Ref dst = result + builder.bytes((row - first) * count);
        if (dots) {
          builder.vector(Opcode::Vvdmul, dst, source, ones, taken);
        } else {
          fold_rows(builder, reduction.code, dst, source, taken, count);
        }
      }
      if (blocks == 1 && reduction.scale) {
        const int64_t elements = (end - first) * count;
        builder.vector(Opcode::Vvmul, result, result, builder.contiguous({reduction.scale->part(0, elements, 0)}),
                       elements);
      }
      pieces.push_back({builder.finish(), box_region(1, inner, {first, 0}, {end - first, 1}, column, count)});
    }
  }
  reduction.length = blocks;
  return View(pieces);
}

View reduce(const Tiler& tiler, const View& input, Reduction reduction) {
  View partial = reduce_round(tiler, input, reduction);
  while (reduction.length > 1) partial = reduce_round(tiler, partial, reduction);
  return partial;
}

/// For rows that no buffer holds.
View softmax_in_steps(const Tiler& tiler, const View& input, int64_t length) {
  const int64_t rows = input.size() / length;
  const auto with_row_totals = [&](const View& values, Opcode total, Opcode code) {
    const View totals = reduce(tiler, values, {rows, length, 1, total}).broadcast({rows, 1}, {rows, length});
    return tiler.produce(values.size(), tiler.capacity(), [&](TaskBuilder& builder, Span span, Ref result) {
      const Ref left = builder.contiguous(values.select({span}));
      builder.vector(code, result, left, builder.contiguous(totals.select({span})), span.count);
      if (code == Opcode::Vvsub) builder.vector(Opcode::Vexp, result, result, {}, span.count);
    });
  };
  return with_row_totals(with_row_totals(input, Opcode::Vvmax, Opcode::Vvsub), Opcode::Vvadd, Opcode::Vvdiv);
}

}  // namespace

View lower_reduction(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const std::span<const int64_t> shape = tiler.graph().shape(node.operands[0]);
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  const Opcode code = node.prim == Prim::ReduceMax    ? Opcode::Vvmax
                      : node.prim == Prim::ReduceProd ? Opcode::Vvmul
                                                      : Opcode::Vvadd;
  Reduction reduction{element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1)), code};
  const View& input = tiler.view(node.operands[0]);
  if (node.prim != Prim::ReduceMean) return reduce(tiler, input, reduction);
  const int64_t length = reduction.length;
  if (reduction.inner > 1 || length > tiler.capacity()) {
    reduction.scale = tiler.scalar(mean_scale(tiler.graph(), value));
    return reduce(tiler, input, reduction);
  }
  return tiler.produce(reduction.outer, tiler.grain(input.size(), length) / length,
                       [&](TaskBuilder& builder, Span span, Ref result) {
                         for (int64_t row = 0; row < span.count; ++row) {
                           const Ref source = builder.contiguous(input.select({{(span.begin + row) * length, length}}));
                           builder.vector(Opcode::Vavg, result + builder.bytes(row), source, {}, length, 1);
                         }
                       });
}

View lower_softmax(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const View& input = tiler.view(node.operands[0]);
  const int64_t length = node.type.shape.empty() ? 1 : node.type.shape.back();
  if (length > tiler.capacity()) return softmax_in_steps(tiler, input, length);
  return tiler.produce(input.size(), tiler.grain(input.size(), length),
                       [&](TaskBuilder& builder, Span span, Ref result) {
                         for (int64_t done = 0; done < span.count; done += length) {
                           builder.vector(Opcode::Vsoftmax, result + builder.bytes(done),
                                          builder.contiguous(input.select({{span.begin + done, length}})), {}, length);
                         }
                       });
}

}  // namespace pimcc
