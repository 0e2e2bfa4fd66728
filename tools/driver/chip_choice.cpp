#include "tools/driver/chip_choice.h"

#include <fmt/core.h>
#include <algorithm>

#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/explain.h"

namespace pimcc::api {

std::vector<std::string> ChipChoice::files() const {
  std::error_code ignored;
  if (std::ranges::count(chip_preset_names(), target) > 0 || !std::filesystem::is_regular_file(target, ignored))
    return {};
  const Json json = Json::read(target);
  const Json* network = &json;
  for (const char* key : {"chip_config", "network_config", "net_config_file_path"}) {
    network = network->is_object() ? network->find(key) : nullptr;
    if (network == nullptr) return {target};
  }
  if (!network->is_string() || network->as_string().empty()) return {target};
  return {target, (std::filesystem::path(target).parent_path() / network->as_string()).string()};
}

Chip ChipChoice::resolve(const std::optional<Chip>& stored) const {
  const Chip base = target.empty() && stored ? *stored : load_chip(target.empty() ? std::string(kDefaultChip) : target);
  return ChipDescription(base, settings).chip();
}

ChipHistory ChipChoice::history(const Chip* stored) const {
  ChipHistory steps;
  if (target.empty() && stored != nullptr) {
    steps.push_back({"the stored chip", ChipDescription(*stored), {}});
  } else {
    steps = chip_history(target.empty() ? std::string(kDefaultChip) : target);
  }
  if (!settings.empty())
    steps.push_back({"the settings", ChipDescription(steps.back().description.chip(), settings), {}});
  return steps;
}

Chip ChipChoice::resolve(Reporter& reporter, const std::optional<Chip>& stored) const {
  Chip chip = resolve(stored);
  const std::vector<std::string> unread = target_facts(target).unread_costs;
  if (!unread.empty())
    reporter.warn(fmt::format("{}: these costs are not modelled, and the energy leaves them out: {}", target,
                              join(unread, ", ")));
  if (!given()) return chip;
  if (!settings.empty() || find_preset(target) == nullptr) {
    for (const std::string& doubt : doubtful_costs(history(stored ? &*stored : nullptr))) reporter.note(doubt);
  }
  if (const double mm2 = chip.with_chips(1).area_mm2(); mm2 > kReticleMm2) {
    reporter.note(fmt::format(
        "the chip's {:.0f} mm2 are beyond a reticle, the {} mm2 that one die can have; split it with {}, or choose a "
        "smaller 'technology.node'",
        mm2, kReticleMm2, option_ref("chips", "N")));
  }
  return chip;
}

std::string describe_chip(const Chip& chip) {
  std::vector<std::string> kinds;
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
    const Crossbar& array = chip.parts_of_kind(kind).crossbar;
    const std::string name = chip.kind_count() > 1 ? fmt::format("{} ", chip.kind_name(kind)) : "";
    const std::string arrays =
        array.count > 0 ? fmt::format(" x {} of {}x{}", counted(array.count, "crossbar"), array.rows, array.columns)
                        : "";
    kinds.push_back(counted(chip.cores_of_kind(kind), name + "core").append(arrays));
  }
  const std::string chips =
      chip.chips > 1 ? fmt::format("{} chips{} ", chip.chips, kinds.size() > 1 ? ", each of" : " x") : "";
  const char* resident_io = chip.resident.io ? ", resident inputs and outputs" : "";
  const char* resident_weights = chip.resident.weights ? ", resident weights" : "";
  return fmt::format("{}: {}{}, {} timing rules{}{}", chip.name, chips, join(kinds, " and "), chip.rules_name(),
                     resident_io, resident_weights);
}

}  // namespace pimcc::api
