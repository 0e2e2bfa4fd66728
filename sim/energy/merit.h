// The figures by which papers compare chips, for one run. docs/simulator.md defines them.
#pragma once

#include <optional>

#include "sim/timing/timing.h"

namespace pimcc {

/// A figure is absent if the program does not say what it needs, or if it would divide by zero.
struct Merit {
  std::optional<int64_t> macs;
  std::optional<int64_t> batch;  // the model's inputs in one sample
  std::optional<double> inputs_per_s;
  std::optional<double> energy_pj_per_input;
  std::optional<double> tops;
  std::optional<double> power_w;
  std::optional<double> tops_per_w;
  double area_mm2 = 0;
  std::optional<double> tops_per_mm2;
  std::optional<double> cell_occupancy;
  int64_t chips = 1;
  int64_t cell_writes = 0;              // in one run
  std::optional<double> lifetime_runs;  // until the most-written cell wears out; null in the JSON if none is written

  /// With the members' names as keys.
  Json to_json() const;
};

Merit merit_of(const TimingResult& timing, const Program& program, const Chip& chip);

}  // namespace pimcc
