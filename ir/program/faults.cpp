#include "ir/program/faults.h"

#include "ir/base/error.h"

namespace pimcc {
namespace {

std::string describe_wait(const Program& program, int64_t core, int64_t index) {
  if (index == kFinished) return fmt::format("core {} has finished", core);
  const Instruction& instruction = program.cores[core].code[index];
  const std::string place = program.locate(core, index);
  if (instruction.code == Opcode::Wait) {
    return fmt::format("{} waits for event register {} to reach {}", place, instruction.b, instruction.c);
  }
  const bool sends = instruction.code == Opcode::Send;
  return fmt::format("{} waits to {} {} bytes {} core {}", place, sends ? "send" : "receive", instruction.d,
                     sends ? "to" : "from", instruction.a);
}

}  // namespace

void fail_deadlock(const Program& program, const std::vector<int64_t>& blocked_at) {
  const auto peer_of = [&](int64_t core) -> int64_t {
    if (blocked_at[core] == kFinished) return -1;
    const Instruction& instruction = program.cores[core].code[blocked_at[core]];
    return instruction.code == Opcode::Wait ? -1 : instruction.a;
  };
  // Follows who waits for whom from every core in turn. A cycle explains more than a chain, so it is preferred.
  std::vector<int64_t> reached_from(blocked_at.size(), -1);
  std::vector<int64_t> shown;
  bool is_cycle = false;
  for (int64_t start = 0; start < std::ssize(blocked_at) && !is_cycle; ++start) {
    if (blocked_at[start] == kFinished) continue;
    std::vector<int64_t> chain;
    int64_t core = start;
    for (; core >= 0 && reached_from[core] < 0; core = peer_of(core)) {
      reached_from[core] = start;
      chain.push_back(core);
    }
    is_cycle = core >= 0 && reached_from[core] == start;
    if (is_cycle) chain.erase(chain.begin(), std::find(chain.begin(), chain.end(), core));
    if (is_cycle || shown.empty()) shown = chain;
  }
  std::string message = is_cycle ? fmt::format("deadlock: a cycle of {} cores wait for each other", shown.size())
                                 : "deadlock: a core waits for something that never comes";
  for (const int64_t core : shown) message.append("\n  ").append(describe_wait(program, core, blocked_at[core]));
  throw UserError(message);
}

void fail_message_sizes(const Program& program, int64_t sender, int64_t send, int64_t receiver, int64_t recv) {
  fail("the sizes of a message disagree: {} sends {} bytes, but {} receives {}", program.locate(sender, send),
       program.cores[sender].code[send].d, program.locate(receiver, recv), program.cores[receiver].code[recv].d);
}

void check_stream(const Program& program, const Chip& chip, int64_t core, int64_t index, const ScalarState& state,
                  const Operands& operands) {
  const Instruction& instruction = program.cores[core].code[index];
  if (instruction.code == Opcode::Mloop) {
    const LoopNest& nest = program.nests[instruction.b];
    const int64_t bytes =
        std::min<int64_t>(nest.copies, nest.step_count()) * nest.step_results * bytes_for_bits(state.output_bits);
    if (const int64_t room = chip.parts_of_core(core).accumulator.bytes; bytes > room) {
      fail("{}: adds up {} bytes at a time, but the 'accumulator' has {}; compile for this chip",
           program.locate(core, index), bytes, room);
    }
    if (!operands.first.is_piped()) return;
  }
  const std::optional<StageKind> stage = stage_for(instruction.code);
  if (stage && chip.stages.has[static_cast<size_t>(*stage)]) return;
  fail("{}: names a pipe, but chip '{}' has no stage for this; compile for this chip", program.locate(core, index),
       chip.name);
}

void fail_local_range(const Program& program, const Chip& chip, int64_t core, int64_t index, const Operands& operands) {
  const int64_t bytes = chip.local_memory.bytes;
  const Elements& read = operands.first.within(bytes) ? operands.second : operands.first;
  const Elements& outside = read.within(bytes) ? operands.result : read;
  // A small negative address is more likely a slip than a packed element at the far end.
  const int64_t first = outside.is_packed() ? outside.address : outside.begin();
  const int64_t last = outside.is_packed() ? first + outside.bytes() - 1 : outside.end() - 1;
  fail("{}: {} addresses {} to {}, outside the local memory of {} bytes", program.locate(core, index),
       read.within(bytes) ? "writes" : "reads", first, last, bytes);
}

}  // namespace pimcc
