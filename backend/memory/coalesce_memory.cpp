// One walk over each core's ops: a buffer gets the lowest free address at its first use and frees it after its last.
// When memory is full, the buffer whose next use is furthest away goes to global memory (Belady's rule).

#include <algorithm>
#include <deque>
#include <limits>
#include <set>
#include <utility>

#include "backend/memory/coalesce_memory.h"
#include "backend/memory/homes.h"
#include "ir/base/arithmetic.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

class FreeList {
 public:
  explicit FreeList(ByteRange free) : ranges_{free} {}

  /// kNoAddress if no range is large enough.
  int64_t take(int64_t bytes) {
    const auto range = std::find_if(ranges_.begin(), ranges_.end(), [&](ByteRange r) { return r.size() >= bytes; });
    if (range == ranges_.end()) return kNoAddress;
    const int64_t address = range->begin;
    range->begin += bytes;
    if (range->size() == 0) ranges_.erase(range);
    return address;
  }

  void give(ByteRange freed) {
    auto next = std::lower_bound(ranges_.begin(), ranges_.end(), freed);
    if (next != ranges_.end() && next->begin == freed.end) {
      freed.end = next->end;
      next = ranges_.erase(next);
    }
    if (next != ranges_.begin() && std::prev(next)->end == freed.begin) {
      std::prev(next)->end = freed.end;
    } else {
      ranges_.insert(next, freed);
    }
  }

 private:
  std::vector<ByteRange> ranges_;
};

constexpr int32_t kNever = std::numeric_limits<int32_t>::max();
constexpr int64_t kAddressable = std::numeric_limits<int32_t>::max();  // registers hold 32 bits

/// For each buffer, the widest element that any op reads from it or writes to it.
std::vector<int32_t> widest_elements(const CoreCode& code) {
  std::vector<int32_t> widest(code.buffers.size());
  const auto note = [&](Ref ref, int32_t bits) {
    if (ref.used()) widest[ref.buffer] = std::max(widest[ref.buffer], bits);
  };
  for (const Op& op : code.ops) {
    note(op.a, op.in_bits);
    note(op.b, op.code_bits() != 0 ? op.code_bits() : op.in_bits);
    note(op.dst, op.result_bits());
  }
  return widest;
}

/// What allocating one core leaves to be settled for the whole chip.
struct Allocation {
  std::vector<size_t> spill_ops;  // their addresses count from the core's own spill area
  int64_t spill_bytes = 0;
};

class Allocator {
 public:
  Allocator(const CoreCode& code, int64_t state_bytes, const Program& image, const CompileOptions& options,
            Allocation& allocation)
      : source_(code),
        image_(image),
        allocation_(allocation),
        state_bytes_(state_bytes),
        capacity_(std::min(image.chip->local_memory.bytes, kAddressable)),
        rest_(options.uses(Optimization::Overlap) ? std::min<int64_t>(image.chip->rob_size, 64) - 1 : 0),
        // Under pimsim-nn's rules, buffers that touch conflict.
        spacing_(rest_ > 0 && capacity_ >= 4096 ? 1 : 0),
        local_({state_bytes, capacity_}),
        states_(code.buffers.size()),
        bits_(widest_elements(code)) {}

  CoreCode run() {
    const std::vector<std::array<int32_t, 3>> next = next_uses();
    result_.ops.reserve(source_.ops.size());
    place_rings();
    find_pipes();
    for (now_ = 0; now_ < std::ssize(source_.ops); ++now_) {
      const Op& original = source_.ops[now_];
      while (!resting_.empty() && resting_.front().first + rest_ < now_) release_oldest();
      if (!bring_operands(original)) {
        // The op's own buffers stand in each other's way: start from an empty memory.
        for_each_ref(original, [&](Ref ref) { evict(ref.buffer); });
        if (!bring_operands(original)) refuse(original);
      }
      Op op = original;
      for_each_ref(op, [&](Ref& ref) { ref.buffer = states_[ref.buffer].resident; });
      result_.ops.push_back(op);
      if (original.dst.used()) states_[original.dst.buffer].dirty = true;
      size_t operand = 0;
      for_each_ref(original, [&](Ref ref) { reschedule(ref.buffer, next[now_][operand++]); });
    }
    return std::move(result_);
  }

 private:
  struct State {
    BufferId resident = kNoBuffer;  // in the result; each stay in local memory is a buffer of its own
    int32_t next_use = 0;
    int64_t spill_address = kNoAddress;
    bool dirty = false;
    bool is_pipe = false;
    int32_t lag = 0;  // of its ops
  };

  /// They outlive the round, so they stay where they are.
  void place_rings() {
    int64_t needed = state_bytes_;
    for (const Buffer& buffer : source_.buffers) {
      if (buffer.is_ring() && buffer.address == kNoAddress) needed += buffer.total_bytes() + spacing_;
    }
    if (real(needed) > guess::kRingMemoryShare * real(capacity_)) {
      does_not_fit(
          "the plan does not fit: a core would keep {} of its {} bytes for later rounds; lower 'samples_in_flight'",
          needed, capacity_);
    }
    for (size_t id = 0; id < states_.size(); ++id) {
      const Buffer& ring = source_.buffers[id];
      if (!ring.is_ring()) continue;
      const int64_t address = ring.address != kNoAddress ? ring.address : local_.take(ring.total_bytes() + spacing_);
      states_[id].resident = result_.add_buffer(ring.bytes, address);
      result_.buffers.back().slots = ring.slots;
      result_.buffers.back().packed_bits = ring.packed_bits;
    }
  }

  void find_pipes() {
    for (const Op& op : source_.ops) {
      if (op.pipes.result) states_[op.dst.buffer].is_pipe = true;
    }
  }

  /// Only one task's pipes are in use at a time, so they need little room, and are never spilled.
  void open_pipe(BufferId buffer) {
    const int64_t address = pipes_.take(bytes(buffer));
    if (address == kNoAddress) does_not_fit("a core's pipes need over {} addresses at a time", PipeAddress::kCount);
    states_[buffer].resident = result_.add_buffer(bytes(buffer), address);
    result_.buffers.back().is_pipe = true;
  }

  bool may_leave(BufferId buffer) const {
    return states_[buffer].resident != kNoBuffer && !states_[buffer].is_pipe && !source_.buffers[buffer].is_ring();
  }

  std::vector<std::array<int32_t, 3>> next_uses() const {
    std::vector<std::array<int32_t, 3>> next(source_.ops.size());
    std::vector<int32_t> upcoming(source_.buffers.size(), kNever);
    for (auto index = static_cast<int32_t>(source_.ops.size()) - 1; index >= 0; --index) {
      size_t operand = 0;
      for_each_ref(source_.ops[index], [&](Ref ref) { next[index][operand++] = upcoming[ref.buffer]; });
      for_each_ref(source_.ops[index], [&](Ref ref) { upcoming[ref.buffer] = index; });
    }
    return next;
  }

  int64_t bytes(BufferId buffer) const { return source_.buffers[buffer].bytes; }

  /// As it will lie in the local memory, but without an address.
  Buffer laid_out(BufferId buffer) const {
    const bool packs = image_.chip->packs_local_memory() && bits_[buffer] < kByteBits;
    return {.bytes = bytes(buffer), .packed_bits = packs ? bits_[buffer] : 0};
  }

  int64_t room_for(BufferId buffer) const { return laid_out(buffer).total_bytes() + spacing_; }

  ByteRange footprint(BufferId buffer) const {
    const int64_t address = result_.buffers[states_[buffer].resident].address;
    return {address, address + room_for(buffer)};
  }

  bool bring_operands(const Op& op) {
    bool fits = true;
    for_each_ref(op, [&](Ref ref) { fits = fits && bring(ref.buffer); });
    return fits;
  }

  bool bring(BufferId buffer) {
    State& state = states_[buffer];
    if (state.resident == kNoBuffer && state.is_pipe) open_pipe(buffer);
    if (state.resident != kNoBuffer) return true;
    int64_t address = kNoAddress;
    while ((address = local_.take(room_for(buffer))) == kNoAddress) {
      if (!make_room()) return false;
    }
    state.resident = result_.add_buffer(bytes(buffer), address);
    result_.buffers.back().packed_bits = laid_out(buffer).packed_bits;
    state.next_use = now_;
    state.lag = source_.ops[now_].lag;
    if (under_pressure_) by_next_use_.emplace(now_, buffer);
    if (state.spill_address != kNoAddress)
      add_spill_op(load_op({state.resident, 0}, state.spill_address, bytes(buffer), bits_[buffer]), state.lag);
    return true;
  }

  bool make_room() {
    if (!resting_.empty()) {
      release_oldest();
      return true;
    }
    // Most cores never fill up, so the index of residents is only built when one does.
    if (!std::exchange(under_pressure_, true)) {
      for (BufferId buffer = 0; buffer < std::ssize(states_); ++buffer) {
        if (may_leave(buffer)) by_next_use_.emplace(states_[buffer].next_use, buffer);
      }
    }
    if (by_next_use_.empty() || by_next_use_.rbegin()->first == now_) return false;
    evict(by_next_use_.rbegin()->second);
    return true;
  }

  void evict(BufferId buffer) {
    State& state = states_[buffer];
    if (!may_leave(buffer)) return;
    if (std::exchange(state.dirty, false)) {
      if (state.spill_address == kNoAddress) state.spill_address = spill_area_.take(bytes(buffer));
      allocation_.spill_bytes = std::max(allocation_.spill_bytes, state.spill_address + bytes(buffer));
      add_spill_op(store_op(state.spill_address, {state.resident, 0}, bytes(buffer), bits_[buffer]), state.lag);
    }
    local_.give(footprint(buffer));
    by_next_use_.erase({state.next_use, buffer});
    state.resident = kNoBuffer;
  }

  void add_spill_op(Op op, int32_t lag) {
    op.lag = lag;
    op.layer = source_.ops[now_].layer;
    allocation_.spill_ops.push_back(result_.ops.size());
    result_.ops.push_back(op);
  }

  void reschedule(BufferId buffer, int32_t next_use) {
    State& state = states_[buffer];
    if (state.is_pipe && next_use == kNever && state.resident != kNoBuffer) {
      const int64_t address = result_.buffers[std::exchange(state.resident, kNoBuffer)].address;
      pipes_.give({address, address + bytes(buffer)});
    }
    if (!may_leave(buffer) || state.next_use != now_) return;  // a ring, or the op names it twice
    if (under_pressure_) by_next_use_.erase({now_, buffer});
    state.next_use = next_use;
    if (next_use != kNever) {
      if (under_pressure_) by_next_use_.emplace(next_use, buffer);
      return;
    }
    resting_.emplace_back(now_, footprint(buffer));
    state.resident = kNoBuffer;
    if (state.spill_address != kNoAddress) spill_area_.give({state.spill_address, state.spill_address + bytes(buffer)});
  }

  void release_oldest() {
    local_.give(resting_.front().second);
    resting_.pop_front();
  }

  [[noreturn]] void refuse(const Op& op) const {
    int64_t needed = 0;
    for_each_ref(op, [&](Ref ref) { needed += room_for(ref.buffer); });
    const std::string kept = state_bytes_ > 0 ? fmt::format(", of which {} hold state", state_bytes_) : "";
    does_not_fit("layer '{}' does not fit: one {} needs {} bytes of local memory, and a core has {}{}; try {}",
                 image_.layer_name(op.layer), opcode_info(op.code).name, needed, capacity_, kept,
                 setting_ref("local_memory.bytes", std::to_string(state_bytes_ + 4 * needed)));
  }

  const CoreCode& source_;
  const Program& image_;
  Allocation& allocation_;
  int64_t state_bytes_;
  int64_t capacity_;
  int64_t rest_;  // ops for which a freed range stays unused, so that its next writer need not wait for its readers
  int64_t spacing_;
  FreeList local_;
  FreeList pipes_{{0, PipeAddress::kCount}};
  FreeList spill_area_{{0, std::numeric_limits<int64_t>::max()}};
  std::vector<State> states_;
  std::vector<int32_t> bits_;  // by buffer: the width at which it is spilled
  std::deque<std::pair<int64_t, ByteRange>> resting_;
  bool under_pressure_ = false;
  std::set<std::pair<int32_t, BufferId>> by_next_use_;
  int32_t now_ = 0;
  CoreCode result_;
};

}  // namespace

void coalesce_memory(CoreModule& module, const CompileOptions& options) {
  if (module.coalesced) return;
  std::vector<Allocation> allocations(module.cores.size());
  parallel_for(std::ssize(module.cores), [&](int64_t core) {
    module.cores[core] =
        Allocator(module.cores[core], module.image.cores[core].state_bytes, module.image, options, allocations[core])
            .run();
  });

  const int64_t first_spill = module.image.global_bytes.value_or(0);
  int64_t global_bytes = first_spill;
  for (size_t core = 0; core < module.cores.size(); ++core) {
    const Allocation& allocation = allocations[core];
    for (const size_t index : allocation.spill_ops) {
      Op& op = module.cores[core].ops[index];
      op.args = GlobalArgs(global_bytes + op.address());
    }
    global_bytes += allocation.spill_bytes;
  }
  set_global_bytes(module.image, global_bytes);
  choose_homes(module, first_spill);
  module.coalesced = true;
}

}  // namespace pimcc
