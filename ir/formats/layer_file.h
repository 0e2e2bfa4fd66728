// The file of `--layers`, which docs/layers.md describes.
#pragma once

#include <filesystem>

#include "ir/plan/layer_rules.h"

namespace pimcc {

/// The patterns must differ.
Json layer_rules_to_json(const LayerRules& rules);
LayerRules layer_rules_from_json(const Json& json);
LayerRules read_layer_rules(const std::filesystem::path& file);

}  // namespace pimcc
