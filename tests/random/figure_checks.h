// What must hold of the figures of any run.
#pragma once

#include "sim/device/data_energy.h"
#include "sim/timing/timing.h"

namespace pimcc::testing {

/// Throws an InternalError that names the first invariant that does not hold.
void check_figures(const TimingResult& timing, const Program& program, const Chip& chip);
/// The bars of the report add up to the figures that they split.
void check_report(const Program& program, const Chip& chip, const Json& compile_report);

/// The same for the energy on the values that the meter has seen. Returns its total.
double check_energy_on_data(const DataMeter& meter, const TimingResult& timing, const Program& program,
                            const Chip& chip);

}  // namespace pimcc::testing
