// The chip as each array group sees it, since a layer may convert at a resolution of its own.
#pragma once

#include <map>

#include "ir/program/program.h"

namespace pimcc {

class AdcVariants {
 public:
  /// It refers to the chip.
  AdcVariants(const Program& program, const Chip& chip) : chip_(chip) {
    for (const CoreProgram& core : program.cores) {
      for (const ArrayGroup& group : core.groups) {
        const int32_t bits = group.setup.adc_bits;
        if (bits != 0 && !variants_.contains(bits)) variants_.emplace(bits, chip.with_adc_bits(bits));
      }
    }
  }

  const Chip& of(const ArrayGroup& group) const {
    return group.setup.adc_bits == 0 ? chip_ : variants_.at(group.setup.adc_bits);
  }
  /// The one that converts soonest.
  const Chip& coarsest() const {
    return variants_.empty() || variants_.begin()->first > chip_.adc.bits ? chip_ : variants_.begin()->second;
  }
  /// The chip as it has to be built, with the widest ADCs that a layer needs. Area and leakage are this one's.
  const Chip& as_built() const {
    return variants_.empty() || variants_.rbegin()->first < chip_.adc.bits ? chip_ : variants_.rbegin()->second;
  }

 private:
  const Chip& chip_;
  std::map<int32_t, Chip> variants_;
};

inline double area_mm2(const Program& program, const Chip& chip) {
  return AdcVariants(program, chip).as_built().area_mm2();
}

}  // namespace pimcc
