#include "ir/program/core_variants.h"

namespace pimcc {

Chip as_set_up(const Chip& chip, const ArraySetup& setup) {
  Chip changed = setup.adc_bits != 0 ? chip.with_adc_bits(setup.adc_bits) : chip;
  if (setup.unsigned_inputs != 0) changed.dac.signed_inputs = false;
  return changed;
}

CoreVariants::CoreVariants(const Program& program, const Chip& chip) : chip_(chip) {
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) kinds_.push_back({chip.of_kind(kind), {}});
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    Variants& kind = kinds_[chip.kind_of(core)];
    for (const ArrayGroup& group : program.cores[core].groups) {
      const Converters converters = converters_of(group.setup, kind.own);
      if (changes_converters(group.setup) && !kind.by_converters.contains(converters))
        kind.by_converters.emplace(converters, as_set_up(kind.own, group.setup));
    }
  }
}

Chip CoreVariants::coarsest(int32_t kind) const {
  const auto& [own, variants] = kinds_[kind];
  const int64_t fewest_bits = variants.empty() ? own.adc.bits : variants.begin()->first.first;
  return fewest_bits < own.adc.bits ? own.with_adc_bits(fewest_bits) : own;
}

Chip CoreVariants::as_built() const {
  Chip built = chip_;
  for (int32_t kind = 0; kind < chip_.kind_count(); ++kind) {
    const auto& [own, variants] = kinds_[kind];
    if (variants.empty() || variants.rbegin()->first.first <= own.adc.bits) continue;
    CoreParts& parts = kind == 0 ? built : built.other_kinds[kind - 1].parts;
    parts = static_cast<const CoreParts&>(own.with_adc_bits(variants.rbegin()->first.first));
  }
  return built;
}

}  // namespace pimcc
