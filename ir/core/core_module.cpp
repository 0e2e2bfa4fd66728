#include "ir/core/core_module.h"

#include <map>
#include <unordered_map>

#include "ir/core/verify_op.h"
#include "ir/support/error.h"

namespace pimcc {
namespace {

void verify_ops(const CoreModule& module, size_t core) {
  const CoreCode& code = module.cores[core];
  std::vector<bool> written(code.buffers.size());
  for (size_t index = 0; index < code.ops.size(); ++index) {
    const Op& op = code.ops[index];
    std::string_view fault = op_fault(op, code.buffers, written, module.image);
    if (fault.empty() && op.code == Opcode::Mvmul && !matches_group(op, 0, module.image.cores[core], module.chip())) {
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
          other.op->len != op.len) {
        fail("cores {} and {} disagree on the direction, peer or size of message {}", other.core, core, message.order);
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
  for (int32_t index = 0; index < std::ssize(code.ops); ++index) {
    for_each_ref(code.ops[index], [&](Ref ref) {
      if (seen[ref.buffer]) return;
      seen[ref.buffer] = true;
      const Buffer& buffer = code.buffers[ref.buffer];
      if (buffer.address < 0 || buffer.address > memory_bytes - buffer.bytes) {
        fail("core {}: buffer {} lies outside the local memory", core, ref.buffer);
      }
      auto below = live.lower_bound(buffer.address + buffer.bytes);
      if (below != live.begin() && (--below)->first + code.buffers[below->second].bytes > buffer.address) {
        fail("core {}, op {}: the live buffers {} and {} overlap", core, index, below->second, ref.buffer);
      }
      live[buffer.address] = ref.buffer;
    });
    for_each_ref(code.ops[index], [&](Ref ref) {
      if (last[ref.buffer] == index) live.erase(code.buffers[ref.buffer].address);
    });
  }
}

}  // namespace

void set_global_bytes(Program& image, int64_t bytes) {
  const int64_t available = image.chip->global_memory.bytes;
  if (available > 0 && bytes > available) {
    fail("the model does not fit: it needs {} bytes of global memory, and the chip has {}; raise global_memory.bytes",
         bytes, available);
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

void verify_core(const CoreModule& module) {
  verify_image(module.image);
  if (module.cores.size() != module.image.cores.size()) fail("the IR does not have code for each of its cores");
  for (size_t core = 0; core < module.cores.size(); ++core) {
    verify_ops(module, core);
    if (module.coalesced) verify_addresses(module.cores[core], core, module.chip().local_memory.bytes);
  }
  verify_message_order(module);
}

}  // namespace pimcc
