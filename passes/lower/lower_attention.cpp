// Attention. A head's keys are cut into blocks, and its queries into groups. A task takes one group and one block from
// the dot products to the weighted values, so no score ever leaves a core. With two blocks:
//
//   block 0:   append --> attend group 0 --+--> merge group 0
//   block 1:   append --> attend group 0 --+
//
// Only a cache is appended to. Its blocks stay on their cores, and the queries come to them. Without one, the blocks
// are gathered once and travel to the groups, which spread over the chip.
#include <algorithm>

#include "ir/base/arithmetic.h"
#include "passes/lower/attention_task.h"
#include "passes/lower/lowerings.h"
#include "passes/lower/state_keeper.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

using Moves = RowWindow::Moves;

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

int64_t most_queries(const Tiler& tiler, const AttentionWork& work) {
  return std::max<int64_t>(1, tiler.capacity() / std::max(work.key_size, work.value_size + 1));
}

class CachedAttention {
 public:
  CachedAttention(const Tiler& tiler, ValueId value)
      : tiler_(tiler), node_(tiler.graph()[value]), work_(tiler, value) {}

  View run(std::span<const KeptBlock> all_blocks) const {
    const size_t per_head = all_blocks.size() / work_.heads;
    const int64_t group =
        std::min(most_queries(tiler_, work_), guess::kPrefillBoxTokens * work_.head_queries / work_.tokens);
    std::vector<View::Piece> pieces;
    for (int64_t head = 0; head < work_.heads; ++head) {
      const std::span<const KeptBlock> blocks = all_blocks.subspan(head * per_head, per_head);
      std::vector<TaskId> appended;
      for (const KeptBlock& block : blocks) appended.push_back(append(block));
      const auto attend_blocks = [&](Span queries) {
        std::vector<TaskId> tasks;
        for (size_t index = 0; index < per_head; ++index)
          tasks.push_back(attend(blocks[index], appended[index], queries, per_head > 1));
        return tasks;
      };
      attend_head(tiler_, work_, head, group, attend_blocks, pieces);
    }
    return View(pieces);
  }

 private:
  /// The keys or the values of a block.
  struct Half {
    ValueId fresh;
    int64_t size;  // of a row
    int64_t address;
    int64_t bytes;
  };

  std::array<Half, 2> halves_of(const KeptBlock& block) const {
    const int64_t key_bytes = block.count * work_.key_size * tiler_.element_bytes();
    return {Half{node_.operands[1], work_.key_size, block.address, key_bytes},
            Half{node_.operands[2], work_.value_size, block.address + key_bytes, block.bytes - key_bytes}};
  }

  /// Every block is offered every token, and takes those whose position it holds.
  TaskId append(const KeptBlock& block) const {
    const std::array<Half, 2> halves = halves_of(block);
    const std::array<const View*, 2> fresh{&tiler_.view(halves[0].fresh), &tiler_.view(halves[1].fresh)};
    TaskBuilder builder = tiler_.begin_task();
    for (size_t index = 0; index < halves.size(); ++index) {
      const Half& half = halves[index];
      const int64_t row_bytes = builder.bytes(half.size);
      const Ref home = block.is_spilled ? Ref{} : builder.state_bytes(half.address, half.bytes);
      for (int64_t token = 0; token < work_.tokens; ++token) {
        const Ref row =
            builder.contiguous(fresh[index]->select({{(block.head * work_.tokens + token) * half.size, half.size}}));
        const RowWindow window{static_cast<int32_t>(token - block.first), 1, static_cast<int32_t>(block.count),
                               block.is_spilled ? Moves::GlobalAddress : Moves::Result};
        builder.emit(block.is_spilled ? store_op(half.address, row, row_bytes, builder.bits())
                                      : copy_op(home, row, row_bytes, builder.bits()),
                     window);
      }
    }
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    return builder.finish({.part = block.part});
  }

  /// Of a spilled block, the rows up to the run's last token are loaded.
  Ref bring(TaskBuilder& builder, const KeptBlock& block, const Half& half) const {
    if (!block.is_spilled) return builder.state_bytes(half.address, half.bytes);
    const Ref copy = builder.scratch_bytes(half.bytes);
    const auto context = static_cast<int32_t>(work_.how.context);
    const RowWindow filled{static_cast<int32_t>(work_.tokens - block.first) - context, context,
                           static_cast<int32_t>(block.count)};
    builder.emit(load_op(copy, half.address, half.bytes, builder.bits()), filled);
    return copy;
  }

  TaskId attend(const KeptBlock& block, TaskId appended, Span queries, bool more_blocks) const {
    TaskBuilder builder = tiler_.begin_task();
    const std::array<Half, 2> halves = halves_of(block);
    const Ref keys = bring(builder, block, halves[0]);
    const Ref values = bring(builder, block, halves[1]);
    AttentionTask(builder, work_, queries, {block.first, block.count}, more_blocks).on_vector_unit(keys, values);
    return builder.finish({.part = block.part, .after = {appended}});
  }

  const Tiler& tiler_;
  const Node& node_;
  AttentionWork work_;
};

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
                             most_queries(tiler, work));
}

}  // namespace

View lower_cached_attention(const Tiler& tiler, ValueId value, const StateKeeper& state) {
  return CachedAttention(tiler, value).run(state.blocks_of(value));
}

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
        AttentionTask(builder, work, queries, block.span, blocks.size() > 1).on_vector_unit(block.keys, block.values);
        tasks.push_back(builder.finish({.part = part_for(block.index, queries.begin % work.head_queries / group)}));
      }
      return tasks;
    };
    attend_head(tiler, work, head, group, attend_blocks, pieces);
  }
  return View(pieces);
}

}  // namespace pimcc
