// The links of the mesh, and the routes over them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/chip/chip.h"

namespace pimcc {

using LinkId = int32_t;
constexpr LinkId kNoLink = -1;

/// A router stands at every place of the grid, also where the last row has no core, and has the number of that place.
/// Neighbours have a link each way. Two more join the global memory to one router.
class Mesh {
 public:
  explicit Mesh(const Chip& chip);

  int64_t link_count() const { return from_global_ + 1; }

  /// Routers, or kGlobalMemory.
  struct Ends {
    int64_t from;
    int64_t to;
  };
  Ends ends(LinkId link) const;

  /// Calls visit(link) along the route, which goes along the row first and then along the column.
  template <typename Visit>
  void for_each_link(int64_t from, int64_t to, Visit&& visit) const {
    if (from == kGlobalMemory) visit(from_global_);
    auto router = static_cast<int32_t>(from == kGlobalMemory ? global_router_ : from);
    const auto goal = static_cast<int32_t>(to == kGlobalMemory ? global_router_ : to);
    const int32_t corner = router - router % columns_ + goal % columns_;
    for (; router < corner; ++router) visit(leaving(router, kEast));
    for (; router > corner; --router) visit(leaving(router, kWest));
    for (; router < goal; router += columns_) visit(leaving(router, kSouth));
    for (; router > goal; router -= columns_) visit(leaving(router, kNorth));
    if (to == kGlobalMemory) visit(to_global_);
  }

 private:
  enum Direction : uint8_t { kEast, kWest, kSouth, kNorth };
  static constexpr int32_t kDirections = 4;
  static LinkId leaving(int32_t router, Direction direction) { return router * kDirections + direction; }

  int32_t columns_;
  int32_t global_router_;
  LinkId to_global_;
  LinkId from_global_;
};

}  // namespace pimcc
