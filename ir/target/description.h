// A chip as a user describes it, and the function from that to its costs. Every chip that comes out is valid.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/base/json.h"
#include "ir/target/chip.h"

namespace pimcc {

/// A key and its value as a user types it, such as {"local_memory.bytes", "64KiB"}.
struct ChipSetting {
  std::string key;
  std::string value;
};

/// A base, whose costs hold at its own sizes, and what is stated otherwise.
class ChipDescription {
 public:
  explicit ChipDescription(Chip base, const std::vector<ChipSetting>& settings = {});

  /// The order matters only among settings of one key, of which the last counts. Unknown keys fail with a suggestion.
  void state(const std::vector<ChipSetting>& settings);
  /// With shorthands such as crossbar.size spelt out.
  std::set<std::string> stated_keys() const;

  /// What is stated is taken as it is. All else is the base's, scaled to the stated sizes.
  Chip chip() const;
  const Chip& base() const { return base_; }

 private:
  std::map<std::string, std::string> spelt_out() const;

  Chip base_;
  std::map<std::string, std::string> stated_;
};

/// A chip is described in steps, each from the chip of the one before: a preset, a file, the command line.
struct ChipStep {
  std::string name;
  ChipDescription description;
  /// Where its figures come from. Each key is a list of patterns, such as "adc.* area.adc", and the first match counts.
  std::vector<ChipSetting> sources;
  bool is_preset = false;
};
using ChipHistory = std::vector<ChipStep>;

/// The `sources` of a chip file or a preset.
std::vector<ChipSetting> sources_in(const Json& file);

/// The settings in an object whose keys are nested or dotted.
std::vector<ChipSetting> settings_in(const Json& object);

/// Every key that can be stated.
std::vector<std::string> chip_key_names();

/// Adds to the chip's description, so several calls give what one with all their settings would.
void apply_settings(Chip& chip, const std::vector<ChipSetting>& settings);
inline void set_chip_key(Chip& chip, const std::string& key, const std::string& value) {
  apply_settings(chip, {{key, value}});
}

/// Refuses an impossible chip, by key.
void validate(const Chip& chips);
/// The part of that which holds whatever the network.
void validate_cores(const Chip& chip);
void validate_device(const Device& device);

}  // namespace pimcc
