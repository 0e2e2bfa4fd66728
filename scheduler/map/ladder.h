// The values that the mapper tries for a count.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace pimcc {

/// 1, 2, 3, 4, 6, 8, 12, ... up to `most`, and `most` itself.
inline std::vector<int64_t> ladder(int64_t most) {
  std::vector<int64_t> rungs;
  for (int64_t rung = 1; rung < most;) {
    rungs.push_back(rung);
    const auto power_of_two = static_cast<int64_t>(std::bit_floor<uint64_t>(rung));
    rung += std::max<int64_t>(1, power_of_two / 2);
  }
  rungs.push_back(most);
  return rungs;
}

}  // namespace pimcc
