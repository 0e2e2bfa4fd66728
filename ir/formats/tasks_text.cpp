#include <map>

#include "ir/formats/code_text.h"

namespace pimcc {
namespace {

std::string print_tasks(const std::vector<TaskId>& tasks) {
  return print_integers(std::vector<int64_t>(tasks.begin(), tasks.end()));
}

std::vector<TaskId> parse_tasks(TextReader& reader) {
  std::vector<TaskId> tasks;
  for (const int64_t task : reader.integers()) {
    if (task < 0 || task > INT32_MAX) reader.error("there is no task {}", task);
    tasks.push_back(static_cast<TaskId>(task));
  }
  return tasks;
}

void print_task(std::string& out, const SpatialModule& module, size_t id) {
  const Task& task = module.tasks[id];
  out += fmt::format("task {} body {} layer {}", id, task.body, task.layer);
  if (task.part != kNoPart) out += fmt::format(" part {}", task.part);
  if (task.lag != 0) out += fmt::format(" lag {}", task.lag);
  for (const Operand& operand : task.operands) {
    out += fmt::format(" reads {}", operand.task);
    for (const ByteRange& range : module.selections[operand.selection])
      out += fmt::format("[{}:{}]", range.begin, range.end);
    if (operand.bits != kByteBits) out += fmt::format(" bits {}", operand.bits);
  }
  if (!task.after.empty()) out += fmt::format(" after {}", print_tasks(task.after));
  out += '\n';
}

Task parse_task(TextReader& reader, std::map<Selection, int32_t>& selections) {
  Task task;
  reader.expect("body");
  task.body = read_int32(reader, 0);
  reader.expect("layer");
  task.layer = read_int32(reader, kNoLayer);
  if (reader.accept("part")) task.part = read_int32(reader, 0);
  if (reader.accept("lag")) task.lag = read_int32(reader, 0);
  while (reader.accept("reads")) {
    const TaskId source = read_int32(reader, 0);
    Selection selection;
    while (reader.accept("[")) {
      const int32_t begin = read_int32(reader, 0);
      reader.expect(":");
      selection.push_back({begin, read_int32(reader, 0)});
      reader.expect("]");
    }
    const auto bits = static_cast<int32_t>(reader.accept("bits") ? reader.integer(1, kByteBits) : kByteBits);
    task.operands.push_back({source, selections.try_emplace(selection, selections.size()).first->second, bits});
  }
  if (reader.accept("after")) task.after = parse_tasks(reader);
  return task;
}

}  // namespace

std::string print_spatial(const SpatialModule& module) {
  std::string out = fmt::format("pimcc spatial {}\n", newest_version(Format::LoweredText));
  print_image(out, module.image);
  if (module.staged) out += "staged\n";
  if (module.placed) out += "placed\n";
  if (module.prefers_dcp) out += "prefers_dcp\n";
  if (module.region_cores != 0) out += fmt::format("region_cores {}\n", module.region_cores);
  for (size_t id = 0; id < module.parts.size(); ++id) {
    const Part& part = module.parts[id];
    out += fmt::format("part {} core {} groups {}:{}{}\n", id, part.core, part.first_group,
                       part.first_group + part.groups, part.is_fixed ? " fixed" : "");
  }
  for (size_t id = 0; id < module.bodies.size(); ++id) {
    out += fmt::format("body {} operands {}", id, module.bodies[id].operands);
    print_code(out, module.bodies[id].buffers, module.bodies[id].ops, module.chip());
  }
  for (size_t id = 0; id < module.tasks.size(); ++id) print_task(out, module, id);
  for (size_t core = 0; core < module.schedule.size(); ++core) {
    if (!module.schedule[core].empty())
      out += fmt::format("schedule {} {}\n", core, print_tasks(module.schedule[core]));
  }
  return out;
}

SpatialModule parse_spatial(TextReader& reader) {
  SpatialModule module{parse_image(reader)};
  module.staged = reader.accept("staged");
  module.placed = reader.accept("placed");
  module.prefers_dcp = reader.accept("prefers_dcp");
  if (reader.accept("region_cores")) module.region_cores = read_int32(reader, 0);
  while (reader.accept("part")) {
    reader.integer(std::ssize(module.parts), std::ssize(module.parts));
    reader.expect("core");
    const int32_t core = read_int32(reader, 0);
    reader.expect("groups");
    const int32_t first = read_int32(reader, 0);
    reader.expect(":");
    module.parts.push_back({core, first, read_int32(reader, first) - first, reader.accept("fixed")});
  }
  while (reader.accept("body")) {
    reader.integer(std::ssize(module.bodies), std::ssize(module.bodies));
    reader.expect("operands");
    const int32_t operands = read_int32(reader, 0);
    CoreCode code = parse_code(reader, module.chip());
    module.bodies.push_back({operands, std::move(code.buffers), std::move(code.ops)});
  }
  std::map<Selection, int32_t> selections;
  while (reader.accept("task")) {
    reader.integer(std::ssize(module.tasks), std::ssize(module.tasks));
    module.tasks.push_back(parse_task(reader, selections));
  }
  module.selections.resize(selections.size());
  for (const auto& [selection, id] : selections) module.selections[id] = selection;
  for (int64_t core = 0; !reader.at_end(); ++core) {
    reader.expect("schedule");
    module.schedule.resize(module.image.cores.size());
    core = reader.integer(core, std::ssize(module.schedule) - 1);
    module.schedule[core] = parse_tasks(reader);
  }
  return module;
}

}  // namespace pimcc
