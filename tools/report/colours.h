// The colours of a report, which its page and its figures share.
#pragma once

#include <array>

#include "sim/timing/timing.h"

namespace pimcc {

/// Far apart from each other, and visible on light and on dark paper.
constexpr std::array<const char*, 13> kPalette = {"#2f6fce", "#e8833a", "#3a9e6e", "#c8463d", "#8a63c7",
                                                  "#5fd0e0", "#e6d04a", "#f09ac8", "#7a5230", "#a6d96a",
                                                  "#0b6470", "#a01f72", "#7b8794"};

/// For each of TimingResult::layers. Layers differ where they follow each other, or lie side by side on the mesh; and
/// so do all of those with the most cores, which a legend lists.
Json layer_colours(const TimingResult& timing, const Chip& chip);

}  // namespace pimcc
