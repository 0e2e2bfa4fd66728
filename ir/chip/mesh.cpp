#include "ir/chip/mesh.h"

#include "ir/support/arithmetic.h"

namespace pimcc {

Mesh::Mesh(const Chip& chip)
    : columns_(static_cast<int32_t>(chip.network.columns)),
      global_router_(static_cast<int32_t>(chip.global_router())),
      to_global_(static_cast<LinkId>(round_up(chip.cores, columns_) * kDirections)),
      from_global_(to_global_ + 1) {}

Mesh::Ends Mesh::ends(LinkId link) const {
  if (link == to_global_) return {global_router_, kGlobalMemory};
  if (link == from_global_) return {kGlobalMemory, global_router_};
  const int32_t router = link / kDirections;
  if (link == leaving(router, kEast)) return {router, router + 1};
  if (link == leaving(router, kWest)) return {router, router - 1};
  return {router, link == leaving(router, kSouth) ? router + columns_ : router - columns_};
}

}  // namespace pimcc
