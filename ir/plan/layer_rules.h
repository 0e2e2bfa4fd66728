// Settings by layer: what `--layer`, `--layers`, `--lowering` and `--replicas` say. docs/layers.md describes them.
#pragma once

#include <string>
#include <vector>

#include "ir/base/json.h"
#include "ir/graph/graph.h"

namespace pimcc {

/// 0, empty and Any leave the choice to the model, the chip and the mapper.
struct LayerSettings {
  int32_t weight = 0;
  int32_t activation = 0;
  int32_t partial_sum = 0;
  int32_t adc_bits = 0;
  int32_t group = 0;  // the most inputs that share one scale of a weight
  int32_t replicas = 0;
  LayerUnit unit = LayerUnit::Any;
  std::string lowering;
  std::string core;  // the name of a kind
  LayerDevice device;

  /// Refuses an unknown key, and a value that no chip could take.
  void set(const std::string& key, const std::string& value);
  /// Those that are set, by key.
  Json to_json() const;
  /// Such as "weight=4,adc.bits=6".
  std::string text() const;
  void overlay(const LayerSettings& later);

  bool operator==(const LayerSettings&) const = default;
};

struct LayerRule {
  std::string pattern;  // a glob, or a layer's name
  LayerSettings settings;
  bool is_exact = false;  // the pattern is a name and no glob, and the rule wins over those that are not exact

  bool matches(const std::string& layer) const;
};

/// Later ones win.
using LayerRules = std::vector<LayerRule>;

LayerSettings settings_for(const LayerRules& rules, const std::string& layer);

/// Whether any gives its layers cells or converters of their own.
bool sets_devices(const LayerRules& rules);

/// A pattern that matches this name alone, and that JSON can hold.
std::string pattern_for(const std::string& layer);

/// Reads "PATTERN KEY=VALUE,KEY=VALUE".
LayerRule parse_layer_rule(const std::string& text);

/// The same from an object of keys and values.
LayerRule layer_rule_from_json(const std::string& pattern, const Json& settings);

}  // namespace pimcc
