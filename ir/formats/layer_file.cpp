#include "ir/formats/layer_file.h"

#include "ir/base/error.h"
#include "ir/formats/versions.h"

namespace pimcc {

Json layer_rules_to_json(const LayerRules& rules) {
  Json layers = Json::object();
  for (const LayerRule& rule : rules) layers.set(rule.pattern, rule.settings.to_json());
  return begin_file(Format::LayerFile).set("layers", std::move(layers));
}

LayerRules layer_rules_from_json(const Json& json) {
  const Json* layers = json.is_object() ? json.find("layers") : nullptr;
  if (layers == nullptr || !layers->is_object())
    fail(R"(settings by layer look like {{"layers": {{"conv*": {{"weight": 4}}}}}})");
  const Json file = upgraded(json, Format::LayerFile);
  for (const Json& member : file.members()) {
    if (member.key() != "layers") fail("there is no key '{}'; patterns go into 'layers'", member.key());
  }
  LayerRules rules;
  for (const Json& entry : file.at("layers").members()) rules.push_back(layer_rule_from_json(entry.key(), entry));
  return rules;
}

LayerRules read_layer_rules(const std::filesystem::path& file) {
  const Json json = Json::read(file);
  try {
    return layer_rules_from_json(json);
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace pimcc
