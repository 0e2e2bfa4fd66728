#include "scheduler/map/phase_dealer.h"

#include <algorithm>
#include <cmath>

#include "scheduler/cost/guesses.h"

namespace pimcc {

std::vector<double>& PhaseDealer::load_of(int32_t phase) {
  std::vector<double>& load = loads_[phase];
  load.resize(chip_.cores);
  return load;
}

void PhaseDealer::take(const DraftLayer& layer, int64_t part) {
  const int32_t phase = layer.phases.empty() ? kForGood : layer.phases[part];
  room_.take(layer.cores[part], phase, layer.crossbars_of(part));
  load_of(phase)[layer.cores[part]] += layer.choice.work_ns / real(layer.choice.parts);
}

void PhaseDealer::occupy(const DraftLayer& layer) {
  for (int64_t part = 0; part < std::ssize(layer.cores); ++part) take(layer, part);
}

/// `position`, from 0 to 1, is the part's among its layer's. Chips take turns at the phases, so that one is written
/// while another computes.
std::optional<int32_t> PhaseDealer::best_core(int64_t crossbars, int32_t phase, double position) {
  const int64_t cores = phase == kForGood ? chip_.cores : chip_.cores_per_chip();
  const int64_t first = phase == kForGood ? 0 : (phase - 1) % chip_.chips * cores;
  const std::vector<double>& load = load_of(phase);
  const auto cost = [&](int32_t core) {
    return std::pair(load[core], std::abs(real(core - first) - position * real(cores)));
  };
  std::optional<int32_t> best;
  for (auto core = static_cast<int32_t>(first); core < first + cores; ++core) {
    if ((!best || cost(core) < cost(*best)) && room_.free(core, phase) >= crossbars) best = core;
  }
  return best;
}

std::optional<int32_t> PhaseDealer::deal(DraftLayer& layer, int32_t phase) {
  layer.cores.clear();
  layer.phases.clear();
  for (int64_t part = 0; part < layer.choice.parts; ++part) {
    const double position = real(part) / real(layer.choice.parts);
    std::optional<int32_t> core;
    for (int64_t empty_phases = 0; !(core = best_core(layer.crossbars_of(part), phase, position)); ++phase) {
      if (phase == kForGood || (phase == loads_.rbegin()->first && ++empty_phases > chip_.chips)) return std::nullopt;
    }
    layer.cores.push_back(*core);
    layer.phases.push_back(phase);
    take(layer, part);
  }
  if (phase == kForGood) layer.phases.clear();
  return phase;
}

bool deal_open_layers(Draft& draft, const Chip& chip) {
  PhaseDealer dealer(chip);
  for (const DraftLayer& layer : draft.layers) dealer.occupy(layer);
  for (DraftLayer& layer : draft.layers) {
    if (!layer.cores.empty()) continue;
    const auto written = std::ranges::find_if(layer.phases, [](int32_t phase) { return phase != kForGood; });
    if (!dealer.deal(layer, written == layer.phases.end() ? kForGood : *written)) return false;
  }
  if (!draft.loaders.empty()) return true;
  const int64_t loaders = std::clamp<int64_t>(chip.cores_per_chip() / guess::kCoresPerLoader, 1, guess::kMostLoaders);
  for (int64_t loader = 0; loader < loaders; ++loader)
    draft.loaders.push_back(static_cast<int32_t>(loader * chip.cores_per_chip() / loaders));
  return true;
}

}  // namespace pimcc
