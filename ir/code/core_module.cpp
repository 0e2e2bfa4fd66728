#include "ir/code/core_module.h"

#include <map>
#include <unordered_map>

#include "ir/base/error.h"
#include "ir/code/verify_op.h"

namespace pimcc {
namespace {

/// For each buffer, how many lags its ops span.
std::vector<int32_t> lags_spanned(const CoreCode& code) {
  std::vector<int32_t> least(code.buffers.size(), INT32_MAX);
  std::vector<int32_t> spans(code.buffers.size());
  for (const Op& op : code.ops)
    for_each_ref(op, [&](Ref ref) { least[ref.buffer] = std::min<int32_t>(least[ref.buffer], op.lag); });
  for (const Op& op : code.ops)
    for_each_ref(op, [&](Ref ref) { spans[ref.buffer] = std::max(spans[ref.buffer], op.lag - least[ref.buffer] + 1); });
  return spans;
}

void verify_rings(const CoreCode& code, size_t core, int64_t samples_in_flight) {
  const std::vector<int32_t> spans = lags_spanned(code);
  for (size_t id = 0; id < spans.size(); ++id) {
    const int32_t slots = std::max(code.buffers[id].slots, 1);
    if (slots < spans[id] || slots > samples_in_flight)
      fail("core {}: buffer {} has {} slots, but holds {} samples at a time", core, id, slots, spans[id]);
  }
}

void verify_ops(const CoreModule& module, size_t core) {
  const CoreCode& code = module.cores[core];
  std::vector<bool> written(code.buffers.size());
  for (size_t id = 0; id < written.size(); ++id) written[id] = code.buffers[id].is_ring();  // by an earlier round
  for (size_t index = 0; index < code.ops.size(); ++index) {
    const Op& op = code.ops[index];
    std::string_view fault = op_fault(op, code.buffers, written, module.image);
    if (fault.empty() && op.unit() == Unit::Matrix && !matches_group(op, 0, core, module.image)) {
      fault = "it does not match its array group";
    }
    if (!fault.empty()) fail("core {}, op {} ({}): {}", core, index, opcode_info(op.code).name, fault);
    if (op.dst.used()) written[op.dst.buffer] = true;
  }
}

void verify_message_order(const CoreModule& module) {
  struct End {
    int64_t core;
    const Op* op;
  };
  std::unordered_map<int64_t, End> unmatched;
  for (int64_t core = 0; core < std::ssize(module.cores); ++core) {
    int64_t previous = -1;
    for (const Op& op : module.cores[core].ops) {
      if (!op.is_message()) continue;
      const MessageArgs& message = op.message();
      if (message.order <= previous) {
        fail("core {} has message {} after message {}, which can deadlock", core, message.order, previous);
      }
      previous = message.order;
      const auto [entry, is_first] = unmatched.try_emplace(message.order, End{core, &op});
      if (is_first) continue;
      const End other = entry->second;
      if (other.op->code == op.code || other.op->message().peer != core || message.peer != other.core ||
          other.op->len != op.len || other.op->lag != op.lag) {
        fail("cores {} and {} disagree on the direction, peer, size or lag of message {}", other.core, core,
             message.order);
      }
      unmatched.erase(entry);
    }
  }
  if (!unmatched.empty()) {
    fail("message {} has only one end, on core {}", unmatched.begin()->first, unmatched.begin()->second.core);
  }
}

void verify_addresses(const CoreCode& code, size_t core, int64_t memory_bytes) {
  const std::vector<int32_t> last = last_uses(code);
  std::vector<bool> seen(code.buffers.size());
  std::map<int64_t, BufferId> live;
  const auto enter = [&](BufferId id) {
    const Buffer& buffer = code.buffers[id];
    if (seen[id] || buffer.is_pipe) return;
    seen[id] = true;
    if (buffer.address < 0 || buffer.address > memory_bytes - buffer.total_bytes())
      fail("core {}: buffer {} lies outside the local memory", core, id);
    if (buffer.packed_bits != 0 && (buffer.slots > 1 || memory_bytes > PackedAddress::kLargestMemory))
      fail("core {}: buffer {} is packed, which a ring, or a memory of this size, cannot be", core, id);
    auto below = live.lower_bound(buffer.address + buffer.total_bytes());
    if (below != live.begin() && (--below)->first + code.buffers[below->second].total_bytes() > buffer.address)
      fail("core {}: the live buffers {} and {} overlap", core, below->second, id);
    live[buffer.address] = id;
  };
  for (BufferId id = 0; id < std::ssize(code.buffers); ++id) {
    if (code.buffers[id].is_ring()) enter(id);
  }
  for (int32_t index = 0; index < std::ssize(code.ops); ++index) {
    for_each_ref(code.ops[index], [&](Ref ref) { enter(ref.buffer); });
    for_each_ref(code.ops[index], [&](Ref ref) {
      const Buffer& buffer = code.buffers[ref.buffer];
      if (last[ref.buffer] == index && !buffer.is_ring() && !buffer.is_pipe) live.erase(buffer.address);
    });
  }
}

}  // namespace

void set_global_bytes(Program& image, int64_t bytes) {
  const int64_t available = image.chip->global_memory.bytes;
  if (available > 0 && bytes > available) {
    throw GlobalMemoryTooSmall(
        fmt::format("the model does not fit: it needs at least {} bytes of global memory, and the chip has {}; raise "
                    "global_memory.bytes",
                    bytes, available));
  }
  image.global_bytes = bytes;
}

std::vector<int32_t> last_uses(const CoreCode& code) {
  std::vector<int32_t> last(code.buffers.size(), -1);
  for (int32_t index = 0; index < std::ssize(code.ops); ++index) {
    for_each_ref(code.ops[index], [&](Ref ref) { last[ref.buffer] = index; });
  }
  return last;
}

void mark_rings(CoreCode& code) {
  const std::vector<int32_t> spans = lags_spanned(code);
  for (size_t id = 0; id < spans.size(); ++id) {
    if (spans[id] > 1) code.buffers[id].slots = spans[id];
  }
}

void verify_core(const CoreModule& module) {
  verify_image(module.image);
  if (module.cores.size() != module.image.cores.size()) fail("the IR does not have code for each of its cores");
  for (size_t core = 0; core < module.cores.size(); ++core) {
    verify_ops(module, core);
    if (module.image.overlaps_samples()) verify_rings(module.cores[core], core, module.image.samples_in_flight);
    if (module.coalesced) verify_addresses(module.cores[core], core, module.chip().local_memory.bytes);
  }
  verify_message_order(module);
}

}  // namespace pimcc
