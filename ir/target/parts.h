// A chip's static power and area, by the kind of part.
#pragma once

#include <array>
#include <string_view>

#include "ir/base/enum_table.h"
#include "ir/target/chip.h"

namespace pimcc {

enum class ChipPart : uint8_t {
  Crossbar,
  Dac,
  Adc,
  Periphery,
  Vector,
  LocalMemory,
  GlobalMemory,
  Network,
  Other,
  SharedMemory
};
constexpr auto kChipPartNames = enum_table<ChipPart, std::string_view>({
    {ChipPart::Crossbar, "crossbar"},
    {ChipPart::Dac, "dac"},
    {ChipPart::Adc, "adc"},
    {ChipPart::Periphery, "array_periphery"},
    {ChipPart::Vector, "vector"},
    {ChipPart::LocalMemory, "local_memory"},
    {ChipPart::GlobalMemory, "global_memory"},
    {ChipPart::Network, "network"},
    {ChipPart::Other, "other"},
    {ChipPart::SharedMemory, "shared_memory"},
});

using ByChipPart = std::array<double, kChipPartNames.size()>;

/// These add up to Chip::static_mw() and Chip::area_mm2().
ByChipPart static_mw_by_part(const Chip& chip, const std::vector<Chip::CoreUse>& by_kind);
ByChipPart area_mm2_by_part(const Chip& chip);

}  // namespace pimcc
