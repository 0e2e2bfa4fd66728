#include "ir/target/kind_keys.h"

#include <algorithm>
#include <cctype>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/target/chip_keys.h"

namespace pimcc {
namespace {

constexpr std::string_view kKindPrefix = "kinds.";
constexpr size_t kMostKinds = 16;

void check_kind_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    fail("'{}' is no name for a kind of core; use letters, digits, '_' and '-'", name);
}

/// A kind may have none of what a chip must have one of.
bool take_zero(std::vector<ChipSetting>& settings, std::string_view key) {
  return std::erase_if(settings, [&](const ChipSetting& setting) {
           return setting.key == key && trim(setting.value) == "0";
         }) > 0;
}

bool states(const std::vector<ChipSetting>& settings, std::string_view key) {
  return std::ranges::find(settings, key, &ChipSetting::key) != settings.end();
}

/// The kind's costs hold in `before`, and follow what all kinds share from there to `first`.
Chip in_place_of_first(const Chip& first, const Chip& before, const CoreParts& parts) {
  Chip was = before;
  static_cast<CoreParts&>(was) = parts;
  Chip is = first;
  static_cast<CoreParts&>(is) = parts;
  for (const ChipKey& key : chip_keys()) {
    if (!key.is_by_kind()) key.assign(is, key.value(first));
  }
  for (const ChipKey& key : chip_keys()) {
    if (key.is_by_kind() && is.scaling.enabled) key.scale(is, was);
  }
  return is;
}

CoreKind described_kind(const Chip& first, const Chip& before, CoreKind kind, std::vector<ChipSetting> settings) try {
  const bool had_no_arrays = kind.parts.crossbar.count == 0 && !states(settings, "crossbar.count");
  const bool has_no_arrays = take_zero(settings, "crossbar.count") || had_no_arrays;
  Chip base = in_place_of_first(first, before, kind.parts);
  base.crossbar.count = std::max<int64_t>(base.crossbar.count, 1);
  base.cores = kind.count;
  base.network.global_core = Network::kMiddleOfFirstRow;
  base.build_mesh();
  const Chip described = ChipDescription(base, settings).chip();
  kind.count = described.cores;
  kind.parts = static_cast<const CoreParts&>(described);
  if (has_no_arrays) kind.parts.crossbar.count = 0;
  return kind;
} catch (const UserError& error) {
  fail("in '{}{}': {}", kKindPrefix, kind.name, error.what());
}

}  // namespace

std::optional<KindKey> split_kind_key(const std::string& key) {
  if (!key.starts_with(kKindPrefix)) return std::nullopt;
  const size_t dot = key.find('.', kKindPrefix.size());
  if (dot == std::string::npos) fail("'{}' names no key; write such as '{}.core.count'", key, key);
  KindKey split{key.substr(kKindPrefix.size(), dot - kKindPrefix.size()), key.substr(dot + 1)};
  check_kind_name(split.kind);
  const ChipKey* row = find_chip_key(split.key == "crossbar.size" ? "crossbar.rows" : split.key);
  const std::vector<std::string> names = chip_key_names();
  if (std::ranges::find(names, split.key) == names.end())
    fail("unknown chip key '{}' in '{}'{}", split.key, key, did_you_mean(split.key, names));
  if (row == nullptr || !row->is_by_kind())
    fail("all kinds of cores share '{0}', so '{1}' cannot be; state '{0}' for the whole chip", split.key, key);
  return split;
}

std::string kind_key(std::string_view kind, std::string_view key) {
  return fmt::format("{}{}.{}", kKindPrefix, kind, key);
}

void add_other_kinds(Chip& chip, const Chip& base, const std::map<std::string, std::string>& stated) {
  const std::vector<CoreKind>& before = base.other_kinds;
  if (const auto named = stated.find(kFirstKindKey); named != stated.end()) {
    check_kind_name(named->second);
    chip.first_kind = named->second;
  }
  std::map<std::string, std::vector<ChipSetting>> settings;
  for (const CoreKind& kind : before) settings[kind.name];
  for (const auto& [key, value] : stated) {
    if (const std::optional<KindKey> own = split_kind_key(key)) settings[own->kind].push_back({own->key, value});
  }
  if (settings.size() >= kMostKinds)
    fail("the chip has {} kinds of cores, over the limit of {}", settings.size() + 1, kMostKinds);
  const Chip first = chip;
  for (auto& [name, own] : settings) {
    if (name == first.kind_name(0))
      fail("the first kind of core is '{}' already; state its keys without '{}{}.', or give it another name with '{}'",
           name, kKindPrefix, name, kFirstKindKey);
    if (take_zero(own, "core.count")) continue;
    const auto known = std::ranges::find(before, name, &CoreKind::name);
    const CoreKind begun = known != before.end() ? *known : CoreKind{name, 1, static_cast<const CoreParts&>(first)};
    chip.other_kinds.push_back(described_kind(first, known != before.end() ? base : first, begun, own));
    chip.cores += chip.other_kinds.back().count;
  }
  if (chip.cores > limits::kCores && chip.kind_count() > 1)
    fail("the kinds have {} cores together, over the limit of {}; lower a 'core.count'", chip.cores, limits::kCores);
}

}  // namespace pimcc
