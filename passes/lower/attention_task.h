// The inside of an attention task: some queries of one head meet one block of its keys and values.
#pragma once

#include <optional>

#include "passes/lower/tiler.h"

namespace pimcc {

/// The sizes and operands of an attention node.
struct AttentionWork {
  AttentionWork(const Tiler& tiler, ValueId value);

  /// The bias of a query for those keys. Queries count on through all heads.
  Segments bias_of(int64_t query, Span keys) const;

  int32_t sequence_of(int64_t head) const { return static_cast<int32_t>(head / (heads / how.sequences)); }
  /// In one task.
  int64_t most_queries(const Tiler& tiler) const;

  Attending how;
  int64_t heads;
  int64_t tokens;
  int64_t head_queries;  // for each token, one for each head of the queries that shares this one
  int64_t keys;          // that the node brings, for each head
  int64_t key_size;
  int64_t value_size;
  Shape bias_shape;
  const View& queries;
  const View& bias;
  bool has_bias;
  Segment cap;
};

/// A block in the local memory, row by row.
struct KeysAndValues {
  Ref keys;
  Ref values;
  Ref key_scales;  // unused unless the rows are codes
  Ref value_scales;
  int32_t code_bits = 0;
};

/// Fills a task's result: a row of weighted values for each query. Where the head has `more_blocks`, each query's
/// log-sum-exp follows, by which merge_blocks() weighs the blocks.
class AttentionTask {
 public:
  AttentionTask(TaskBuilder& builder, const AttentionWork& work, Span queries, Span keys, bool more_blocks);

  void on_vector_unit(const KeysAndValues& block);

  Ref query(int64_t row) const;
  Ref output(int64_t row) const { return result_ + builder_.bytes(row * work_.value_size); }
  /// Turns a query's dot products with all keys into its weights, in place.
  void weigh(int64_t row, Ref scores) { weigh(row, scores, keys_.count, std::nullopt); }

 private:
  /// The cache's rows that the query sees.
  std::optional<RowWindow> window_of(int64_t row) const;
  Ref bias(int64_t row);
  void weigh(int64_t row, Ref scores, int64_t count, const std::optional<RowWindow>& window);
  void emit(const Op& op, std::optional<RowWindow> window, RowWindow::Moves moves = RowWindow::Moves::Nothing);

  TaskBuilder& builder_;
  const AttentionWork& work_;
  Span queries_;
  Span keys_;
  Ref result_;
  Ref totals_;  // unused if this is the only block
  Ref caps_;
  Ref bias_;
  Segments bias_source_;  // of bias_
};

/// The task that joins those of a head's blocks, for so many queries.
TaskId merge_blocks(const Tiler& tiler, const std::vector<TaskId>& blocks, int64_t queries, int64_t value_size);

}  // namespace pimcc
