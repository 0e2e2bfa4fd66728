// Presets, chip files in both formats, and overrides by key. Every chip that these functions return is valid.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/base/json.h"
#include "ir/target/chip.h"

namespace pimcc {

constexpr std::string_view kDefaultChip = "mesh256";

/// A key of the native format and its value as a user types it, such as {"local_memory.bytes", "64KiB"}.
struct ChipSetting {
  std::string key;
  std::string value;
};

std::vector<std::string> chip_preset_names();
/// A preset's name, or a chip file in either format.
Chip load_chip(const std::string& name_or_file);

/// What a chip's file says that the chip does not show. A preset has none of it.
struct TargetFacts {
  std::set<std::string> stated_keys;      // of a native file
  std::vector<std::string> unread_costs;  // of pimsim-nn's: powers and energies that are not modelled
};
/// For a target that load_chip takes.
TargetFacts target_facts(const std::string& name_or_file);

/// With shorthands such as crossbar.size spelt out.
std::set<std::string> keys_set_by(const std::vector<ChipSetting>& settings);
/// Sizes apply first and rescale their part's costs; then explicit costs. Unknown keys fail with a suggestion.
void apply_settings(Chip& chip, const std::vector<ChipSetting>& settings);
inline void set_chip_key(Chip& chip, const std::string& key, const std::string& value) {
  apply_settings(chip, {{key, value}});
}
/// Every key that apply_settings takes.
std::vector<std::string> chip_key_names();

/// Refuses an impossible chip, by key.
void validate(const Chip& chips);

/// The native form with every key.
Json chip_to_json(const Chip& chip);
/// Either format. Files that it names are relative to `folder`. A chip inside a program or IR text that states no
/// version has theirs.
Chip chip_from_json(const Json& json, const std::filesystem::path& folder = {},
                    int64_t unstated_version = kChipFormatVersion);
/// The same as one line of JSON. parse_chip restores the chip exactly.
std::string chip_to_line(const Chip& chip);
Chip parse_chip(std::string_view text, int64_t unstated_version = kChipFormatVersion);

/// pimsim-nn's chip file, which names `network_file`, and that file.
Json chip_to_pimsim(const Chip& chip, const std::string& network_file);
Json network_to_pimsim(Chip chip);
/// The keys that change the chip's arrays, and for which that format has no place.
std::vector<std::string> keys_lost_in_pimsim(const Chip& chip);

}  // namespace pimcc
