// Energy that follows the data: the timing engine's, corrected by the activity of the values that ran.
#pragma once

#include <memory>

#include "sim/device/device.h"
#include "sim/timing/timing.h"
#include "sim/values/observer.h"

namespace pimcc {

/// For ValueOptions::observer. Its counts are integers, so they depend neither on threads nor on batches.
class DataMeter : public DataObserver {
 public:
  /// The timing is of the same program and chip, with TimingOptions::lists_wire_costs.
  virtual EnergyOnData energy(const TimingResult& timing) const = 0;
};

/// It refers to the program and the chip. `calibration` is that of the arrays that will run; null for ideal ones.
std::unique_ptr<DataMeter> make_data_meter(const Program& program, const Chip& chip,
                                           const Calibration* calibration = nullptr);

}  // namespace pimcc
