#include "passes/lower/task_builder.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/code/streams.h"
#include "passes/lower/program_size.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

// Until finish(), ids from kFirstLocal downwards are the task's own buffers, and ids from 0 are tasks.
constexpr BufferId kFirstLocal = -2;

/// What most often tells bodies apart whose buffers are used alike.
int64_t distinguishing_argument(const Op& op) {
  if (const auto* global = std::get_if<GlobalArgs>(&op.args)) return global->address();
  if (const auto* matrix = std::get_if<MatrixArgs>(&op.args)) return matrix->group + op.nest;
  if (const auto* row = std::get_if<TableRowArgs>(&op.args)) return row->index_address;
  return 0;
}

uint64_t hash_body(const Body& body) {
  uint64_t hash = body.buffers.size();
  for (const Buffer& buffer : body.buffers) hash += buffer.is_ring() ? buffer.address : 0;
  for (const Op& op : body.ops) {
    for (const int64_t field : {int64_t{op.len}, int64_t{op.dst.offset}, int64_t{op.a.offset}, int64_t{op.a.buffer},
                                int64_t{op.b.offset} + op.window, distinguishing_argument(op)}) {
      hash = (hash ^ static_cast<uint64_t>(field)) * 0x100000001b3;
    }
  }
  return hash;
}

bool same_body(const Body& a, const Body& b) {
  return a.operands == b.operands && a.ops == b.ops &&
         std::equal(a.buffers.begin(), a.buffers.end(), b.buffers.begin(), b.buffers.end(),
                    [](const Buffer& x, const Buffer& y) {
                      return x.bytes == y.bytes && x.address == y.address && x.packed_bits == y.packed_bits;
                    });
}

}  // namespace

int64_t ResultWidths::widest_in(const Selection& selection) const {
  const bool has_head = selection.front().begin < head_bytes;
  const bool has_rest = selection.back().end > head_bytes;
  return std::max(has_head ? head : 0, has_rest ? rest : 0);
}

TaskStore::TaskStore(const Chip& chip, const Plan& plan) : packs_messages_(plan.uses(Optimization::MessagePacking)) {
  module_.staged = plan.staged;
  module_.prefers_dcp = plan.scheduler == SchedulerKind::Dcp;
  module_.region_cores = plan.region_cores;
  module_.placed = !plan.refine_placement;
  module_.image.chip = chip;
  module_.image.differential = chip.device.differential;
  module_.image.cores.resize(chip.cores);
}

Operand TaskStore::operand(TaskId task, const Selection& selection) {
  const auto [entry, is_new] = selections_.try_emplace(selection, module_.selections.size());
  if (is_new) module_.selections.push_back(selection);
  const int64_t bits = std::min<int64_t>(result_widths_[task].widest_in(selection), kByteBits);
  return {task, entry->second, static_cast<int32_t>(bits)};
}

int32_t TaskStore::window(const RowWindow& wanted) {
  const auto [entry, is_new] = windows_.try_emplace(wanted, windows_.size() + 1);
  if (is_new) module_.image.windows.push_back(wanted);
  return entry->second;
}

int32_t TaskStore::nest(const LoopNest& wanted) {
  const auto [entry, is_new] = nests_.try_emplace(wanted, nests_.size());
  if (is_new) module_.image.nests.push_back(wanted);
  return entry->second;
}

TaskId TaskStore::add(Task task, Body body, ResultWidths widths) {
  ops_ += std::ssize(body.ops) + std::ssize(task.operands);
  check_op_count(static_cast<double>(ops_));
  const uint64_t hash = hash_body(body);
  const auto [first, last] = bodies_.equal_range(hash);
  const auto known =
      std::find_if(first, last, [&](const auto& entry) { return same_body(module_.bodies[entry.second], body); });
  task.body = known != last ? known->second : static_cast<int32_t>(module_.bodies.size());
  if (known == last) {
    bodies_.emplace(hash, task.body);
    body.ops.shrink_to_fit();
    module_.bodies.push_back(std::move(body));
  }
  module_.tasks.push_back(std::move(task));
  result_widths_.push_back(widths);
  return static_cast<TaskId>(module_.tasks.size() - 1);
}

void TaskBuilder::set_width(int64_t bits) {
  bits_ = bits;
  element_bytes_ = bytes_for_bits(bits);
}

Ref TaskBuilder::scratch_bytes(int64_t count) {
  locals_.push_back({count});
  return {kFirstLocal - static_cast<BufferId>(locals_.size() - 1), 0};
}

Ref TaskBuilder::state_bytes(int64_t address, int64_t count, int32_t packed_bits) {
  const Ref ref = scratch_bytes(count);
  locals_.back().address = address;
  locals_.back().slots = 1;
  locals_.back().packed_bits = packed_bits;
  return ref;
}

Ref TaskBuilder::result_bytes(int64_t count, ResultWidths widths) {
  result_widths_ = widths;
  locals_[0].bytes = std::max(locals_[0].bytes, count);
  return {kFirstLocal, 0};
}

void TaskBuilder::vector(Opcode code, Ref dst, Ref a, Ref b, int64_t count, int64_t scalar) {
  emit(vector_op(code, dst, a, b, count, {bits_, bits_}, scalar));
}

// Of the base instructions, only a product both keeps every value and changes the width.
void TaskBuilder::convert(Ref dst, Ref source, int64_t count, OpWidths widths) {
  const int64_t source_bytes = count * bytes_for_bits(widths.in);
  const Ref ones = scratch_bytes(source_bytes);
  emit(fill_op(ones, 1, source_bytes, widths.in));
  emit(vector_op(Opcode::Vvmul, dst, source, ones, count, widths));
}

Ref TaskBuilder::filled(int32_t value, int64_t count) {
  const Ref ref = scratch(count);
  emit(fill_op(ref, value, bytes(count), bits_));
  return ref;
}

void TaskBuilder::place(Ref dst, const Segment& segment) {
  if (segment.is_fill()) {
    emit(fill_op(dst, segment.offset, bytes(segment.count), bits_));
  } else if (segment.contiguous()) {
    copy(dst, at(segment), segment.count);
  } else {
    vector(Opcode::Vmv, dst, at(segment), {}, segment.count, segment.stride);
  }
}

/// The pieces of one source follow each other, so that they can become one repeated op.
void TaskBuilder::gather_by_source(Ref dst, const Segments& segments) {
  std::vector<std::pair<Segment, Ref>> pieces;
  for (const Segment& segment : segments) {
    pieces.emplace_back(segment, dst);
    dst = dst + bytes(segment.count);
  }
  std::ranges::stable_sort(pieces, {},
                           [](const auto& piece) { return std::pair(piece.first.task, piece.first.count); });
  for (const auto& [segment, target] : pieces) place(target, segment);
}

void TaskBuilder::gather(Ref dst, const Segments& segments) {
  if (chip().has_loops()) return gather_by_source(dst, segments);
  for (size_t index = 0; index < segments.size();) {
    const Segment& segment = segments[index];
    const int64_t size = bytes(segment.count);
    place(dst, segment);
    // Repeats, as of a bias over pixels, are made by doubling.
    int64_t repeats = 1;
    for (++index; index < segments.size() && segments[index] == segment; ++index) ++repeats;
    for (int64_t made = 1; made < repeats; made *= 2) {
      copy(dst + made * size, dst, std::min(made, repeats - made) * segment.count);
    }
    dst = dst + repeats * size;
  }
}

Ref TaskBuilder::contiguous(const Segments& segments) {
  if (segments.size() == 1 && segments[0].contiguous()) return at(segments[0]);
  int64_t count = 0;
  for (const Segment& segment : segments) count += segment.count;
  const Ref ref = scratch(count);
  gather(ref, segments);
  return ref;
}

std::vector<TaskBuilder::Read> TaskBuilder::merged_reads() const {
  std::vector<Read> reads;
  const auto add = [](std::vector<Read>& list, const Read& read) {
    Read* last = list.empty() ? nullptr : &list.back();
    if (last != nullptr && last->task == read.task && read.range.begin >= last->range.begin &&
        read.range.begin <= last->range.end) {
      last->range.end = std::max(last->range.end, read.range.end);
    } else {
      list.push_back(read);
    }
  };
  for (const TaskId task : awaited_) add(reads, {task, {0, 1}});
  for (const Op& op : ops_) {
    for (const OpSource which : kOpSources) {
      if (const BufferId task = (op.*which).buffer; task >= 0) add(reads, {task, read_range(op, which)});
    }
  }
  std::sort(reads.begin(), reads.end());
  std::vector<Read> merged;
  for (const Read& read : reads) add(merged, read);
  return merged;
}

/// One message with the gaps if they are small, else one with the ranges packed.
std::vector<Selection> TaskBuilder::choose_selections(const Selection& ranges, bool same_core) const {
  const ByteRange hull{ranges.front().begin, ranges.back().end};
  const int64_t wanted = selected_bytes(ranges);
  const int64_t tolerated_gaps = wanted / guess::kBytesPerGapByte + guess::kBytesWorthACopy * (std::ssize(ranges) - 1);
  if (same_core || hull.size() - wanted <= tolerated_gaps) return {{hull}};
  if (store_.packs_messages()) return {ranges};
  std::vector<Selection> separate;
  for (const ByteRange& range : ranges) separate.push_back({range});
  return separate;
}

TaskId TaskBuilder::finish(Task task) {
  task.layer = layer_;
  Body body;
  std::vector<Binding> bindings;
  const std::vector<Read> reads = merged_reads();
  for (size_t index = 0; index < reads.size();) {
    const TaskId source = reads[index].task;
    Selection ranges;
    for (; index < reads.size() && reads[index].task == source; ++index) ranges.push_back(reads[index].range);
    const SpatialModule& module = store_.module();
    const bool is_resident_input = chip().resident.io && module.is_resident(source) &&
                                   module.bodies[module.tasks[source].body].ops.back().code == Opcode::Vencode;
    const bool same_core = is_resident_input || (task.part != kNoPart && module.tasks[source].part == task.part);
    for (const Selection& selection : choose_selections(ranges, same_core)) {
      Ref place{body.operands++, 0};
      for (const ByteRange& range : selection) {
        bindings.push_back({{source, range}, place});
        place = place + range.size();
      }
      body.buffers.push_back({place.offset});
      task.operands.push_back(store_.operand(source, selection));
    }
  }
  body.buffers.insert(body.buffers.end(), locals_.begin(), locals_.end());
  for (Op& op : ops_) {
    for_each_ref(op, [&](Ref& ref) {
      if (ref.buffer < 0) {
        ref.buffer = body.operands + kFirstLocal - ref.buffer;
        return;
      }
      const auto binding = std::partition_point(bindings.begin(), bindings.end(), [&](const Binding& b) {
        return b.read.task < ref.buffer || (b.read.task == ref.buffer && b.read.range.end <= ref.offset);
      });
      ref = binding->place + (ref.offset - binding->read.range.begin);
    });
  }
  body.ops = std::move(ops_);
  if (chip().has_loops()) {
    roll_repeats(body.ops);
    lay_pipes(body.ops, body.buffers, body.operands + 1, chip());
  }
  return store_.add(std::move(task), std::move(body), result_widths_);
}

}  // namespace pimcc
