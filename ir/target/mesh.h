// The links of the mesh, and the routes over them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/target/chip.h"

namespace pimcc {

using LinkId = int32_t;
constexpr LinkId kNoLink = -1;

/// A router stands at every place of a chip's grid, also where the last row has no core, and has the number that a core
/// there would have. Neighbours have a link each way. Two more join the chip's global memory to one router, and two
/// lead to the chips before and after it.
class Mesh {
 public:
  explicit Mesh(const Chip& chip);

  int64_t link_count() const { return chips_ * chip_links_; }
  /// Routers, or kGlobalMemory.
  struct Ends {
    int64_t from;
    int64_t to;
  };
  Ends ends(LinkId link) const;
  bool has_several_chips() const { return chips_ > 1; }
  bool joins_chips(LinkId link) const { return link % chip_links_ >= to_global_ + kToNextChip; }

  /// Calls visit(link) along the route. On each chip that goes along the row first, and then along the column.
  template <typename Visit>
  void for_each_link(int64_t from, int64_t to, Visit&& visit) const {
    Place place = place_of(from, to);
    const Place goal = place_of(to, from);
    if (from == kGlobalMemory) visit(place.chip * chip_links_ + to_global_ + kFromGlobal);
    while (place.chip != goal.chip) {
      const bool onwards = place.chip < goal.chip;
      cross_chip(place, onwards ? exit_router_ : entry_router_, visit);
      visit(place.chip * chip_links_ + to_global_ + (onwards ? kToNextChip : kToPreviousChip));
      place = onwards ? Place{place.chip + 1, entry_router_} : Place{place.chip - 1, exit_router_};
    }
    cross_chip(place, goal.router, visit);
    if (to == kGlobalMemory) visit(place.chip * chip_links_ + to_global_);
  }

 private:
  enum Direction : uint8_t { kEast, kWest, kSouth, kNorth };
  static constexpr int32_t kDirections = 4;
  /// A chip's other links, counted from the one to its global memory.
  enum OtherLink : uint8_t { kFromGlobal = 1, kToNextChip, kToPreviousChip, kOtherLinks };
  struct Place {
    int32_t chip;
    int32_t router;
  };

  Place place_of(int64_t end, int64_t other_end) const {
    const auto core = static_cast<int32_t>(end == kGlobalMemory ? other_end : end);
    const int32_t chip = chips_ == 1 ? 0 : core / cores_;
    return {chip, end == kGlobalMemory ? global_router_ : core - chip * cores_};
  }

  template <typename Visit>
  void cross_chip(Place from, int32_t goal, Visit& visit) const {
    int32_t router = from.router;
    const auto leave = [&](Direction direction) { visit(from.chip * chip_links_ + router * kDirections + direction); };
    const int32_t corner = router - router % columns_ + goal % columns_;
    for (; router < corner; ++router) leave(kEast);
    for (; router > corner; --router) leave(kWest);
    for (; router < goal; router += columns_) leave(kSouth);
    for (; router > goal; router -= columns_) leave(kNorth);
  }

  int32_t chips_;
  int32_t cores_;  // of one chip
  int32_t columns_;
  int32_t global_router_;
  int32_t entry_router_;
  int32_t exit_router_;
  LinkId to_global_;
  LinkId chip_links_;
};

}  // namespace pimcc
