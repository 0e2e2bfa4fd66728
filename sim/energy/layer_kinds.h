// A run's time and energy by the kind of layer that they go to.
#pragma once

#include <string_view>
#include <vector>

#include "sim/timing/timing.h"

namespace pimcc {

/// The first is for products with weights.
constexpr std::array<std::string_view, 7> kLayerKindNames = {
    "weights", "attention", "vector products", "pools", "norms and reductions", "element-wise", "moving data"};
std::string_view kind_of_layer(const ProgramLayer& layer);

struct KindTotal {
  std::string_view kind;
  int64_t layers = 0;
  double critical_ns = 0;
  double energy_pj = 0;  // dynamic, of one sample
};

/// Of the kinds that have instructions, in a fixed order.
std::vector<KindTotal> totals_by_kind(const TimingResult& timing, const Program& program);
Json totals_to_json(const std::vector<KindTotal>& totals);

}  // namespace pimcc
