#include "tools/driver/program_chip.h"

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"

namespace pimcc::api {
namespace {

/// How numbers are stored. The simulator takes this from the program, whatever the chip says.
bool is_encoding(const std::string& key) {
  return key.starts_with("precision.") || key == "device.differential" || key == "device.sign_in_slices";
}

/// What the weights were cut into tiles for.
bool is_tiling(const std::string& key) {
  return key == "crossbar.rows" || key == "crossbar.columns" || key == "crossbar.cell_bits";
}

/// A program runs with more of these than it was compiled for, but does not use them.
bool is_capacity(const std::string& key) {
  return key == "core.count" || key == "crossbar.count" || key == "local_memory.bytes";
}

struct Difference {
  std::string key;
  std::string compiled;
  std::string chosen;
};

std::vector<Difference> differences(Chip compiled, Chip chosen) {
  const std::vector<ChipKey> before = chip_keys(compiled);
  const std::vector<ChipKey> after = chip_keys(chosen);
  std::vector<Difference> found;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].value() != after[i].value())
      found.push_back({before[i].name, before[i].value().dump(), after[i].value().dump()});
  }
  return found;
}

/// Another compiler's program says nothing of its tiles, and each of its instructions has its own widths.
Chip chip_for_foreign(const Program& program, const ChipChoice& choice, Reporter& reporter) {
  Chip chip = choice.resolve(reporter);
  if (choice.target.empty()) {
    reporter.note(
        fmt::format("the program names no chip, so {} is used; choose one with {}", chip.name, option_ref("target")));
  }
  if (chip.chips_as_needed)
    chip = chip.with_chips(std::max<int64_t>(ceil_div(std::ssize(program.cores), chip.cores), 1));
  Chip unchanged;
  unchanged.device.differential = program.differential;
  const std::set<std::string> set = keys_set_by(choice.settings);
  for (const Difference& change : differences(unchanged, chip)) {
    if (!is_encoding(change.key) || !set.contains(change.key)) continue;
    fail(
        "a compiled program cannot honour {}={}, since its code fixes that; leave it out, or compile the model with it",
        change.key, change.chosen);
  }
  return chip;
}

}  // namespace

Chip chip_for_program(const Program& program, const ChipChoice& choice, Reporter& reporter) {
  if (!program.chip) return chip_for_foreign(program, choice, reporter);
  Chip chip = choice.resolve(reporter, program.chip);
  const std::set<std::string> set = keys_set_by(choice.settings);
  const std::set<std::string> stated = target_facts(choice.target).stated_keys;
  if (chip.chips_as_needed || (!set.contains("chips") && !stated.contains("chips")))
    chip = chip.with_chips(program.chip->chips);
  if (program.chip->chips > 1 && chip.chips > 1 && chip.cores_per_chip() != program.chip->cores_per_chip()) {
    fail(
        "the program is for {} chips of {} cores, and with {} in each its cores would change chips; give the model "
        "instead, or compile it again for this chip",
        program.chip->chips, program.chip->cores_per_chip(), chip.cores_per_chip());
  }
  if (!program.differential) chip.device.sign_in_slices = program.chip->device.sign_in_slices;  // it has no effect
  std::vector<std::string> refused;
  std::vector<std::string> kept;
  for (const auto& [key, compiled, chosen] : differences(program.chip->with_chips(1), chip.with_chips(1))) {
    const bool is_fixed = is_encoding(key) || is_tiling(key);
    if (is_fixed && (set.contains(key) || stated.contains(key))) {
      refused.push_back(fmt::format("{}={} (it has {})", key, chosen, compiled));
    } else if (is_fixed || is_capacity(key)) {
      kept.push_back(fmt::format("{}={}", key, compiled));
    }
  }
  if (!refused.empty()) {
    fail(
        "the program is compiled already, and cannot honour {}; give the model instead, or compile it again for this "
        "chip",
        join(refused, ", "));
  }
  if (!kept.empty()) {
    reporter.note(fmt::format("the program stays as it was compiled, for {}; compile again to fit it to this chip",
                              join(kept, ", ")));
  }
  chip.precision = program.chip->precision;
  chip.device.differential = program.chip->device.differential;
  chip.device.sign_in_slices = program.chip->device.sign_in_slices;
  return chip;
}

}  // namespace pimcc::api
