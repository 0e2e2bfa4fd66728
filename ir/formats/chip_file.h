// Chip files, in pimcc's format and in pimsim-nn's. Every chip that these functions return is valid.
#pragma once

#include <filesystem>

#include "ir/target/description.h"
#include "ir/target/presets.h"

namespace pimcc {

/// A preset's name, or a chip file in either format.
Chip load_chip(const std::string& name_or_file);
/// The steps that lead to that chip.
ChipHistory chip_history(const std::string& name_or_file);

/// What a chip's file says that the chip does not show. A preset has none of it.
struct TargetFacts {
  std::set<std::string> stated_keys;      // of a native file
  std::vector<std::string> unread_costs;  // of pimsim-nn's: powers and energies that are not modelled
};
/// For a target that load_chip takes.
TargetFacts target_facts(const std::string& name_or_file);

/// The native form with every key.
Json chip_to_json(const Chip& chip);
/// Either format. Files that it names are relative to `folder`.
Chip chip_from_json(const Json& json, const std::filesystem::path& folder = {});
/// The same as one line of JSON. parse_chip restores the chip exactly.
std::string chip_to_line(const Chip& chip);
Chip parse_chip(std::string_view text);

}  // namespace pimcc
