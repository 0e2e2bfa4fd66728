// Describes how each layer of a model computes on a chip, so that a framework can train for it.
#pragma once

#include "tools/driver/compiling.h"

namespace pimcc::api {

struct LayerModelsRequest {
  std::string model;
  std::string samples;
  CompilerSettings compiler;
  ChipChoice chip;
};

struct LayerModelsResult : Remarks {
  Json layers;  // docs/training.md explains them

  Json to_json() const { return Json::object().set("layers", layers); }
};

LayerModelsResult layer_models(const LayerModelsRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
