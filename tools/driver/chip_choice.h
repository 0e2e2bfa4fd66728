// The part of a request that chooses and changes the chip.
#pragma once

#include <optional>

#include "ir/formats/chip_file.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

struct ChipChoice {
  std::string target;  // a preset or a chip file
  std::vector<ChipSetting> settings;

  bool given() const { return !target.empty() || !settings.empty(); }
  std::set<std::string> stated_keys() const { return ChipDescription({}, settings).stated_keys(); }
  /// The chip file, and any network file that it names. A preset has none.
  std::vector<std::string> files() const;
  /// The target, else `stored`, else the default preset; then the settings.
  Chip resolve(const std::optional<Chip>& stored = std::nullopt) const;
  /// The steps that lead to that chip.
  ChipHistory history(const Chip* stored = nullptr) const;
  /// Also tells of costs that are not modelled or not plausible, and of a chip too large to be made.
  Chip resolve(Reporter& reporter, const std::optional<Chip>& stored = std::nullopt) const;
};

/// Such as "mesh64: 64 cores x 64 crossbars of 128x128, strict timing rules".
std::string describe_chip(const Chip& chip);

}  // namespace pimcc::api
