// How the costs of a part follow its size and its speed. The table of keys says which laws each key obeys.
#pragma once

#include <string_view>

#include "ir/target/chip.h"

namespace pimcc::law {

struct Law {
  /// From the value in `base` to that in `chip`, by chip.scaling. Two steps give what one would.
  double (*factor)(const Chip& chip, const Chip& base);
  std::string_view formula;  // what the cost is in proportion to
  std::string_view source;
};

extern const Law kAdcTime, kAdcEnergy, kAdcPower, kAdcArea, kAdcCount, kAdcRateEnergy, kAdcRateArea;
extern const Law kDacEnergy, kDacArea, kDacCount, kDacSpeed, kDacLevels;
extern const Law kHoldSpeed, kHeldValues, kCollectSpeed, kShiftAdders, kTreeSpeed;
extern const Law kCells, kReadTime, kReadEnergy, kReadPower, kCrossbarArea, kCellBits, kCellDevices, kReadSpeed,
    kWriteSpeed;
extern const Law kBusWidth, kRouterWidth, kRouterSpeed, kLinkBandwidth, kLinkLatency;
extern const Law kVectorWidth, kVectorSpeed, kFunctionUnits, kStageSpeed, kClock;

struct MemoryLaws {
  Law words, leakage, width, bandwidth, latency;
};
extern const MemoryLaws kLocal, kCluster, kShared, kGlobal;

}  // namespace pimcc::law
