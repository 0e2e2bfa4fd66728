#include "ir/target/cost_forms.h"

#include "ir/base/arithmetic.h"
#include "ir/target/chip_keys.h"

namespace pimcc {
namespace {

struct BitCost {
  std::string key;
  int64_t bytes;  // of an access or a flit
  std::vector<double*> costs;
};

std::vector<BitCost> bit_costs(Chip& chip) {
  Memory& local = chip.local_memory;
  Memory& global = chip.global_memory;
  return {{"local_memory.bit_energy", local.width, {&local.read_pj, &local.write_pj}},
          {"global_memory.bit_energy", global.width, {&global.read_pj, &global.write_pj}},
          {"network.bit_energy", chip.network.bus_width, {&chip.network.flit_pj}},
          {"network.hop_bit_energy", chip.network.bus_width, {&chip.network.hop_pj}}};
}

struct TwoForms {
  std::string power_key, energy_key;
  double* power;
  double* energy;
};

std::vector<TwoForms> array_costs(Chip& chip) {
  std::vector<TwoForms> costs = {
      {"crossbar.read_power", "crossbar.read_energy", &chip.crossbar.read_mw, &chip.crossbar.read_pj}};
  for (const auto& [name, stage] : stages_of(chip))
    costs.push_back({name + ".dynamic_power", name + ".energy", &stage->dynamic_mw, &stage->use_pj});
  return costs;
}

}  // namespace

std::vector<std::string> bit_cost_keys() {
  Chip any;
  std::vector<std::string> keys;
  for (const BitCost& cost : bit_costs(any)) keys.push_back(cost.key);
  return keys;
}

void reconcile_cost_forms(Chip& chip, const std::map<std::string, std::string>& given) {
  for (const BitCost& cost : bit_costs(chip)) {
    if (!given.contains(cost.key)) continue;
    double bit_pj = 0;
    ChipKey{cost.key, &bit_pj, Quantity::Picojoules}.assign(given.at(cost.key), cost.key);
    for (double* pj : cost.costs) *pj = bit_pj * real(8 * cost.bytes);
  }
  const bool by_product = given.contains("crossbar.product_energy") && chip.crossbar.product_pj > 0;
  for (const TwoForms& cost : array_costs(chip)) {
    const bool has_power = given.contains(cost.power_key);
    const bool has_energy = given.contains(cost.energy_key);
    if (!has_power && (has_energy || by_product)) *cost.power = 0;
    if (!has_energy && (has_power || by_product)) *cost.energy = 0;
  }
  if (by_product && !given.contains("adder_tree.energy")) chip.adder_tree.adder_pj = 0;
}

}  // namespace pimcc
