// The chip as each core and array group sees it: a core is of a kind, and a layer may convert at its own resolution.
#pragma once

#include <map>
#include <vector>

#include "ir/program/program.h"

namespace pimcc {

/// A chip of one kind, with the converters that a layer uses.
Chip as_set_up(const Chip& chip, const ArraySetup& setup);
inline bool changes_converters(const ArraySetup& setup) { return setup.adc_bits != 0 || setup.unsigned_inputs != 0; }

class CoreVariants {
 public:
  /// It refers to the chip.
  CoreVariants(const Program& program, const Chip& chip);

  const Chip& of_core(int64_t core) const { return kinds_[chip_.kind_of(core)].own; }
  const Chip& of(int64_t core, const ArrayGroup& group) const {
    const Variants& kind = kinds_[chip_.kind_of(core)];
    return changes_converters(group.setup) ? kind.by_converters.at(converters_of(group.setup, kind.own)) : kind.own;
  }
  /// The one that converts soonest.
  Chip coarsest(int32_t kind) const;
  /// The chip as it has to be built, with the widest ADCs that a layer needs. Area and leakage are this one's.
  Chip as_built() const;

 private:
  using Converters = std::pair<int64_t, int32_t>;  // the ADCs' bits, and whether the inputs are unsigned
  struct Variants {
    Chip own;
    std::map<Converters, Chip> by_converters;
  };

  static Converters converters_of(const ArraySetup& setup, const Chip& own) {
    return {setup.adc_bits != 0 ? setup.adc_bits : own.adc.bits, setup.unsigned_inputs};
  }

  const Chip& chip_;
  std::vector<Variants> kinds_;
};

inline double area_mm2(const Program& program, const Chip& chip) {
  return CoreVariants(program, chip).as_built().area_mm2();
}

}  // namespace pimcc
