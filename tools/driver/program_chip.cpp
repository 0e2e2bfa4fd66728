#include "tools/driver/program_chip.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"

namespace pimcc::api {
namespace {

struct Difference {
  const ChipKey& row;
  std::string key;
  std::string compiled;
  std::string chosen;
};

std::vector<Difference> differences(const Chip& compiled, const Chip& chosen) {
  std::vector<Difference> found;
  for (const ChipKey& key : chip_keys()) {
    if (key.value(compiled) != key.value(chosen))
      found.push_back({key, std::string(key.name), key.value(compiled).dump(), key.value(chosen).dump()});
  }
  return found;
}

/// Of one chip, and of each of its kinds of cores.
std::vector<Difference> differences_by_kind(const Chip& compiled, const Chip& chosen) {
  std::vector<Difference> found = differences(compiled.with_chips(1), chosen.with_chips(1));
  for (int32_t kind = 1; kind < compiled.kind_count(); ++kind) {
    for (Difference& own : differences(compiled.of_kind(kind), chosen.of_kind(kind))) {
      own.key = kind_key(compiled.kind_name(kind), own.key);
      if (own.row.is_by_kind()) found.push_back(own);
    }
  }
  return found;
}

bool has_same_kinds(const Chip& compiled, const Chip& chosen) {
  const auto is_same = [](const CoreKind& one, const CoreKind& other) {
    return one.name == other.name && one.count == other.count;
  };
  return std::ranges::equal(compiled.other_kinds, chosen.other_kinds, is_same) &&
         (compiled.kind_count() == 1 || compiled.cores_per_chip() == chosen.cores_per_chip());
}

/// Another compiler's program says nothing of its tiles, and each of its instructions has its own widths.
Chip chip_for_foreign(const Program& program, const ChipChoice& choice, Reporter& reporter) {
  Chip chip = choice.resolve(reporter);
  if (chip.kind_count() > 1)
    fail("the program names no chip, and so no kinds of cores, but '{}' has several; choose a chip of one kind",
         chip.name);
  if (choice.target.empty()) {
    reporter.note(
        fmt::format("the program names no chip, so {} is used; choose one with {}", chip.name, option_ref("target")));
  }
  if (chip.chips_as_needed)
    chip = chip.with_chips(std::max<int64_t>(ceil_div(std::ssize(program.cores), chip.cores), 1));
  Chip unchanged;
  unchanged.device.differential = program.differential;
  const std::set<std::string> set = choice.stated_keys();
  for (const Difference& change : differences(unchanged, chip)) {
    if (!change.row.has(kEncoding) || !set.contains(change.key)) continue;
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
  const std::set<std::string> set = choice.stated_keys();
  const std::set<std::string> stated = target_facts(choice.target).stated_keys;
  if (chip.chips_as_needed || (!set.contains("chips") && !stated.contains("chips")))
    chip = chip.with_chips(program.chip->chips);
  if (program.chip->chips > 1 && chip.chips > 1 && chip.cores_per_chip() != program.chip->cores_per_chip()) {
    fail(
        "the program is for {} chips of {} cores, and with {} in each its cores would change chips; give the model "
        "instead, or compile it again for this chip",
        program.chip->chips, program.chip->cores_per_chip(), chip.cores_per_chip());
  }
  if (!has_same_kinds(*program.chip, chip)) {
    fail(
        "the program is for other kinds of cores, or other numbers of them ({}); give the model instead, or compile it "
        "again for this chip",
        describe_chip(*program.chip));
  }
  if (!program.differential) chip.device.sign_in_slices = program.chip->device.sign_in_slices;  // it has no effect
  std::vector<std::string> refused;
  std::vector<std::string> kept;
  for (const auto& [row, key, compiled, chosen] : differences_by_kind(*program.chip, chip)) {
    const bool is_fixed = row.has(kEncoding | kTiling);
    if (is_fixed && (set.contains(key) || stated.contains(key))) {
      refused.push_back(fmt::format("{}={} (it has {})", key, chosen, compiled));
    } else if (is_fixed || row.has(kCapacity)) {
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
  chip.resident = program.chip->resident;
  chip.device.differential = program.chip->device.differential;
  chip.device.sign_in_slices = program.chip->device.sign_in_slices;
  return chip;
}

}  // namespace pimcc::api
