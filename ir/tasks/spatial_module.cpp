#include "ir/tasks/spatial_module.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/code/verify_op.h"
#include "ir/target/region.h"

namespace pimcc {
namespace {

void verify_body(const SpatialModule& module, size_t id) {
  const Body& body = module.bodies[id];
  if (body.operands < 0 || body.operands >= std::ssize(body.buffers)) fail("body {} has no result buffer", id);
  std::vector<bool> written(body.buffers.size());
  std::fill_n(written.begin(), body.operands, true);
  for (BufferId buffer = 0; buffer < std::ssize(body.buffers); ++buffer) {
    const Buffer& own = body.buffers[buffer];
    if (!own.is_ring()) continue;
    if (buffer <= body.result() || own.slots != 1 || own.address < 0) fail("body {}: %{} cannot be state", id, buffer);
    written[buffer] = true;
  }
  for (size_t index = 0; index < body.ops.size(); ++index) {
    const Op& op = body.ops[index];
    std::string_view fault = op_fault(op, body.buffers, written, module.image);
    if (op.code == Opcode::Send || op.code == Opcode::Recv) fault = "messages belong to the core level";
    if (op.dst.used() && op.dst.buffer < body.operands) fault = "it writes to an operand";
    if (!fault.empty()) fail("body {}, op {} ({}): {}", id, index, opcode_info(op.code).name, fault);
    if (op.dst.used()) written[op.dst.buffer] = true;
  }
  if (!written[body.result()]) fail("body {} does not write its result", id);
}

void verify_selection(const Selection& selection, size_t id) {
  if (selection.empty()) fail("selection {} is empty", id);
  int64_t end = 0;
  for (const ByteRange& range : selection) {
    if (range.begin < end || range.end <= range.begin) fail("the ranges of selection {} do not ascend", id);
    end = range.end;
  }
}

void verify_parts(const SpatialModule& module) {
  std::vector<int64_t> groups(module.image.cores.size());
  for (size_t id = 0; id < module.parts.size(); ++id) {
    const Part& part = module.parts[id];
    if (part.core < 0 || part.core >= std::ssize(groups)) fail("part {}: the chip has no core {}", id, part.core);
    if (part.groups < 0 || part.first_group != groups[part.core])
      fail("part {}: its groups do not follow those of the parts before it", id);
    groups[part.core] += part.groups;
  }
  for (size_t core = 0; core < groups.size(); ++core) {
    if (groups[core] != std::ssize(module.image.cores[core].groups))
      fail("the parts on core {} do not add up to its groups", core);
  }
}

void verify_task(const SpatialModule& module, TaskId id) {
  const Task& task = module.tasks[id];
  if (task.body < 0 || task.body >= std::ssize(module.bodies)) fail("task {}: its body does not exist", id);
  if (task.layer < kNoLayer || task.layer >= std::ssize(module.image.layers)) {
    fail("task {}: its layer does not exist", id);
  }
  if (task.part < kNoPart || task.part >= std::ssize(module.parts)) fail("task {}: its part does not exist", id);
  if (task.lag < 0 || task.lag >= module.image.samples_in_flight)
    fail("task {}: its lag is not below the samples in flight", id);
  const Body& body = module.bodies[task.body];
  if (std::ssize(task.operands) != body.operands) fail("task {}: its body takes {} operands", id, body.operands);
  for (size_t index = 0; index < task.operands.size(); ++index) {
    const Operand& operand = task.operands[index];
    if (operand.task < 0 || operand.task >= id) fail("task {}: operand {} is not an earlier task", id, index);
    if (module.tasks[operand.task].lag > task.lag) fail("task {}: operand {} has a larger lag", id, index);
    if (operand.selection < 0 || operand.selection >= std::ssize(module.selections)) {
      fail("task {}: the selection of operand {} does not exist", id, index);
    }
    const Selection& selection = module.selections[operand.selection];
    if (selection.back().end > module.result_bytes(operand.task) ||
        selected_bytes(selection) != body.buffers[index].bytes) {
      fail("task {}: operand {} does not fit its source or its buffer", id, index);
    }
  }
  for (const TaskId earlier : task.after) {
    // Parts that take turns at crossbars follow each other too. They never leave their core.
    const bool is_earlier = earlier >= 0 && earlier < id && task.part != kNoPart;
    const bool shares_core = is_earlier && module.required_core(module.tasks[earlier]) == module.required_core(task);
    if (!shares_core || (module.tasks[earlier].part != task.part && !module.placed)) {
      fail("task {}: task {} is not an earlier task of the same part", id, earlier);
    }
  }
  for (const Buffer& buffer : body.buffers) {
    if (!buffer.is_ring()) continue;
    if (task.part == kNoPart || !module.parts[task.part].is_fixed ||
        buffer.address + buffer.total_bytes() > module.image.cores[module.required_core(task)].state_bytes)
      fail("task {}: its part does not keep the state that it uses", id);
  }
  for (const Op& op : body.ops) {
    if (op.unit() != Unit::Matrix) continue;
    const Part part = task.part == kNoPart ? Part{} : module.parts[task.part];
    if (op.group() < 0 || op.group() >= part.groups || !matches_group(op, part.first_group, part.core, module.image)) {
      fail("task {}: its part does not hold the array groups that it uses", id);
    }
  }
}

}  // namespace

bool Body::writes_state() const {
  return std::ranges::any_of(ops, [&](const Op& op) { return op.dst.used() && buffers[op.dst.buffer].is_ring(); });
}

int64_t selected_bytes(const Selection& selection) {
  int64_t bytes = 0;
  for (const ByteRange& range : selection) bytes += range.size();
  return bytes;
}

bool SpatialModule::is_resident(TaskId task) const {
  if (chip().resident == Residence{} || !tasks[task].operands.empty()) return false;
  const Body& body = bodies[tasks[task].body];
  const std::vector<Op>& ops = body.ops;
  if (ops.empty() || ops[0].code != Opcode::Ld || !image.is_resident(ops[0].address(), chip())) return false;
  const Op& last = ops.back();
  const bool encodes = ops.size() == 2 && last.code == Opcode::Vencode && last.a == ops[0].dst &&
                       last.len * bytes_for_bits(last.in_bits) == ops[0].len && !last.pipes.any();
  return (ops.size() == 1 || encodes) && last.dst == Ref{body.result(), 0} && written_bytes(last) == result_bytes(task);
}

void verify_spatial(const SpatialModule& module) {
  verify_image(module.image);
  const CoreRegion region(module.chip(), module.region_cores);
  if (module.image.has_slots() && !module.placed) fail("a module with slots is placed");
  verify_parts(module);
  for (size_t id = 0; id < module.bodies.size(); ++id) verify_body(module, id);
  for (size_t id = 0; id < module.selections.size(); ++id) verify_selection(module.selections[id], id);
  for (TaskId id = 0; id < std::ssize(module.tasks); ++id) verify_task(module, id);
  for (const std::vector<TaskId>& order : module.schedule) {
    for (const TaskId id : order) {
      if (id < 0 || id >= std::ssize(module.tasks)) fail("the schedule names task {}, which does not exist", id);
    }
  }
}

}  // namespace pimcc
