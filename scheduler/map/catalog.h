// Remembers the layouts of each family, so that the recipes of a search list them once.
#pragma once

#include <map>

#include "scheduler/map/draft.h"
#include "scheduler/map/layouts.h"

namespace pimcc {

/// For one graph and chip. Only one thread may use it at a time, so that its answers are always the same.
class Catalog {
 public:
  /// Gives each family the candidates that its limits allow. `chip` may be a part of the whole one.
  void fill(std::vector<Family>& families, const WeightLayers& layers, const Chip& chip, const CompileOptions& options);

 private:
  /// The lowering that the user asks for, and the figures with which the layouts change.
  using Key = std::tuple<std::string, std::vector<int64_t>, double>;

  std::map<Key, Layouts> layouts_;
};

}  // namespace pimcc
