#include "tools/report/colours.h"

#include <algorithm>
#include <set>

namespace pimcc {
namespace {

constexpr size_t kLayerColours = kPalette.size() - 1;  // the grey would look idle
constexpr size_t kNoColour = kLayerColours;

using Neighbours = std::vector<std::set<size_t>>;

void join_layers(Neighbours& neighbours, size_t one, size_t other) {
  neighbours[one].insert(other);
  neighbours[other].insert(one);
}

void join_in_sequence(Neighbours& neighbours, const std::vector<size_t>& layers) {
  for (size_t at = 1; at < layers.size(); ++at) join_layers(neighbours, layers[at - 1], layers[at]);
}

size_t main_layer_of(const TimingResult& timing, int64_t core) {
  const int32_t layer = timing.cores[core].main_layer;
  return layer == kNoLayer ? timing.layers.size() - 1 : layer;
}

void join_on_mesh(Neighbours& neighbours, const TimingResult& timing, const Chip& chip) {
  for (int64_t core = 0; core < std::ssize(timing.cores); ++core) {
    for (const int64_t before : {core - 1, core - chip.network.columns}) {
      if (before >= 0 && timing.cores[core].instructions > 0 && timing.cores[before].instructions > 0)
        join_layers(neighbours, main_layer_of(timing, core), main_layer_of(timing, before));
    }
  }
}

}  // namespace

Json layer_colours(const TimingResult& timing, const Chip& chip) {
  std::vector<int64_t> cores(timing.layers.size());
  for (int64_t core = 0; core < std::ssize(timing.cores); ++core)
    cores[main_layer_of(timing, core)] += timing.cores[core].instructions > 0 ? 1 : 0;
  std::vector<size_t> working;
  std::vector<size_t> on_mesh;
  for (size_t layer = 0; layer < cores.size(); ++layer) {
    if (timing.layers[layer].instructions > 0) working.push_back(layer);
    if (cores[layer] > 0) on_mesh.push_back(layer);
  }
  Neighbours neighbours(cores.size());
  join_in_sequence(neighbours, working);
  join_in_sequence(neighbours, on_mesh);
  join_on_mesh(neighbours, timing, chip);

  std::ranges::stable_sort(working, std::greater(), [&](size_t layer) { return cores[layer]; });
  std::vector<size_t> colours(cores.size(), kNoColour);
  std::array<int64_t, kLayerColours> uses{};
  for (const size_t layer : working) {
    std::array<std::pair<int64_t, int64_t>, kLayerColours> clashes_and_uses{};
    for (size_t colour = 0; colour < kLayerColours; ++colour) clashes_and_uses[colour].second = uses[colour];
    for (const size_t neighbour : neighbours[layer]) {
      if (colours[neighbour] != kNoColour) ++clashes_and_uses[colours[neighbour]].first;
    }
    colours[layer] = std::ranges::min_element(clashes_and_uses) - clashes_and_uses.begin();
    ++uses[colours[layer]];
  }
  Json json = Json::array();
  for (const size_t colour : colours) json.push(kPalette[colour]);
  return json;
}

}  // namespace pimcc
