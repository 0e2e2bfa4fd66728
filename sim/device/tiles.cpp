#include "sim/device/tiles.h"

#include <map>

#include "ir/base/error.h"

namespace pimcc::device {

Chip Tile::chip_within(const Chip& whole) const {
  Chip own = whole.of_kind(core_kind);
  setup.device.apply(own);
  return own;
}

Tiles::Tiles(const Program& program) {
  std::map<std::array<int64_t, 7>, size_t> known;
  for (int64_t id = 0; id < std::ssize(program.cores); ++id) {
    const CoreProgram& core = program.cores[id];
    const int32_t kind = program.chip ? program.chip->kind_of(id) : 0;
    std::vector<size_t>& tiles = of_group.emplace_back();
    for (const ArrayGroup& group : core.groups) {
      const int64_t matrix = group.is_slot() ? -1 - int64_t{group.tile} : group.offset;
      const float* weights = group.is_slot() ? nullptr : &program.weights.values()[group.offset / 4];
      const auto [entry, is_new] = known.try_emplace(
          {group.layer, matrix, group.rows, group.cols, group.setup.code_format, group.setup.sum_format, kind},
          list.size());
      if (is_new) list.push_back({weights, group.rows, group.cols, group.setup, group.layer, kind});
      tiles.push_back(entry->second);
    }
    for (int64_t index = 0; index < std::ssize(core.code); ++index) {
      const Instruction& mvmul = core.code[index];
      for (int64_t group = mvmul.c; group < mvmul.c + program.groups_multiplied(mvmul); ++group) {
        int32_t& bits = list[tiles[group]].weight_bits;
        if (bits != 0 && bits != mvmul.a)
          fail("{}: reads {}-bit weights from cells that hold {}-bit ones", program.locate(id, index), mvmul.a, bits);
        bits = mvmul.a;
      }
    }
  }
  for (const VectorWeights& weights : program.vector_weights)
    vector_layers.try_emplace(weights.layer, VectorLayer{calibrated_count(), &weights});
}

}  // namespace pimcc::device
