// The table of a chip's keys: name, unit, range, and place in pimsim-nn's format.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ir/base/json.h"
#include "ir/target/chip.h"
#include "ir/target/quantity.h"

namespace pimcc {

/// One field of one chip.
struct ChipKey {
  std::string name;
  std::variant<int64_t*, double*, bool*, CellModel*> field;
  Quantity quantity = Quantity::Plain;
  double least = 0;
  double most = 1e9;
  std::string pimsim;  // the dotted path below chip_config, if that format has the key

  Json value() const;
  /// Takes a number, or text with or without a unit, and checks the range. `label` names the key in errors.
  void assign(const Json& value, const std::string& label) const;
  void check(const std::string& label) const;
};

/// They describe one chip: see Chip::with_chips().
std::vector<ChipKey> chip_keys(Chip& chip);

/// With the first word of their keys.
std::vector<std::pair<std::string, Stage*>> stages_of(Chip& chip);

/// The mesh closest to a square that holds the chip's cores.
void build_mesh(Chip& chip);

/// The content of pimsim-nn's `chip_config`. Its network file is relative to `folder`.
Chip chip_from_pimsim(const Json& config, const std::string& folder);
/// The paths of its powers and energies that are not 0, and that the chip has no place for.
std::vector<std::string> unread_pimsim_costs(const Json& config);

}  // namespace pimcc
