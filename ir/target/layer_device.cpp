#include "ir/target/layer_device.h"

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/description.h"

namespace pimcc {
namespace {

const ChipKey& key_by_layer(const std::string& name) {
  constexpr std::string_view kOfWholeChip = "device.differential device.sign_in_slices device.die_spread device.seed";
  if (matches_globs(kOfWholeChip, name))
    fail("'{}' holds for a whole chip; give it with {}", name, option_ref("set", name + "=VALUE"));
  std::vector<std::string> names;
  for (const ChipKey& key : chip_keys()) {
    if (!key.name.starts_with("device.")) continue;
    if (key.name == name) return key;
    names.emplace_back(key.name);
  }
  fail("there is no key '{}'{}", name, did_you_mean(name, names));
}

}  // namespace

LayerDevice LayerDevice::parse(std::string_view text) {
  LayerDevice device;
  for (const std::string& part : split(text, ',')) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) fail("'{}' is not KEY=VALUE", part);
    device.set(part.substr(0, equals), part.substr(equals + 1));
  }
  return device;
}

void LayerDevice::set(const std::string& key, const std::string& value) {
  const ChipKey& row = key_by_layer(key);
  Chip trial;
  row.assign(trial, value);
  const Json plain = row.value(trial);
  values_[key] = plain.is_string() ? plain.as_string() : plain.dump();
}

void LayerDevice::overlay(const LayerDevice& later) {
  for (const auto& [key, value] : later.values_) values_[key] = value;
}

void LayerDevice::apply(Chip& chip) const {
  if (empty()) return;
  for (const auto& [key, value] : values_) find_chip_key(key)->assign(chip, value);
  validate_device(chip.device);
}

std::string LayerDevice::text() const {
  std::vector<std::string> parts;
  parts.reserve(values_.size());
  for (const auto& [key, value] : values_) parts.push_back(fmt::format("{}={}", key, value));
  return join(parts, ",");
}

}  // namespace pimcc
