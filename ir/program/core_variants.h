// The chip as each core and array group sees it: a core is of a kind, and a layer may convert at its own resolution.
#pragma once

#include <map>
#include <vector>

#include "ir/program/program.h"

namespace pimcc {

class CoreVariants {
 public:
  /// It refers to the chip.
  CoreVariants(const Program& program, const Chip& chip);

  const Chip& of_core(int64_t core) const { return kinds_[chip_.kind_of(core)].own; }
  const Chip& of(int64_t core, const ArrayGroup& group) const {
    const Variants& kind = kinds_[chip_.kind_of(core)];
    return group.setup.adc_bits == 0 ? kind.own : kind.by_adc_bits.at(group.setup.adc_bits);
  }
  /// The one that converts soonest.
  const Chip& coarsest(int32_t kind) const;
  /// The chip as it has to be built, with the widest ADCs that a layer needs. Area and leakage are this one's.
  Chip as_built() const;

 private:
  struct Variants {
    Chip own;
    std::map<int32_t, Chip> by_adc_bits;
  };

  const Chip& chip_;
  std::vector<Variants> kinds_;
};

inline double area_mm2(const Program& program, const Chip& chip) {
  return CoreVariants(program, chip).as_built().area_mm2();
}

}  // namespace pimcc
