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
constexpr uint8_t kFree = 0;              // a better value costs nothing in the model
constexpr uint8_t kCharged = 1;           // it costs time, energy or area, as on a real chip
constexpr uint8_t kChargedByScaling = 2;  // it does so only through the costs that follow it
constexpr uint8_t kEncoding = 4;          // how numbers are stored, which a compiled program says for itself
constexpr uint8_t kTiling = 8;            // a compiled program's weights were cut for it
constexpr uint8_t kCapacity = 16;         // a compiled program runs with more of it, but does not use that
constexpr uint8_t kArrayWork = 32;        // a dynamic cost that `crossbar.product_energy` stands for

/// The keys describe one chip: see Chip::with_chips().
struct ChipKey {
  std::string_view name;
  ChipField (*field)(Chip&);
  KeyRange range;
  uint8_t traits = kFree;
  std::array<law::Factor, 2> laws{};  // by which it follows the sizes, unless it is stated
  std::string_view pimsim;            // the dotted path below chip_config, if that format has the key

  bool has(uint8_t any_of_traits) const { return (traits & any_of_traits) != 0; }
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

}  // namespace pimcc
