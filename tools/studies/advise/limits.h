// What holds a run's time, in few words.
#pragma once

#include <string>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc::api {

struct CriticalLayer {
  std::string name;
  double share = 0;  // of the critical path
  Cause cause{};     // of most of that
};

/// At most so many of the layers on the critical path, the one that holds most of it first.
std::vector<CriticalLayer> critical_layers(const TimingResult& timing, const Program& program, size_t most);

/// The causes on the critical path, likewise.
std::vector<Cause> critical_causes(const TimingResult& timing);

/// One sentence: how far the run is from its bound, which limit sets that, and what its own time goes to.
/// `report` is the compiler's.
std::string describe_limit(const TimingResult& timing, const Program& program, const Json& report);

}  // namespace pimcc::api
