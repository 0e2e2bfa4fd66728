// Which layers keep each resource of each core busy.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc {

class CoreUsers {
 public:
  explicit CoreUsers(const Program& program) : program_(program), times_(program.cores.size()) {}

  void record(const TimedInstruction& timed);
  /// By core: for each resource that is used, the layer that uses it longest; and the `layers` that compute there.
  Json to_json() const;

 private:
  enum Resource : uint8_t { kArrays, kVector, kPort, kSwitch, kResources };
  using ByLayer = std::map<int32_t, std::array<double, kResources>>;

  const Program& program_;
  std::vector<ByLayer> times_;
};

}  // namespace pimcc
