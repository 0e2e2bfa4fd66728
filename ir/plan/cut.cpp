#include "ir/plan/cut.h"

#include <map>

namespace pimcc {

std::vector<PartCut> cut_lane(const WeightLayer& layer, const Lowering& lowering, const Chip& chip) {
  if (lowering.on_vector) return {};
  const int64_t weights_per_row = layer.weights_per_row(chip);
  std::map<int64_t, std::shared_ptr<const std::vector<Tile>>> tiles_by_channels;
  std::vector<PartCut> parts;
  for (int64_t index = 0; index < ceil_div(layer.shape.filters, lowering.block_filters); ++index) {
    const Block block = filter_block(layer.shape, lowering.block_filters, index);
    std::shared_ptr<const std::vector<Tile>>& tiles = tiles_by_channels[block.channels];
    if (!tiles) {
      tiles = std::make_shared<const std::vector<Tile>>(
          cut_tiles(layer.shape, lowering.form, block.channels, lowering.tile_rows));
    }
    for (int64_t split = 0; split < lowering.splits; ++split) {
      const int64_t first = split_start(std::ssize(*tiles), lowering.splits, split);
      const int64_t end = split_start(std::ssize(*tiles), lowering.splits, split + 1);
      PartCut part{block, tiles, std::span(*tiles).subspan(first, end - first)};
      for (const Tile& tile : part.tiles) {
        part.crossbars += lowering.copies * ceil_div(tile.pixels() * block.filters, weights_per_row);
      }
      parts.push_back(std::move(part));
    }
  }
  return parts;
}

std::vector<int64_t> part_crossbars(const WeightLayer& layer, const Lowering& lowering, const Chip& chip) {
  std::vector<int64_t> crossbars;
  for (const PartCut& part : cut_lane(layer, lowering, chip)) crossbars.push_back(part.crossbars);
  return crossbars;
}

}  // namespace pimcc
