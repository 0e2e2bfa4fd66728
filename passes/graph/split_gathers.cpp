#include "ir/base/arithmetic.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewrite.h"

namespace pimcc {

// Row i becomes the rows i * pieces + j. A negative index stays valid, and one out of range stays out of range.
void split_gathers(Graph& graph, int64_t longest_row) {
  rewrite(graph, [&](const Node& node, ValueId, const std::vector<Value>& values) -> Value {
    if (node.prim != Prim::Gather) return {};
    const Value &table = values[node.operands[0]], &indices = values[node.operands[1]];
    const int64_t rows = table.dim(0), width = table.size() / rows, count = indices.size();
    if (width <= longest_row) return {};
    const int64_t pieces = ceil_div(width, longest_row), piece = ceil_div(width, pieces);
    const Value padded = ops::pad(ops::reshape(table, {rows, width}), {0, 0}, {0, pieces * piece - width}, 0);
    const Value firsts = ops::relabel(ops::reshape(indices, {count, 1}), DType::I64) * ops::integers({pieces});
    const Value gathered =
        ops::gather(ops::reshape(padded, {rows * pieces, piece}), firsts + ops::integers(integer_range(0, pieces)));
    return ops::reshape(ops::slice(ops::reshape(gathered, {count, pieces * piece}), 1, 0, width), node.type.shape);
  });
}

}  // namespace pimcc
