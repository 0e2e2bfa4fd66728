// What becomes of a conductance that is programmed into a cell. docs/device.md has the equations and their sources.
#pragma once

#include "ir/target/chip.h"
#include "sim/device/noise.h"

namespace pimcc::device {

/// Fractions of the full conductance.
struct CellHistory {
  double programmed = 0;
  double aged = 0;  // after device.drift_time
};

/// It refers to the device.
class CellSampler {
 public:
  explicit CellSampler(const Device& device);

  /// Every cell takes the same draws, so that changing one setting leaves the other faults where they were.
  CellHistory draw(double target, NoiseSource& noise) const;
  /// `fault`, from 0 to 1, is the cell's own draw.
  CellHistory unless_stuck(const CellHistory& history, double fault) const;

 private:
  const Device& device_;
  double age_ = 0;           // the logarithm of the time, counted in that from which the drift starts
  double noise_growth_ = 0;  // of 1/f noise, over that time
};

}  // namespace pimcc::device
