#include <algorithm>
#include <utility>

#include "passes/pipeline/dead_tasks.h"

namespace pimcc {
namespace {

/// Moves the items that are asked for into a new list, in the order of asking.
template <typename Item>
class Compactor {
 public:
  explicit Compactor(std::vector<Item>& items) : old_(std::exchange(items, {})), items_(items), ids_(old_.size(), -1) {}

  int32_t keep(int32_t id) {
    if (ids_[id] < 0) {
      ids_[id] = static_cast<int32_t>(items_.size());
      items_.push_back(std::move(old_[id]));
    }
    return ids_[id];
  }

 private:
  std::vector<Item> old_;
  std::vector<Item>& items_;
  std::vector<int32_t> ids_;
};

std::vector<bool> bodies_with(const SpatialModule& module, Opcode code) {
  std::vector<bool> found;
  for (const Body& body : module.bodies)
    found.push_back(std::ranges::find(body.ops, code, &Op::code) != body.ops.end());
  return found;
}

std::vector<bool> live_tasks(const SpatialModule& module) {
  std::vector<bool> stores = bodies_with(module, Opcode::St);
  for (size_t body = 0; body < stores.size(); ++body) stores[body] = stores[body] || module.bodies[body].writes_state();
  const std::vector<bool> writes = bodies_with(module, Opcode::Mwrite);
  std::vector<bool> live(module.tasks.size());
  for (auto id = std::ssize(module.tasks) - 1; id >= 0; --id) {
    const Task& task = module.tasks[id];
    if (stores[task.body]) live[id] = true;
    if (!live[id]) continue;
    for (const Operand& operand : task.operands) live[operand.task] = true;
    for (const TaskId earlier : task.after) {
      if (writes[module.tasks[earlier].body] && module.tasks[earlier].part == task.part) live[earlier] = true;
    }
  }
  return live;
}

}  // namespace

void eliminate_dead_tasks(SpatialModule& module) {
  const std::vector<bool> live = live_tasks(module);
  std::vector<Task> tasks = std::exchange(module.tasks, {});
  std::vector<TaskId> ids(tasks.size(), kNoTask);
  Compactor bodies(module.bodies);
  Compactor selections(module.selections);
  for (size_t id = 0; id < tasks.size(); ++id) {
    Task& task = tasks[id];
    // Whatever followed a dead task now follows what that followed.
    std::vector<TaskId> after;
    for (const TaskId earlier : task.after) {
      for (const TaskId kept : live[earlier] ? std::vector{ids[earlier]} : tasks[earlier].after) {
        if (std::ranges::find(after, kept) == after.end()) after.push_back(kept);
      }
    }
    task.after = std::move(after);
    if (!live[id]) continue;
    task.body = bodies.keep(task.body);
    for (Operand& operand : task.operands) {
      operand.task = ids[operand.task];
      operand.selection = selections.keep(operand.selection);
    }
    ids[id] = static_cast<TaskId>(module.tasks.size());
    module.tasks.push_back(std::move(task));
  }
  module.schedule.clear();
}

}  // namespace pimcc
