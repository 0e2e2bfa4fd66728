#include "tools/report/core_users.h"

#include <algorithm>

namespace pimcc {

void CoreUsers::record(const TimedInstruction& timed) {
  const Instruction& instruction = program_.cores[timed.core].code[timed.index];
  const Unit unit = instruction.info().unit();
  auto& times = times_[timed.core][timed.layer];
  // A loop uses the port while its arrays compute.
  if (unit == Unit::Matrix) times[kArrays] += timed.busy_ns - (instruction.code == Opcode::Mloop ? 0 : timed.port_ns);
  if (unit == Unit::Vector && !timed.is_on_stage) times[kVector] += timed.busy_ns;
  times[kPort] += timed.port_ns;
  times[kSwitch] += timed.switch_ns;
}

Json CoreUsers::to_json() const {
  constexpr std::array<const char*, kResources> kNames = {"arrays", "vector", "port", "switch"};
  Json cores = Json::array();
  for (const ByLayer& by_layer : times_) {
    Json users = Json::object();
    for (size_t resource = 0; resource < kNames.size(); ++resource) {
      const auto time_of = [resource](const ByLayer::value_type& layer) { return layer.second[resource]; };
      const auto longest = std::ranges::max_element(by_layer, {}, time_of);
      if (longest != by_layer.end() && time_of(*longest) > 0) users.set(kNames[resource], longest->first);
    }
    Json computing = Json::array();
    for (const auto& [layer, times] : by_layer) {
      if (times[kArrays] > 0 || times[kVector] > 0) computing.push(layer);
    }
    cores.push(std::move(users).set("layers", std::move(computing)));
  }
  return cores;
}

}  // namespace pimcc
