#include "sim/device/conductances.h"

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "sim/device/cells.h"

namespace pimcc {
namespace {

Tensor by_crossbar(const device::Cells& cells, int64_t weights_per_row, double full_us) {
  const int64_t columns = std::min(weights_per_row, cells.cols) * cells.planes();
  Tensor array{DType::F32, {ceil_div(cells.cols, weights_per_row), cells.rows, columns}};
  array.floats.resize(element_count(array.shape));
  for (int64_t index = 0; index < cells.width(); ++index) {
    const auto [crossbar, column] = cells.crossbar_and_column(index, weights_per_row);
    for (int64_t row = 0; row < cells.rows; ++row) {
      const double share = cells.conductances[row * cells.width() + index] / cells.full;
      array.floats[(crossbar * cells.rows + row) * columns + column] = static_cast<float>(share * full_us);
    }
  }
  return array;
}

}  // namespace

NamedArrays programmed_conductances(const Program& program, const Chip& chip) {
  const device::Tiles tiles(program);
  NamedArrays arrays;
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    for (int64_t group = 0; group < std::ssize(tiles.of_group[core]); ++group) {
      device::Tile tile = tiles.list[tiles.of_group[core][group]];
      tile.die = chip.chip_of(core);
      Chip own = tile.chip_within(chip);
      if (tile.weights == nullptr || tile.weight_bits == 0 || own.crossbar.digital) continue;
      own.device = own.device.without_wires();
      own.device.differential = program.differential;
      device::NoiseSource noise = device::programming_noise(chip, core, group);
      const device::Cells cells(tile, own, &noise, device::Cells::Pairs::Apart);
      const int64_t weights_per_row = own.weights_per_row(tile.weight_bits, program.differential);
      arrays.emplace_back(fmt::format("core{}_group{}", core, group),
                          by_crossbar(cells, weights_per_row, own.device.max_conductance_us));
    }
  }
  return arrays;
}

}  // namespace pimcc
