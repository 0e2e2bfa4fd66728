// Attention. A head's keys are cut into blocks, and its queries into groups. A task takes one group and one block from
// the dot products to the weighted values, so no score ever leaves a core. The blocks are gathered once and travel to
// the groups, which spread over the chip. lower_cached_attention.cpp has the blocks of a cache, which stay where they
// are.
#include <algorithm>

#include "ir/base/arithmetic.h"
#include "passes/lower/attention_task.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

/// Makes the tasks for a group of queries, one for each block.
using AttendGroup = std::function<std::vector<TaskId>(Span queries)>;

void attend_head(const Tiler& tiler, const AttentionWork& work, int64_t head, int64_t group, const AttendGroup& attend,
                 std::vector<View::Piece>& pieces) {
  for (int64_t first = 0; first < work.head_queries; first += group) {
    const Span queries{head * work.head_queries + first, std::min(group, work.head_queries - first)};
    const std::vector<TaskId> blocks = attend(queries);
    const TaskId whole = blocks.size() == 1 ? blocks[0] : merge_blocks(tiler, blocks, queries.count, work.value_size);
    pieces.push_back({whole, {{queries.begin * work.value_size, queries.count * work.value_size}}});
  }
}

Ref gathered(const Tiler& tiler, const View& rows, int64_t size, Span span, PartId part) {
  TaskBuilder builder = tiler.begin_task();
  builder.gather(builder.result(span.count * size), rows.select({{span.begin * size, span.count * size}}));
  return TaskBuilder::result_of(builder.finish({.part = part}));
}

/// Enough to share the work among all cores, but not so few that receiving a block takes longer than using it.
int64_t queries_in_group(const Tiler& tiler, const AttentionWork& work, int64_t block_keys) {
  const Costs costs(tiler.chip());
  const int64_t row = work.key_size + work.value_size;
  const double receive_ns = costs.transfer(block_keys * row * tiler.element_bytes(), costs.mean_flit());
  const double query_ns = real(block_keys) * (costs.vector(row, tiler.element_bytes(), 2) - costs.gap());
  const int64_t cores_per_block =
      std::max<int64_t>(1, tiler.chip().cores / (work.heads * ceil_div(work.keys, block_keys)));
  const auto worth = static_cast<int64_t>(receive_ns / std::max(query_ns, costs.gap()));
  return std::clamp<int64_t>(std::max(ceil_div(work.head_queries, cores_per_block), worth), 1,
                             work.most_queries(tiler));
}

}  // namespace

View lower_attention(const Tiler& tiler, ValueId value) {
  const Node& node = tiler.graph()[value];
  const AttentionWork work(tiler, value);
  const int64_t fitting = std::max<int64_t>(1, tiler.capacity() / std::max(work.key_size, work.value_size));
  const int64_t block_keys = ceil_div(work.keys, ceil_div(work.keys, fitting));
  const int64_t group = queries_in_group(tiler, work, block_keys);
  const int64_t groups = ceil_div(work.head_queries, group);
  const int64_t head_blocks = ceil_div(work.keys, block_keys);
  const auto part_for = [&](int64_t block, int64_t group_index) {
    return tiler.even_part(block * groups + group_index, work.heads * head_blocks * groups);
  };
  std::vector<View::Piece> pieces;
  for (int64_t head = 0; head < work.heads; ++head) {
    struct Gathered {
      int64_t index;  // among those of all heads
      Span span;
      Ref keys;
      Ref values;
    };
    std::vector<Gathered> blocks;
    for (int64_t first = 0; first < work.keys; first += block_keys) {
      const Span rows{head * work.keys + first, std::min(block_keys, work.keys - first)};
      const int64_t index = head * head_blocks + first / block_keys;
      blocks.push_back(
          {index,
           {first, rows.count},
           gathered(tiler, tiler.view(node.operands[1]), work.key_size, rows, part_for(index, groups / 3)),
           gathered(tiler, tiler.view(node.operands[2]), work.value_size, rows, part_for(index, 2 * groups / 3))});
    }
    const auto attend_blocks = [&](Span queries) {
      std::vector<TaskId> tasks;
      for (const Gathered& block : blocks) {
        TaskBuilder builder = tiler.begin_task();
        AttentionTask(builder, work, queries, block.span, blocks.size() > 1).on_vector_unit({block.keys, block.values});
        tasks.push_back(builder.finish({.part = part_for(block.index, queries.begin % work.head_queries / group)}));
      }
      return tasks;
    };
    attend_head(tiler, work, head, group, attend_blocks, pieces);
  }
  return View(pieces);
}

}  // namespace pimcc
