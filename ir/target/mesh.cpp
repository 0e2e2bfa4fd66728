#include "ir/target/mesh.h"

#include "ir/base/arithmetic.h"

namespace pimcc {

Mesh::Mesh(const Chip& chip)
    : chips_(static_cast<int32_t>(chip.chips)),
      cores_(static_cast<int32_t>(chip.cores_per_chip())),
      columns_(static_cast<int32_t>(chip.network.columns)),
      global_router_(static_cast<int32_t>(chip.global_router())),
      entry_router_(static_cast<int32_t>(chip.entry_router())),
      exit_router_(static_cast<int32_t>(chip.exit_router())),
      to_global_(static_cast<LinkId>(round_up(cores_, columns_) * kDirections)),
      chip_links_(to_global_ + kOtherLinks) {}

Mesh::Ends Mesh::ends(LinkId link) const {
  const int32_t first = link / chip_links_ * cores_;
  link %= chip_links_;
  if (link == to_global_) return {first + global_router_, kGlobalMemory};
  if (link == to_global_ + kFromGlobal) return {kGlobalMemory, first + global_router_};
  if (link == to_global_ + kToNextChip) return {first + exit_router_, first + cores_ + entry_router_};
  if (link == to_global_ + kToPreviousChip) return {first + entry_router_, first - cores_ + exit_router_};
  const int32_t router = first + link / kDirections;
  const std::array<int32_t, kDirections> steps = {1, -1, columns_, -columns_};
  return {router, router + steps[link % kDirections]};
}

}  // namespace pimcc
