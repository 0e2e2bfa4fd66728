// The core level of the IR: one list of ops on buffers for each core.
#pragma once

#include <algorithm>
#include <vector>

#include "ir/base/error.h"
#include "ir/code/op.h"
#include "ir/target/packed_address.h"

namespace pimcc {

constexpr int64_t kNoAddress = -1;

struct Buffer {
  int64_t bytes = 0;
  int64_t address = kNoAddress;  // in local memory, once coalesced
  int32_t slots = 0;             // of a ring, which outlives the round: one for each sample that it holds
  bool is_pipe = false;          // once coalesced: its address counts from the first of the pipes
  int32_t packed_bits = 0;       // of state, or once coalesced: if not 0, each of its `bytes` takes only so many bits

  /// A ring that has its address from the start lies in the core's state.
  bool is_ring() const { return slots > 0; }
  int64_t total_bytes() const {
    return packed_bits != 0 ? PackedAddress::bytes_of(bytes, packed_bits) : bytes * std::max(slots, 1);
  }
  /// What a register holds to name its start.
  int64_t operand_address() const {
    if (is_pipe) return PipeAddress::kFirst + address;
    return packed_bits != 0 ? PackedAddress::from_byte(address, packed_bits).encoded() : address;
  }
};

struct CoreCode {
  std::vector<Buffer> buffers;
  std::vector<Op> ops;

  BufferId add_buffer(int64_t bytes, int64_t address = kNoAddress) {
    buffers.push_back({bytes, address});
    return static_cast<BufferId>(buffers.size() - 1);
  }
};

struct CoreModule {
  Program image;  // the chip, weights, groups, constants and ports: all but the instructions
  std::vector<CoreCode> cores;
  bool coalesced = false;

  const Chip& chip() const { return *image.chip; }
};

class GlobalMemoryTooSmall : public DoesNotFit {
 public:
  using DoesNotFit::DoesNotFit;
};

/// Throws that if the chip's global memory holds less.
void set_global_bytes(Program& image, int64_t bytes);

/// For each buffer, the index of the last op that touches it, or -1.
std::vector<int32_t> last_uses(const CoreCode& code);

/// Makes a ring of each buffer that ops of several lags touch.
void mark_rings(CoreCode& code);

/// Throws a UserError unless ops stay inside their buffers, groups and memories, every core's messages are a
/// projection of one global order (which rules out deadlock), and no two live buffers overlap.
void verify_core(const CoreModule& module);

}  // namespace pimcc
