// Attention over a cache. A head's blocks stay on their cores, and the run's keys, values and queries come to them, a
// few tokens at a time. With two blocks:
//
//            +--> block 0: append --> attend --+--> merge
//   encode --+                                 |
//            +--> block 1: append --> attend --+
#include <algorithm>

#include "passes/lower/attention_task.h"
#include "passes/lower/lowerings.h"
#include "passes/lower/state_keeper.h"
#include "scheduler/cost/guesses.h"
#include "scheduler/place/cache_layout.h"

namespace pimcc {
namespace {

using Moves = RowWindow::Moves;

class CachedAttention {
 public:
  CachedAttention(const Tiler& tiler, ValueId value, const StateKeeper& state)
      : tiler_(tiler),
        work_(tiler, value),
        layout_(tiler.graph(), value, tiler.chip()),
        blocks_(state.blocks_of(value)),
        code_format_(state.code_format()),
        fresh_{&tiler.view(tiler.graph()[value].operands[1]), &tiler.view(tiler.graph()[value].operands[2])},
        sizes_{work_.key_size, work_.value_size} {}

  View run() {
    const size_t per_head = blocks_.size() / work_.heads;
    for (int64_t head = 0; head < work_.heads; ++head) attend_head(head, blocks_.subspan(head * per_head, per_head));
    return View(pieces_);
  }

 private:
  /// The tokens of a box go on together, so that a token need not wait for later ones. But a spilled block is loaded
  /// anew for each group.
  int64_t tokens_in_group(std::span<const KeptBlock> blocks) const {
    const auto is_spilled = [](const KeptBlock& block) { return block.spilled_to.has_value(); };
    int64_t tokens = work_.tokens;
    if (std::ranges::any_of(blocks, is_spilled)) return std::min(tokens, work_.most_queries(tiler_));
    for (const LayerPlan& layer : tiler_.plan().layers) tokens = std::min(tokens, layer.lowering.box[0]);
    return std::min(tokens, work_.most_queries(tiler_));
  }

  void attend_head(int64_t head, std::span<const KeptBlock> blocks) {
    const int64_t group = tokens_in_group(blocks);
    std::vector<TaskId> appended(blocks.size(), kNoTask);
    for (int64_t first = 0; first < work_.tokens; first += group) {
      const Span tokens{first, std::min(group, work_.tokens - first)};
      // With one block, its own core encodes them.
      const PartId part = blocks.size() == 1 ? blocks[0].part : kNoPart;
      std::array<TaskId, 2> encoded{kNoTask, kNoTask};
      if (layout_.code_bits() != 0)
        encoded = {encode(head, tokens, CacheLayout::kKeys, part), encode(head, tokens, CacheLayout::kValues, part)};
      for (size_t index = 0; index < blocks.size(); ++index)
        appended[index] = append(blocks[index], tokens, encoded, appended[index]);
      for (const Span queries : queries_of(head, tokens)) {
        std::vector<TaskId> tasks;
        for (size_t index = 0; index < blocks.size(); ++index)
          tasks.push_back(attend(blocks[index], appended[index], tokens, queries, blocks.size() > 1));
        const TaskId whole =
            tasks.size() == 1 ? tasks[0] : merge_blocks(tiler_, tasks, queries.count, work_.value_size);
        pieces_.push_back({whole, {{queries.begin * work_.value_size, queries.count * work_.value_size}}});
      }
    }
  }

  /// In stretches that one task takes.
  std::vector<Span> queries_of(int64_t head, Span tokens) const {
    const bool takes_all = tokens.count == work_.tokens;
    const int64_t stride = takes_all ? work_.most_queries(tiler_) : work_.tokens;
    std::vector<Span> stretches;
    for (int64_t first = tokens.begin; first < work_.head_queries; first += stride) {
      const int64_t count = takes_all ? std::min(stride, work_.head_queries - first) : tokens.count;
      stretches.push_back({head * work_.head_queries + first, count});
    }
    return stretches;
  }

  Ref fresh_row(TaskBuilder& builder, int64_t array, int64_t head, int64_t token) const {
    return builder.contiguous(fresh_[array]->select({{(head * work_.tokens + token) * sizes_[array], sizes_[array]}}));
  }

  static Ref largest_magnitude(TaskBuilder& builder, Ref row, int64_t size) {
    const Ref work = builder.scratch(size);
    builder.vector(Opcode::Vvsub, work, builder.filled(0, size), row, size);
    builder.vector(Opcode::Vvmax, work, work, row, size);
    // The halves of an odd length overlap.
    for (int64_t left = size; left > 1; left = ceil_div(left, 2))
      builder.vector(Opcode::Vvmax, work, work, work + builder.bytes(left / 2), ceil_div(left, 2));
    return work;
  }

  /// The result has each token's scale, and then each one's codes.
  TaskId encode(int64_t head, Span tokens, int64_t array, PartId part) const {
    TaskBuilder builder = tiler_.begin_task();
    const int64_t size = sizes_[array];
    const int32_t bits = layout_.code_bits();
    const int64_t scale_bytes = builder.bytes(tokens.count);
    const int64_t row_bytes = size * bytes_for_bits(bits);
    const Ref result = builder.result_bytes(scale_bytes + tokens.count * row_bytes,
                                            {.rest = bits, .head = builder.bits(), .head_bytes = scale_bytes});
    for (int64_t index = 0; index < tokens.count; ++index) {
      const Ref row = fresh_row(builder, array, head, tokens.begin + index);
      const Ref largest = largest_magnitude(builder, row, size);
      builder.vector(Opcode::Vvdiv, largest, largest, builder.filled((1 << (bits - 1)) - 1, 1), 1);
      const Ref scale = result + builder.bytes(index);
      builder.emit(fill_op(scale, 1, builder.bytes(1)));  // for a row of zeros
      builder.vector(Opcode::Vvsel, scale, largest, largest, 1);
      const Ref scaled = builder.scratch(size);
      builder.vector(Opcode::Vmv, scaled, scale, {}, size, 0);
      builder.vector(Opcode::Vvdiv, scaled, row, scaled, size);
      builder.emit(vector_op(Opcode::Vencode, result + scale_bytes + index * row_bytes, scaled, {}, size,
                             {builder.bits(), bits}, code_format_));
    }
    return builder.finish({.part = part});
  }

  CacheLayout::Place place_in(const KeptBlock& block, int64_t array) const {
    return layout_.place_of(array, block.count, !block.spilled_to);
  }

  Ref kept_locally(TaskBuilder& builder, const KeptBlock& block, int64_t array) const {
    const CacheLayout::Place place = place_in(block, array);
    return builder.state_bytes(block.address + place.offset, block.count * place.row_bytes, place.packed_bits);
  }

  /// Every block is offered every token, and takes those whose position it holds.
  TaskId append(const KeptBlock& block, Span tokens, const std::array<TaskId, 2>& encoded, TaskId earlier) const {
    TaskBuilder builder = tiler_.begin_task();
    for (int64_t array = 0; array < layout_.arrays(); ++array) {
      const CacheLayout::Place place = place_in(block, array);
      const Ref home = block.spilled_to ? Ref{} : kept_locally(builder, block, array);
      const int64_t first_byte = array < CacheLayout::kKeyScales ? builder.bytes(tokens.count) : 0;
      for (int64_t index = 0; index < tokens.count; ++index) {
        const Ref row = layout_.code_bits() == 0
                            ? fresh_row(builder, array, block.head, tokens.begin + index)
                            : TaskBuilder::result_of(encoded[array % 2], first_byte + index * place.row_bytes);
        const RowWindow window{static_cast<int32_t>(tokens.begin + index - block.first), 1,
                               static_cast<int32_t>(block.count),
                               block.spilled_to ? Moves::GlobalAddress : Moves::Result, work_.sequence_of(block.head)};
        builder.emit(block.spilled_to ? store_op(block.address + place.offset, row, place.row_bytes, place.bits)
                                      : copy_op(home, row, place.row_bytes, place.bits),
                     window);
      }
    }
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    return builder.finish(
        {.part = block.part, .after = earlier == kNoTask ? std::vector<TaskId>{} : std::vector{earlier}});
  }

  /// Of a spilled block, the rows up to the last of the tokens are loaded.
  Ref bring(TaskBuilder& builder, const KeptBlock& block, int64_t array, Span tokens) const {
    if (array >= layout_.arrays()) return {};
    if (!block.spilled_to) return kept_locally(builder, block, array);
    const CacheLayout::Place place = place_in(block, array);
    const int64_t bytes = block.count * place.row_bytes;
    const Ref copy = builder.scratch_bytes(bytes);
    const auto context = static_cast<int32_t>(work_.how.context);
    const RowWindow filled{static_cast<int32_t>(tokens.begin + tokens.count - block.first) - context, context,
                           static_cast<int32_t>(block.count), Moves::Nothing, work_.sequence_of(block.head)};
    builder.emit(load_op(copy, block.address + place.offset, bytes, place.bits), filled);
    return copy;
  }

  TaskId attend(const KeptBlock& block, TaskId appended, Span tokens, Span queries, bool more_blocks) const {
    TaskBuilder builder = tiler_.begin_task();
    const auto at_hand = [&](CacheLayout::Array array) { return bring(builder, block, array, tokens); };
    const KeysAndValues rows{at_hand(CacheLayout::kKeys), at_hand(CacheLayout::kValues),
                             at_hand(CacheLayout::kKeyScales), at_hand(CacheLayout::kValueScales), layout_.code_bits()};
    AttentionTask(builder, work_, queries, {block.first, block.count}, more_blocks).on_vector_unit(rows);
    return builder.finish({.part = block.part, .after = {appended}});
  }

  const Tiler& tiler_;
  AttentionWork work_;
  CacheLayout layout_;
  std::span<const KeptBlock> blocks_;
  int32_t code_format_;
  std::array<const View*, 2> fresh_;  // the run's keys and values
  std::array<int64_t, 2> sizes_;
  std::vector<View::Piece> pieces_;
};

}  // namespace

View lower_cached_attention(const Tiler& tiler, ValueId value, const StateKeeper& state) {
  return CachedAttention(tiler, value, state).run();
}

}  // namespace pimcc
