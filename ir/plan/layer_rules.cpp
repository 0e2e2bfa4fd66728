#include "ir/plan/layer_rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/plan/tile.h"

namespace pimcc {
namespace {

constexpr std::array<NumberField<LayerSettings>, 6> kNumbers = {{
    {"weight", &LayerSettings::weight, 1, 32},
    {"activation", &LayerSettings::activation, 1, 32},
    {"partial_sum", &LayerSettings::partial_sum, 1, 32},
    {"adc.bits", &LayerSettings::adc_bits, 1, 32},
    {"group", &LayerSettings::group, 1, 1 << 24},
    {"replicas", &LayerSettings::replicas, 1, 1 << 20},
}};

int32_t parse_number(const NumberField<LayerSettings>& field, const std::string& text) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < field.least || number > field.most)
    fail("'{}' is '{}', but must be a whole number from {} to {}", field.name, text, field.least, field.most);
  return number;
}

std::string as_text(const Json& value) { return value.is_string() ? value.as_string() : value.dump(); }

template <typename Fill>
LayerRule make_rule(const std::string& pattern, Fill fill) {
  LayerRule rule{pattern, {}};
  try {
    fill(rule.settings);
  } catch (const UserError& error) {
    fail("the settings for the layers '{}': {}", pattern, error.what());
  }
  return rule;
}

}  // namespace

void LayerSettings::set(const std::string& key, const std::string& value) {
  std::vector<std::string> keys;
  for (const NumberField<LayerSettings>& field : kNumbers) {
    keys.emplace_back(field.name);
    if (key != field.name) continue;
    this->*field.member = parse_number(field, value);
    return;
  }
  if (key == "unit") {
    if (value != "crossbar" && value != "digital") fail("'unit' is '{}', but must be crossbar or digital", value);
    unit = value == "digital" ? LayerUnit::Digital : LayerUnit::Crossbar;
  } else if (key == "lowering") {
    if (value != "vector" && !parse_form(value))
      fail(
          "'lowering' is '{}', but must be vector, or im2col, rows, kn2row, kn2row-x or kn2row-y with an optional pack "
          "such as :1x2",
          value);
    lowering = value;
  } else if (key == "core") {
    if (value.empty()) fail("'core' is empty, but must name a kind of core");
    core = value;
  } else if (key.starts_with("device.")) {
    device.set(key, value);
  } else {
    keys.insert(keys.end(), {"unit", "lowering", "core", "device.*"});
    fail("there is no key '{}' among {}{}", key, join(keys, ", "), did_you_mean(key, keys));
  }
}

Json LayerSettings::to_json() const {
  Json json = Json::object();
  for (const NumberField<LayerSettings>& field : kNumbers) {
    if (field.is_set(*this)) json.set(field.name, this->*field.member);
  }
  if (unit != LayerUnit::Any) json.set("unit", unit == LayerUnit::Digital ? "digital" : "crossbar");
  if (!lowering.empty()) json.set("lowering", lowering);
  if (!core.empty()) json.set("core", core);
  for (const auto& [key, value] : device.values()) json.set(key, value);
  return json;
}

std::string LayerSettings::text() const {
  const Json json = to_json();
  std::vector<std::string> parts;
  for (const Json& member : json.members()) parts.push_back(member.key() + "=" + as_text(member));
  return join(parts, ",");
}

void LayerSettings::overlay(const LayerSettings& later) {
  for (const NumberField<LayerSettings>& field : kNumbers) {
    if (field.is_set(later)) this->*field.member = later.*field.member;
  }
  if (later.unit != LayerUnit::Any) unit = later.unit;
  if (!later.lowering.empty()) lowering = later.lowering;
  if (!later.core.empty()) core = later.core;
  device.overlay(later.device);
}

bool LayerRule::matches(const std::string& layer) const {
  return pattern == layer || (!is_exact && ::fnmatch(pattern.c_str(), layer.c_str(), 0) == 0);
}

LayerSettings settings_for(const LayerRules& rules, const std::string& layer) {
  LayerSettings settings;
  for (const bool is_exact : {false, true}) {
    for (const LayerRule& rule : rules) {
      if (rule.is_exact == is_exact && rule.matches(layer)) settings.overlay(rule.settings);
    }
  }
  return settings;
}

bool sets_devices(const LayerRules& rules) {
  return std::ranges::any_of(rules, [](const LayerRule& rule) { return !rule.settings.device.empty(); });
}

std::string pattern_for(const std::string& layer) {
  const bool is_utf8 = Json::parse(json_quote(layer), "a name").as_string() == layer;
  std::string pattern;
  for (const char letter : layer) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += is_utf8 || (letter & 0x80) == 0 ? letter : '?';
  }
  return pattern;
}

LayerRule layer_rule_from_json(const std::string& pattern, const Json& settings) {
  return make_rule(pattern, [&](LayerSettings& own) {
    for (const Json& member : settings.members()) own.set(member.key(), as_text(member));
  });
}

LayerRule parse_layer_rule(const std::string& text) {
  const size_t space = text.rfind(' ');
  if (space == std::string::npos)
    fail("{} takes a pattern and its settings, such as 'conv*' weight=4, not '{}'", option_ref("layer"), text);
  return make_rule(text.substr(0, space), [&](LayerSettings& settings) {
    for (const std::string& part : split(text.substr(space + 1), ',')) {
      const size_t equals = part.find('=');
      if (equals == std::string::npos) fail("'{}' is not KEY=VALUE", part);
      settings.set(part.substr(0, equals), part.substr(equals + 1));
    }
  });
}

}  // namespace pimcc
