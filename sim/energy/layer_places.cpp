#include "sim/energy/layer_places.h"

#include "ir/base/arithmetic.h"

namespace pimcc {

double LayerPlace::utilisation(const LayerTiming& layer, const TimingResult& timing) const {
  return layer.crossbar_ns > 0 ? layer.crossbar_ns / timing.total_ns / real(crossbars) : 0;
}

std::vector<LayerPlace> layer_places(const Program& program, const Chip& chip) {
  std::vector<LayerPlace> places(program.layers.size() + 1);
  std::vector<std::set<int64_t>> moving_on(places.size());
  for (int64_t id = 0; id < std::ssize(program.cores); ++id) {
    const CoreProgram& core = program.cores[id];
    std::set<std::pair<size_t, int64_t>> layers_and_groups;
    for (int64_t at = 0; at < std::ssize(core.code); ++at) {
      const Instruction& instruction = core.code[at];
      const int32_t own = core.layer_of(at);
      const size_t layer = own == kNoLayer ? program.layers.size() : own;
      const bool computes = instruction.info().multiplies() || instruction.info().unit() == Unit::Vector;
      (computes ? places[layer].chips : moving_on[layer]).insert(chip.chip_of(id));
      for (int64_t group = 0; group < program.groups_multiplied(instruction); ++group)
        layers_and_groups.emplace(layer, instruction.c + group);
    }
    // Slots may share crossbars.
    const std::vector<int64_t> firsts = core.first_crossbars();
    std::set<std::pair<size_t, int64_t>> layers_and_crossbars;
    for (const auto& [layer, group] : layers_and_groups) {
      for (int64_t crossbar = 0; crossbar < core.groups[group].crossbars; ++crossbar)
        places[layer].crossbars += layers_and_crossbars.emplace(layer, firsts[group] + crossbar).second ? 1 : 0;
    }
  }
  for (size_t layer = 0; layer < places.size(); ++layer) {
    if (places[layer].chips.empty()) places[layer].chips = std::move(moving_on[layer]);
  }
  return places;
}

}  // namespace pimcc
