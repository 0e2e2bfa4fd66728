#include <algorithm>
#include <utility>

#include "passes/spatial/passes.h"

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

std::vector<bool> live_tasks(const SpatialModule& module) {
  std::vector<bool> stores;
  for (const Body& body : module.bodies) {
    stores.push_back(std::any_of(body.ops.begin(), body.ops.end(), [](const Op& op) { return op.code == Opcode::St; }));
  }
  std::vector<bool> live(module.tasks.size());
  for (auto id = std::ssize(module.tasks) - 1; id >= 0; --id) {
    if (stores[module.tasks[id].body]) live[id] = true;
    if (!live[id]) continue;
    for (const Operand& operand : module.tasks[id].operands) live[operand.task] = true;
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
    for (TaskId& earlier : task.after) earlier = ids[earlier];
    std::erase(task.after, kNoTask);
    if (!live[id]) {
      // Whatever followed it now follows what it followed.
      if (!task.after.empty()) ids[id] = task.after.front();
      continue;
    }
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
