#include "tools/api/chip_choice.h"

#include <fmt/core.h>

namespace pimcc::api {

Chip ChipChoice::resolve(const std::optional<Chip>& stored) const {
  Chip chip = target.empty() && stored ? *stored : load_chip(target.empty() ? std::string(kDefaultChip) : target);
  apply_settings(chip, settings);
  return chip;
}

std::string describe_chip(const Chip& chip) {
  return fmt::format("{}: {} cores x {} crossbars of {}x{}, {} timing rules", chip.name, chip.cores,
                     chip.crossbar.count, chip.crossbar.rows, chip.crossbar.columns, chip.rules.name());
}

}  // namespace pimcc::api
