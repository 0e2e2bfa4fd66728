// The table of a chip's keys. A row says all about its key, and docs/chip.md explains it.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/base/json.h"
#include "ir/target/chip.h"
#include "ir/target/quantity.h"
#include "ir/target/scaling.h"

namespace pimcc {

using ChipField = std::variant<int64_t*, double*, bool*, CellModel*, FloatFormat*>;

struct KeyRange {
  Quantity quantity = Quantity::Plain;
  double least = 0;
  double most = 1e9;

  /// `label` names the key in the error.
  void check(double number, std::string_view label) const;
};

/// Takes a number, or text with or without a unit.
void assign_field(ChipField field, const KeyRange& range, const Json& value, std::string_view label);

// A key's traits.
constexpr uint16_t kFree = 0;        // a better value costs only through the laws of other keys, if at all
constexpr uint16_t kCharged = 1;     // it costs time, energy or area, as on a real chip
constexpr uint16_t kEncoding = 2;    // how numbers are stored, which a compiled program says for itself
constexpr uint16_t kTiling = 4;      // a compiled program's weights were cut for it
constexpr uint16_t kCapacity = 8;    // a compiled program runs with more of it, but does not use that
constexpr uint16_t kArrayWork = 16;  // a dynamic cost that `crossbar.product_energy` stands for
// What the part is made of, so that its cost follows the technology. What lies off the chip has none of these.
constexpr uint16_t kOfLogic = 32;
constexpr uint16_t kOfMemory = 64;  // or of long wires
constexpr uint16_t kOfConverter = 128;
constexpr uint16_t kOfCells = 256;

/// The keys describe one chip: see Chip::with_chips().
struct ChipKey {
  std::string_view name;
  ChipField (*field)(Chip&);
  KeyRange range;
  uint16_t traits = kFree;
  std::array<const law::Law*, 4> own_laws{};  // by which it follows sizes and speeds, unless it is stated
  std::string_view pimsim;                    // the dotted path below chip_config, if that format has the key

  bool has(uint16_t any_of_traits) const { return (traits & any_of_traits) != 0; }
  /// Its own, and that of its technology.
  std::vector<const law::Law*> laws() const;
  /// An energy, a power or an area.
  bool is_cost() const;
  /// Whether each kind of core has a value of its own.
  bool is_by_kind() const;
  Json value(const Chip& chip) const;
  void assign(Chip& chip, const Json& value) const { assign_field(field(chip), range, value, name); }
  /// `chip` has new sizes, and this key's value is still that of `base`.
  void scale(Chip& chip, const Chip& base) const;
};

std::span<const ChipKey> chip_keys();
/// Null if there is none.
const ChipKey* find_chip_key(std::string_view name);

/// The costs that follow this key, under the chip's laws.
std::vector<std::string> costs_scaled_by(const ChipKey& size, const Chip& chip);

/// Whether the chip's area follows this key, by itself or through those.
bool costs_area(const ChipKey& size, const Chip& chip);

}  // namespace pimcc
