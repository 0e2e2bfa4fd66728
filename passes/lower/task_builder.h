// Writes one task: ops that read other tasks' results directly, from which its operands and its body follow.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "ir/base/arithmetic.h"
#include "ir/plan/plan.h"
#include "passes/lower/view.h"

namespace pimcc {

/// The widths of the elements in a task's result: `head` in its first `head_bytes`, and `rest` after them.
struct ResultWidths {
  int64_t rest = kByteBits;
  int64_t head = kByteBits;
  int64_t head_bytes = 0;

  int64_t widest_in(const Selection& selection) const;
};

/// The module under construction. Identical bodies and selections are stored once.
class TaskStore {
 public:
  TaskStore(const Chip& chip, const Plan& plan);

  SpatialModule& module() { return module_; }
  const Chip& chip() const { return module_.chip(); }
  bool packs_messages() const { return packs_messages_; }

  TaskId add(Task task, Body body, ResultWidths widths);
  /// For Op::window.
  int32_t window(const RowWindow& wanted);
  /// For Op::nest.
  int32_t nest(const LoopNest& wanted);
  Operand operand(TaskId task, const Selection& selection);

 private:
  SpatialModule module_;
  bool packs_messages_;
  std::map<Selection, int32_t> selections_;
  std::map<RowWindow, int32_t> windows_;
  std::map<LoopNest, int32_t> nests_;
  std::unordered_multimap<uint64_t, int32_t> bodies_;
  std::vector<ResultWidths> result_widths_;  // by task
  int64_t ops_ = 0;
};

/// In a task under construction, a Ref names either a scratch buffer or the result of an earlier task.
/// Counts are in elements, of the builder's width unless an op is given another.
class TaskBuilder {
 public:
  TaskBuilder(TaskStore& store, int32_t layer, int64_t bits) : store_(store), layer_(layer) { set_width(bits); }

  /// For the ops and buffers from now on.
  void set_width(int64_t bits);
  static Ref result_of(TaskId task, int64_t byte = 0) { return {task, static_cast<int32_t>(byte)}; }
  const Chip& chip() const { return store_.chip(); }
  int64_t bits() const { return bits_; }
  int64_t bytes(int64_t count) const { return count * element_bytes_; }
  Ref at(const Segment& segment) const { return result_of(segment.task, bytes(segment.offset)); }

  Ref scratch(int64_t count) { return scratch_bytes(bytes(count)); }
  Ref scratch_bytes(int64_t count);
  /// A piece of the state of the task's core.
  Ref state_bytes(int64_t address, int64_t count, int32_t packed_bits = 0);
  /// The task's own result, of at least this size.
  Ref result_bytes(int64_t count, ResultWidths widths = {});
  Ref result(int64_t count) { return result_bytes(bytes(count), {.rest = bits_}); }

  void emit(const Op& op) { ops_.push_back(op); }
  /// The op has the sizes of a full window.
  void emit(Op op, const RowWindow& window) {
    op.window = store_.window(window);
    emit(op);
  }
  /// On the task's groups, from the first.
  void loop(Ref dst, Ref source, const LoopNest& nest, OpWidths widths) {
    emit(mloop_op(dst, source, nest, store_.nest(nest), widths));
  }
  /// `b` is unused where the instruction has one source; `scalar` is its stride or bound.
  void vector(Opcode code, Ref dst, Ref a, Ref b, int64_t count, int64_t scalar = 0);
  /// Copies elements to another width.
  void convert(Ref dst, Ref source, int64_t count, OpWidths widths);
  void copy(Ref dst, Ref source, int64_t count) { emit(copy_op(dst, source, bytes(count), bits_)); }
  Ref filled(int32_t value, int64_t count);
  /// Copies the segments to `dst`, back to back.
  void gather(Ref dst, const Segments& segments);
  /// The segments in one piece: where they lie if they already are, else gathered into scratch.
  Ref contiguous(const Segments& segments);
  /// The same for elements of another width, with as many bytes.
  Ref contiguous(const Segments& segments, int64_t bits) {
    const int64_t own = std::exchange(bits_, bits);
    const Ref place = contiguous(segments);
    bits_ = own;
    return place;
  }

  /// Makes a message from the task precede this one, so that its stores are visible here.
  void await(TaskId task) { awaited_.push_back(task); }

  /// `task` gives the placement; its body, layer and operands are filled in.
  TaskId finish(Task task = {});

 private:
  struct Read {
    TaskId task;
    ByteRange range;
    auto operator<=>(const Read&) const = default;
  };
  /// A range of a task's result, and where the body finds it.
  struct Binding {
    Read read;
    Ref place;
  };

  void place(Ref dst, const Segment& segment);
  void gather_by_source(Ref dst, const Segments& segments);
  std::vector<Read> merged_reads() const;
  std::vector<Selection> choose_selections(const Selection& ranges, bool same_core) const;

  TaskStore& store_;
  int32_t layer_;
  int64_t bits_ = 0;
  int64_t element_bytes_ = 0;
  std::vector<Buffer> locals_ = std::vector<Buffer>(1, Buffer{1});  // the result, then scratch
  ResultWidths result_widths_;
  std::vector<Op> ops_;
  std::vector<TaskId> awaited_;
};

}  // namespace pimcc
