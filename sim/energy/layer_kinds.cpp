#include "sim/energy/layer_kinds.h"

#include <numeric>

#include "ir/graph/prim.h"

namespace pimcc {
namespace {

enum Kind : uint8_t { kWeights, kAttention, kDots, kPools, kReductions, kElementwise, kOther };
static_assert(kLayerKindNames.size() == kOther + 1);

Kind kind_for(std::string_view op) {
  const std::optional<Prim> prim = parse_prim(op);
  if (!prim) return kOther;
  if (is_product(*prim)) return prim == Prim::Dot ? kDots : kWeights;
  if (prim == Prim::Attention) return kAttention;
  if (is_pool(*prim)) return kPools;
  if (is_reduction(*prim) || prim == Prim::Softmax) return kReductions;
  return is_elementwise(*prim) && !is_conversion(*prim) ? kElementwise : kOther;
}

}  // namespace

std::string_view kind_of_layer(const ProgramLayer& layer) { return kLayerKindNames[kind_for(layer.op)]; }

std::vector<KindTotal> totals_by_kind(const TimingResult& timing, const Program& program) {
  std::vector<KindTotal> totals;
  totals.reserve(kLayerKindNames.size());
  for (const std::string_view name : kLayerKindNames) totals.push_back({name});
  for (size_t index = 0; index < timing.layers.size(); ++index) {
    const LayerTiming& layer = timing.layers[index];
    const bool is_named = index < program.layers.size();
    KindTotal& total = totals[is_named ? kind_for(program.layers[index].op) : kOther];
    total.layers += is_named && layer.instructions > 0 ? 1 : 0;
    total.critical_ns += std::accumulate(layer.critical_ns.begin(), layer.critical_ns.end(), 0.0);
    total.energy_pj += timing.per_sample(layer.energy_pj);
  }
  std::erase_if(totals, [](const KindTotal& total) { return total.critical_ns == 0 && total.energy_pj == 0; });
  return totals;
}

Json totals_to_json(const std::vector<KindTotal>& totals) {
  Json json = Json::object();
  for (const auto& [kind, layers, critical_ns, energy_pj] : totals)
    json.set(kind, Json::object().set("layers", layers).set("critical_ns", critical_ns).set("energy_pj", energy_pj));
  return json;
}

}  // namespace pimcc
