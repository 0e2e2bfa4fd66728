// A model and a chip on which the mapper's choices can be worked out by hand.
#pragma once

#include "ir/formats/chip_file.h"
#include "ir/graph/ops.h"

namespace pimcc::testing {

/// Products one after the other, with 8-bit values. At a width of 128, each fills one crossbar.
inline Graph dense_chain(int64_t layers, int64_t width = 128) {
  constexpr int64_t kRowsOfInput = 16;
  Builder builder;
  Value x = builder.input("x", {DType::F32, {kRowsOfInput, width}});
  for (int64_t layer = 0; layer < layers; ++layer) {
    builder.begin_layer(fmt::format("dense{}", layer));
    x = ops::dense(x, ops::floats(std::vector(width * width, static_cast<float>(layer + 1)), {width, width}));
  }
  builder.output("y", x);
  Graph graph = builder.finish();
  for (Node& node : graph.nodes) node.type.bits = 8;
  return graph;
}

inline Chip chip_with(int64_t cores, int64_t crossbars) {
  Chip chip = load_chip("mesh64");
  apply_settings(chip, {{"core.count", std::to_string(cores)}, {"crossbar.count", std::to_string(crossbars)}});
  return chip;
}

}  // namespace pimcc::testing
