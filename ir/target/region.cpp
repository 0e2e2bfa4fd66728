#include "ir/target/region.h"

#include "ir/base/error.h"

namespace pimcc {

CoreRegion::CoreRegion(const Chip& chip, int64_t cores) : chip_(chip), places_(chip.cores, kOutside) {
  if (cores < 0 || cores > chip.cores)
    fail("'region_cores' is {}, but the chip has {} cores; 0 is all", cores, chip.cores);
  if (cores % chip.cores_per_chip() == 0) {
    if (cores != 0) chip_ = chip.with_chips(cores / chip.cores_per_chip());
  } else {
    if (chip.network.table) does_not_fit("a network that is given as a table has no regions; set 'region_cores' to 0");
    if (chip.kind_count() > 1)
      does_not_fit("a chip with several kinds of cores has no regions; set 'region_cores' to 0");
    if (cores > chip.cores_per_chip())
      does_not_fit("a region is whole chips of {} cores, or lies on one; set 'region_cores' so, or to 0",
                   chip.cores_per_chip());
    chip_.chips = 1;
    chip_.cores = cores;
    chip_.network.global_core = Network::kMiddleOfFirstRow;
    chip_.build_mesh();
  }
  const int64_t columns = chip_.network.columns;
  const int64_t left = chip.network.columns / 2 - columns / 2;
  for (int32_t place = 0; place < chip_.cores; ++place) {
    const int64_t core = place / columns * chip.network.columns + left + place % columns;
    if (columns > chip.network.columns || core >= (chip_.chips == 1 ? chip.cores_per_chip() : chip.cores)) {
      does_not_fit("a region of {} x {} cores does not fit the chip's mesh; set 'region_cores' lower, or to 0",
                   chip_.network.rows, columns);
    }
    cores_.push_back(static_cast<int32_t>(core));
    places_[core] = place;
  }
}

}  // namespace pimcc
