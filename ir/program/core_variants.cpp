#include "ir/program/core_variants.h"

namespace pimcc {

CoreVariants::CoreVariants(const Program& program, const Chip& chip) : chip_(chip) {
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) kinds_.push_back({chip.of_kind(kind), {}});
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    Variants& kind = kinds_[chip.kind_of(core)];
    for (const ArrayGroup& group : program.cores[core].groups) {
      const int32_t bits = group.setup.adc_bits;
      if (bits != 0 && !kind.by_adc_bits.contains(bits)) kind.by_adc_bits.emplace(bits, kind.own.with_adc_bits(bits));
    }
  }
}

const Chip& CoreVariants::coarsest(int32_t kind) const {
  const auto& [own, variants] = kinds_[kind];
  return variants.empty() || variants.begin()->first > own.adc.bits ? own : variants.begin()->second;
}

Chip CoreVariants::as_built() const {
  Chip built = chip_;
  for (int32_t kind = 0; kind < chip_.kind_count(); ++kind) {
    const auto& [own, variants] = kinds_[kind];
    if (variants.empty() || variants.rbegin()->first < own.adc.bits) continue;
    CoreParts& parts = kind == 0 ? built : built.other_kinds[kind - 1].parts;
    parts = static_cast<const CoreParts&>(variants.rbegin()->second);
  }
  return built;
}

}  // namespace pimcc
