#include "passes/lower/state_keeper.h"

#include <algorithm>

#include "scheduler/place/cache_layout.h"

namespace pimcc {

StateKeeper::StateKeeper(const Graph& graph, const Plan& plan, SpatialModule& module) {
  Program& image = module.image;
  const int64_t global_start = *image.global_bytes;
  const StateLayout layout = lay_out_state(graph, plan, module.chip());
  for (const StateBlock& block : layout.blocks) {
    CoreProgram& core = image.cores[block.core];
    KeptBlock& kept = blocks_[block.owner].emplace_back(KeptBlock{block, static_cast<PartId>(module.parts.size())});
    if (block.spilled_to) {
      kept.address += global_start;
    } else {
      core.state_bytes = std::max(core.state_bytes, block.address + block.local_bytes);
    }
    module.parts.push_back({block.core, static_cast<int32_t>(core.groups.size()), 0, true});
  }
  list_code_format(graph, image);
  if (layout.spilled_bytes == 0) return;
  image.global_state = {global_start, layout.spilled_bytes};
  set_global_bytes(image, global_start + layout.spilled_bytes);
  image.homes = layout.homes;
  for (Home& home : image.homes) home.address += global_start;
}

/// Each row has a scale of its own, so the format's step is 1, and it needs no calibration.
void StateKeeper::list_code_format(const Graph& graph, Program& image) {
  for (const auto& entry : blocks_) {
    const Node& node = graph[entry.first];
    if (node.prim != Prim::Attention) continue;
    const CacheLayout layout(graph, entry.first, *image.chip);
    if (layout.code_bits() == 0) continue;
    code_format_ = static_cast<int32_t>(image.formats.size());
    image.formats.push_back({node.layer, layout.code_bits(), 0, 1 << (layout.code_bits() - 1)});
    image.packed_state_bits = layout.packed_bits();
    return;
  }
}

View StateKeeper::recall(const Tiler& tiler, ValueId input) {
  std::vector<View::Piece> pieces;
  for (const KeptBlock& block : blocks_of(input)) {
    TaskBuilder builder = tiler.begin_task();
    const Ref result = builder.result(block.count);
    if (block.spilled_to) {
      builder.emit(load_op(result, block.address, block.bytes, builder.bits()));
    } else {
      builder.copy(result, builder.state_bytes(block.address, block.bytes), block.count);
    }
    recalls_[block.part] = builder.finish({.part = block.part});
    pieces.push_back({recalls_[block.part], {{block.first, block.count}}});
  }
  return View(pieces);
}

void StateKeeper::remember(const Tiler& tiler, ValueId input, const View& next) const {
  for (const KeptBlock& block : blocks_of(input)) {
    TaskBuilder builder = tiler.begin_task();
    const Segments values = next.select({{block.first, block.count}});
    if (block.spilled_to) {
      builder.emit(store_op(block.address, builder.contiguous(values), block.bytes, builder.bits()));
    } else {
      builder.gather(builder.state_bytes(block.address, block.bytes), values);
    }
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    builder.finish({.part = block.part, .after = {recalls_.at(block.part)}});
  }
}

}  // namespace pimcc
