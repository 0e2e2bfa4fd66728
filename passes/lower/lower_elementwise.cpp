// Element-wise nodes: as the tail of another node's tasks, or in tasks of their own.
#include <algorithm>

#include "ir/base/error.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

Opcode instruction_for(Prim prim) {
  switch (prim) {
    // clang-format off
    case Prim::Relu:    return Opcode::Vrelu;
    case Prim::Tanh:    return Opcode::Vtanh;
    case Prim::Sigmoid: return Opcode::Vsigm;
    case Prim::Exp:     return Opcode::Vexp;
    case Prim::Log:     return Opcode::Vlog;
    case Prim::Recip:   return Opcode::Vrecip;
    case Prim::Sqrt:    return Opcode::Vsqrt;
    case Prim::Erf:     return Opcode::Verf;
    case Prim::Round:   return Opcode::Vround;
    case Prim::Add:     return Opcode::Vvadd;
    case Prim::Sub:     return Opcode::Vvsub;
    case Prim::Mul:     return Opcode::Vvmul;
    case Prim::Div:     return Opcode::Vvdiv;
    case Prim::Max:     return Opcode::Vvmax;
    case Prim::Less:    return Opcode::Vvlt;
    // clang-format on
    default:
      bug("{} is not one instruction", prim_name(prim));
  }
}

struct Stretch {
  Ref ref;
  int64_t count;
};

/// An operand: one integer throughout, or stretches that an instruction can read where they lie.
struct Values {
  std::optional<int32_t> integer;
  std::vector<Stretch> stretches;
};

/// Whether the sources take turns so often that loops gather them with far fewer ops than there are stretches.
bool is_interleaved(const Segments& segments) {
  size_t turns = 0;
  for (size_t index = 1; index < segments.size(); ++index)
    turns += segments[index].task != segments[index - 1].task ? 1 : 0;
  return turns > guess::kSegmentsReadInPlace;
}

/// Computes nodes on `count` elements.
class NodeEmitter {
 public:
  NodeEmitter(TaskBuilder& builder, const Costs& costs, int64_t count)
      : builder_(builder), costs_(costs), count_(count) {}

  Values whole(Ref ref) const { return {std::nullopt, {{ref, count_}}}; }

  Values read(const Segments& segments) {
    if (segments.size() == 1 && segments[0].is_fill()) return {segments[0].offset, {}};
    if (builder_.chip().has_loops() && is_interleaved(segments)) return whole(builder_.contiguous(segments));
    // An instruction for each stretch is cheaper than a copy for each, unless doubling makes the copies few.
    const bool repeats =
        segments.size() > guess::kSegmentsReadInPlace && segments[1] == segments[2] && doubling_pays(segments[1].count);
    if (repeats || !std::all_of(segments.begin(), segments.end(), std::mem_fn(&Segment::contiguous))) {
      return whole(builder_.contiguous(segments));
    }
    Values values;
    for (const Segment& segment : segments) values.stretches.push_back({builder_.at(segment), segment.count});
    return values;
  }

  /// `dst` may be where an operand is.
  void compute(Prim prim, Ref dst, std::vector<Values> operands) {
    if (prim == Prim::Max || prim == Prim::Min) {
      if (operands[0].integer) std::swap(operands[0], operands[1]);
      if (const std::optional<int32_t> bound = operands[1].integer) {
        const Opcode code = prim == Prim::Min ? Opcode::Vrsu : *bound == 0 ? Opcode::Vrelu : Opcode::Vrsl;
        return unary(code, dst, operands[0], *bound);
      }
    }
    if (prim == Prim::Min) return minimum(dst, operands[0], operands[1]);
    if (prim == Prim::Select) return select(dst, operands);
    if (operands.size() == 1) return unary(instruction_for(prim), dst, operands[0]);
    binary(instruction_for(prim), dst, operands[0], operands[1]);
  }

  /// From the builder's width to the node's.
  void convert(const Node& node, Ref dst, const Values& source) {
    const Opcode code = node.prim == Prim::Encode ? Opcode::Vencode : Opcode::Vdecode;
    for (const Stretch& stretch : stretches(source)) {
      builder_.emit(vector_op(code, dst, stretch.ref, {}, stretch.count, {builder_.bits(), node.type.bits},
                              node.setup.arrays.code_format));
      dst = dst + stretch.count * bytes_for_bits(node.type.bits);
    }
  }

 private:
  bool doubling_pays(int64_t count) const {
    if (builder_.chip().has_loops()) return false;  // one repeated op does them all
    constexpr int64_t kRepeats = guess::kTypicalRepeats;
    const double apart =
        kRepeats * (costs_.vector(count, builder_.bytes(1), 2) + guess::kGapsPerStretch * costs_.gap());
    return costs_.copy(builder_.bytes(kRepeats * count)) + costs_.vector(kRepeats * count, builder_.bytes(1), 2) <
           apart;
  }

  std::vector<Stretch> stretches(const Values& values) {
    return values.integer ? whole(builder_.filled(*values.integer, count_)).stretches : values.stretches;
  }

  void unary(Opcode code, Ref dst, const Values& source, int32_t bound = 0) {
    for (const Stretch& stretch : stretches(source)) {
      if (code == Opcode::Lmv) {
        builder_.copy(dst, stretch.ref, stretch.count);
      } else {
        builder_.vector(code, dst, stretch.ref, {}, stretch.count, bound);
      }
      dst = dst + builder_.bytes(stretch.count);
    }
  }

  void binary(Opcode code, Ref dst, const Values& first, const Values& second) {
    std::vector<Stretch> left = stretches(first);
    std::vector<Stretch> right = stretches(second);
    for (auto a = left.begin(), b = right.begin(); a != left.end();) {
      const int64_t count = std::min(a->count, b->count);
      builder_.vector(code, dst, a->ref, b->ref, count);
      dst = dst + builder_.bytes(count);
      for (auto* stretch : {&a, &b}) {
        **stretch = {(*stretch)->ref + builder_.bytes(count), (*stretch)->count - count};
        if ((*stretch)->count == 0) ++*stretch;
      }
    }
  }

  /// -max(-a, -b), which is exact and needs no extension.
  void minimum(Ref dst, const Values& a, const Values& b) {
    const Values minus_one = whole(builder_.filled(-1, count_));
    const Ref other = builder_.scratch(count_);
    binary(Opcode::Vvmul, other, b, minus_one);
    binary(Opcode::Vvmul, dst, a, minus_one);
    binary(Opcode::Vvmax, dst, whole(dst), whole(other));
    binary(Opcode::Vvmul, dst, whole(dst), minus_one);
  }

  void select(Ref dst, const std::vector<Values>& operands) {
    const Ref chosen = builder_.scratch(count_);
    unary(Opcode::Lmv, chosen, operands[2]);
    binary(Opcode::Vvsel, chosen, operands[0], operands[1]);
    unary(Opcode::Lmv, dst, whole(chosen));
  }

  TaskBuilder& builder_;
  const Costs& costs_;
  int64_t count_;
};

/// One region for each task that the view draws on, so that no element has to travel; none if those are too small.
std::vector<Region> regions_by_source(const View& view, int64_t most) {
  if (view.size() < guess::kSmallestMeanSegment * std::ssize(view.segments())) return {};
  struct Open {
    size_t region;
    int64_t count;
  };
  std::vector<Region> regions;
  std::map<TaskId, Open> open;
  for (size_t index = 0; index < view.segments().size(); ++index) {
    const Segment& segment = view.segments()[index];
    for (int64_t done = 0; done < segment.count;) {
      const int64_t count = std::min(segment.count - done, most);
      auto entry = open.find(segment.task);
      if (entry == open.end() || entry->second.count + count > most) {
        entry = open.insert_or_assign(segment.task, Open{regions.size(), 0}).first;
        regions.emplace_back();
      }
      extend(regions[entry->second.region], {view.start(index) + done, count});
      entry->second.count += count;
      done += count;
    }
  }
  return view.size() < guess::kSmallestMeanRegion * std::ssize(regions) ? std::vector<Region>{} : regions;
}

}  // namespace

Tail::Tail(const Tiler& tiler, ValueId head, std::vector<ValueId> nodes)
    : graph_(tiler.graph()), costs_(tiler.chip()), head_(head), nodes_(std::move(nodes)) {
  ValueId latest = kNoValue;
  for (const ValueId node : nodes_) {
    const Shape& shape = graph_.shape(node);
    for (const ValueId operand : graph_[node].operands) {
      const Reading read = reading(node, operand);
      if (operand == head_ || outside_.contains(read) ||
          std::find(nodes_.begin(), nodes_.end(), operand) != nodes_.end())
        continue;
      const View& view = tiler.at_width(read.second).view(operand);
      const bool full = view.size() == element_count(shape);
      outside_[read] = full ? &view : &(broadcasts_[read] = view.broadcast(graph_.shape(operand), shape));
      if (full && operand > latest && graph_[operand].prim != Prim::Constant)
        std::tie(latest, leading_) = std::pair(operand, &view);
    }
  }
}

Tail::Reading Tail::reading(ValueId node, ValueId operand) const {
  return {operand, graph_[is_conversion(graph_[node].prim) ? operand : node].type.bits};
}

int64_t Tail::widest_bits() const {
  int64_t widest = result_bits();
  for (const ValueId node : nodes_) widest = std::max(widest, reading(node, graph_[node].operands[0]).second);
  return widest;
}

void Tail::apply(TaskBuilder& builder, const Region& region, Ref head, Ref dst) const {
  const int64_t count = element_count(region);
  if (nodes_.empty() && head != dst) builder.copy(dst, head, count);
  NodeEmitter emitter(builder, costs_, count);
  std::map<ValueId, Values> known{{head_, emitter.whole(head)}};
  std::map<Reading, Values> fetched;
  for (const ValueId node : nodes_) {
    const Node& own = graph_[node];
    const int64_t source_bits = reading(node, own.operands[0]).second;
    builder.set_width(source_bits);
    std::vector<Values> operands;
    for (const ValueId operand : own.operands) {
      const Reading read = reading(node, operand);
      if (!known.contains(operand) && !fetched.contains(read))
        fetched[read] = emitter.read(outside_.at(read)->select(region));
      operands.push_back(known.contains(operand) ? known[operand] : fetched[read]);
    }
    const Ref target = node == nodes_.back() ? dst : builder.scratch_bytes(count * bytes_for_bits(own.type.bits));
    if (is_conversion(own.prim)) {
      emitter.convert(own, target, operands[0]);
    } else {
      emitter.compute(own.prim, target, std::move(operands));
    }
    known[node] = emitter.whole(target);
  }
}

View lower_elementwise(const Tiler& tiler, ValueId last, const Tail& tail) {
  const Node& node = tiler.graph()[last];
  const int64_t total = element_count(node.type.shape);
  const Tiler widest = tiler.at_width(tail.widest_bits());
  const int64_t grain = widest.grain(total, node.type.shape.empty() ? 1 : node.type.shape.back());
  const View* leading = tail.leading_operand();
  std::vector<View::Piece> pieces;
  for (Region& region : leading == nullptr ? std::vector<Region>{}
                                           : regions_by_source(*leading, std::min(guess::kGrainsKeptTogether * grain,
                                                                                  widest.capacity()))) {
    TaskBuilder builder = tiler.begin_task();
    tail.apply(builder, region, {}, builder.result(element_count(region)));
    pieces.push_back({builder.finish(), std::move(region)});
  }
  if (!pieces.empty()) return View(pieces);
  return tiler.produce(total, grain,
                       [&](TaskBuilder& builder, Span span, Ref result) { tail.apply(builder, {span}, {}, result); });
}

}  // namespace pimcc
